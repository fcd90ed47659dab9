"""The keywords that rules name, and finding them. Each is stemmed in the language of the text at hand."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from functools import lru_cache, partial

import numpy as np

from core.campaigns.rules import Campaign
from core.common.arrays import Ints
from core.content.weights import locate
from core.content.word_index import WordIndex, as_parts, compounds_among, keys_in, keys_of, parts_of
from core.content.words import stem, words

Variants = tuple[tuple[int, int], ...]  # see `WordIndex.variants`


def phrase_keys(text: str, language: str) -> list[frozenset[int]]:
    """The keys of each word that must be present. Numbers count only alone: "covid-19" finds "covid"."""
    found = words(text, language)
    needed = [word for word in found if stem(word, language)] or found
    return [keys for word in needed if (keys := keys_of(word, language))]


def _keys_inside(by_part: Mapping[str, Set[int]], compound: str) -> tuple[int, ...]:
    return tuple(key for part in by_part.keys() & parts_of(compound) for key in by_part[part])


class _Phrases:
    """In one language."""

    def __init__(self, texts: Iterable[str], language: str) -> None:
        self._by_key: dict[int, list[tuple[str, list[frozenset[int]]]]] = defaultdict(list)
        by_part: dict[str, set[int]] = defaultdict(set)
        self._inside = lru_cache(maxsize=2**16)(partial(_keys_inside, by_part))
        named: set[int] = set()
        for text in texts:
            if needed := phrase_keys(text, language):
                named.update(*needed)
                for word in words(text, language):
                    for part in as_parts(word, language):
                        by_part[part] |= keys_of(word, language)
                for key in needed[0]:
                    self._by_key[key].append((text, needed[1:]))
        self.keys = np.array(sorted(named), np.int32)

    def keys_inside(self, compounds: Iterable[str]) -> set[int]:
        return set().union(*filter(None, map(self._inside, compounds)))

    def among(self, present: Set[int]) -> set[str]:
        return {
            text
            for key in self._by_key.keys() & present
            for text, others in self._by_key[key]
            if not any(keys.isdisjoint(present) for keys in others)
        }


class Keywords:
    def __init__(self, texts: Iterable[str], excluded: Iterable[str] = ()) -> None:
        self._excluded = frozenset(excluded)
        self.texts = self._excluded.union(texts)
        self._languages: dict[str, _Phrases] = {}

    @classmethod
    def named_by(cls, campaigns: Iterable[Campaign]) -> "Keywords":
        aims = [campaign.target for campaign in campaigns]
        wanted = (text for aim in aims for text in aim.keywords)
        return cls(wanted, (text for aim in aims for text in aim.exclude.keywords))

    def phrases(self, language: str) -> _Phrases:
        if language not in self._languages:
            self._languages[language] = _Phrases(self.texts, language)
        return self._languages[language]

    def in_page(self, index: WordIndex, language: str) -> tuple[tuple[str, ...], Variants]:
        """Those anywhere in the page, and what `in_terms` needs to know of how the page spells them."""
        phrases = self.phrases(language)
        present = set(index.keys[locate(index.keys, phrases.keys)[1]].tolist())
        inside = phrases.keys_inside(index.compounds.split())
        if not present and not inside:
            return (), ()
        variants = tuple((key, term) for key, term in index.variants.tolist() if key in present)
        return tuple(sorted(phrases.among(present | inside))), variants

    def in_terms(self, terms: Ints, variants: Variants, language: str) -> set[str]:
        """Those among a page's heaviest keywords."""
        present = set(terms.tolist())
        present.update([key for key, term in variants if term in present])
        return self.phrases(language).among(present)

    def in_text(self, text: str, language: str) -> set[str]:
        """Those in a title or a search. Only excluded ones are looked for inside compounds."""
        phrases, found = self.phrases(language), words(text, language)
        present = keys_in(found, language)
        inside = phrases.keys_inside(compounds_among(found, language))
        return phrases.among(present) | (
            phrases.among(present | inside) & self._excluded if inside else set()
        )
