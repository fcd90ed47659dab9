"""The keywords that rules name, and finding them. Each is stemmed in the language of the text at hand."""

from collections import defaultdict
from collections.abc import Iterable, Set

import numpy as np

from core.campaigns.rules import Campaign
from core.common.arrays import Ints
from core.content.weights import locate
from core.content.word_index import WordIndex, keys_in, keys_of
from core.content.words import stem, words

Variants = tuple[tuple[int, int], ...]  # see `WordIndex.variants`


def phrase_keys(text: str, language: str) -> list[frozenset[int]]:
    """The keys of each word that must be present. Numbers count only alone: "covid-19" finds "covid"."""
    found = words(text, language)
    needed = [word for word in found if stem(word, language)] or found
    return [keys for word in needed if (keys := keys_of(word, language))]


class _Phrases:
    """In one language."""

    def __init__(self, texts: Iterable[str], language: str) -> None:
        self._by_key: dict[int, list[tuple[str, list[frozenset[int]]]]] = defaultdict(list)
        named: set[int] = set()
        for text in texts:
            if needed := phrase_keys(text, language):
                named.update(*needed)
                for key in needed[0]:
                    self._by_key[key].append((text, needed[1:]))
        self.keys = np.array(sorted(named), np.int32)

    def among(self, present: Set[int]) -> set[str]:
        return {
            text
            for key in self._by_key.keys() & present
            for text, others in self._by_key[key]
            if not any(keys.isdisjoint(present) for keys in others)
        }


class Keywords:
    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = frozenset(texts)
        self._languages: dict[str, _Phrases] = {}

    @classmethod
    def named_by(cls, campaigns: Iterable[Campaign]) -> "Keywords":
        return cls(text for c in campaigns for text in (*c.target.keywords, *c.target.exclude.keywords))

    def phrases(self, language: str) -> _Phrases:
        if language not in self._languages:
            self._languages[language] = _Phrases(self.texts, language)
        return self._languages[language]

    def in_page(self, index: WordIndex, language: str) -> tuple[tuple[str, ...], Variants]:
        """Those anywhere in the page, and what `in_terms` needs to know of how the page spells them."""
        phrases = self.phrases(language)
        present = set(index.keys[locate(index.keys, phrases.keys)[1]].tolist())
        if not present:
            return (), ()
        variants = tuple((key, term) for key, term in index.variants.tolist() if key in present)
        return tuple(sorted(phrases.among(present))), variants

    def in_terms(self, terms: Ints, variants: Variants, language: str) -> set[str]:
        """Those among a page's heaviest keywords."""
        present = set(terms.tolist())
        present.update([key for key, term in variants if term in present])
        return self.phrases(language).among(present)

    def in_text(self, text: str, language: str) -> set[str]:
        return self.phrases(language).among(keys_in(words(text, language), language))
