"""Every word of a page, in a form that keywords in rules can be looked up in."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

import msgspec
import numpy as np

from core.common.arrays import Ints
from core.content.languages import COMPOUNDING
from core.content.words import is_han, keyword_id, stem, unaccented

SHORTEST_PART = 4  # letters of a word that is looked for inside others
_LEAST_BEFORE, _LEAST_AFTER = 2, 3  # with fewer, "Preis" would hold "Reis", and "Autor" would hold "Auto"


class WordIndex(msgspec.Struct, frozen=True, array_like=True):
    keys: Ints  # ascending
    variants: Ints  # two columns: a key, and the id of the differently spelt keyword that it stands for
    compounds: str = ""  # the words that may hold another. Hashes of all their parts would take far more room

    @classmethod
    def of(cls, words: Collection[str], language: str, stems: Collection[str] = ()) -> "WordIndex":
        """`stems` are for words whose spelling is lost."""
        pairs = {pair for word in words for pair in _entries(word, language)}
        pairs.update((keyword_id(unaccented(each)), keyword_id(each)) for each in stems)
        keys = sorted({key for key, _ in pairs})
        variants = sorted((key, term) for key, term in pairs if term and key != term)
        compounds = " ".join(sorted(compounds_among([*words, *stems], language)))
        return cls(np.array(keys, np.int32), np.array(variants, np.int32).reshape(-1, 2), compounds)


@lru_cache(maxsize=2**16)
def keys_of(word: str, language: str) -> frozenset[int]:
    """Two words match if they share a key. A stop word has none.

    Stemmers go by accents, so those are dropped both after stemming, which joins a word's forms, and before,
    which joins "sécurité" and "securite".
    """
    if not (stemmed := stem(word, language)):
        return frozenset([keyword_id(word)] if word.isdigit() else [])
    return frozenset(map(keyword_id, filter(None, (unaccented(stemmed), stem(unaccented(word), language)))))


@lru_cache(maxsize=2**16)
def _entries(word: str, language: str) -> tuple[tuple[int, int], ...]:
    """Each key with the word's id as a keyword, or 0. A Chinese word is also found inside a longer one."""
    term = keyword_id(stem(word, language))
    entries = [(key, term) for key in keys_of(word, language)]
    if is_han(word):
        parts = (word[start : start + size] for size in (1, 2, 3, 4) for start in range(len(word)))
        entries += [(keyword_id(part), 0) for part in parts]
    return tuple(entries)


def keys_in(words: Iterable[str], language: str) -> set[int]:
    return {key for word in words for key, _ in _entries(word, language)}


def compounds_among(words: Iterable[str], language: str) -> set[str]:
    """Those that are long enough to hold another word, without their accents."""
    if language not in COMPOUNDING:
        return set()
    long = (word for word in words if len(word) >= SHORTEST_PART + _LEAST_BEFORE)
    return {unaccented(word) for word in long if stem(word, language)}


def as_parts(word: str, language: str) -> set[str]:
    """How a word may be spelt inside a compound. A stem alone won't do: Dutch "ongeluk" has "onluk"."""
    return {unaccented(word), unaccented(stem(word, language))}


def parts_of(compound: str) -> Iterator[str]:
    """Every stretch that could be a word of its own."""
    length = len(compound)
    for start in (0, *range(_LEAST_BEFORE, length)):
        last = length if start else length - _LEAST_AFTER
        yield from (compound[start:end] for end in range(start + SHORTEST_PART, last + 1))
