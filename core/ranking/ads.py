"""The ads in one concept space, arranged so that all of them are scored in a few vector operations."""

from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np

from core.common.arrays import Floats, Ints
from core.content.ads import AdVectors
from core.content.pages import Page
from core.content.space import ConceptSpace
from core.learning.model import looked_up
from core.ranking.paper import by_maximum
from core.usage.response import AdResponse

REMEMBERED = 2_000_000  # products of a page's words with an ad's: 8 MB
_PAST_ALL_TERMS = 2**32  # ends the index, so that every search lands on an entry


class AdTable:
    def __init__(
        self,
        ids: Sequence[int],
        vectors: AdVectors,
        space: ConceptSpace,
        response: AdResponse,
        forebears: Mapping[int, Ints] | None = None,
    ) -> None:
        """`forebears` are by column: the ids of the advertiser's other ads for the same landing page."""
        self.ids, self.forebears = ids, forebears or {}
        self.columns = {id: column for column, id in enumerate(ids)}
        self.latent, self.subjects, self.at_home = vectors.latent, vectors.subjects, vectors.at_home
        self.by_topic = np.ascontiguousarray(space.topic_affinity(vectors.latent).T)  # cta
        self._place(response)

        entries = vectors.lexical.tocoo()  # ta, sorted by keyword: an inverted index
        order = np.argsort(entries.col, kind="stable")
        self._ads, self._weights = entries.row[order].astype(np.intp), entries.data[order]
        terms, counts = np.unique(entries.col, return_counts=True)
        self._terms = np.append(terms, _PAST_ALL_TERMS)
        self._counts, self._ends = np.append(counts, 0), np.append(counts.cumsum(), 0)
        self._by_page: dict[int, tuple[Page, Floats]] = {}

    def _place(self, response: AdResponse) -> None:
        clicked = looked_up(np.array(self.ids, np.int64), response.ads, response.clicked.T, float)
        self.by_pattern = np.ascontiguousarray(clicked.T)  # csa
        self.pattern_signal = by_maximum(self.by_pattern).astype(np.float32)

    def under(self, response: AdResponse) -> "AdTable":
        """The same ads, with newer patterns."""
        table = copy(self)
        table._place(response)
        return table

    def __len__(self) -> int:
        return len(self.ids)

    def lexical(self, terms: Ints, weights: Floats) -> Floats:
        """Each ad's product with a vector over keywords."""
        places = self._terms.searchsorted(terms)
        counts = self._counts[places] * (self._terms[places] == terms)
        entries = (self._ends[places] - counts.cumsum()).repeat(counts)
        entries += np.arange(len(entries))
        products = self._weights.take(entries) * weights.repeat(counts)
        return np.bincount(self._ads.take(entries), products, len(self)).astype(np.float64, copy=False)

    def lexical_of(self, page: Page) -> Floats:
        known = self._by_page.get(page.id)
        if known is None or known[0] is not page:
            if len(self._by_page) * max(len(self), 500) >= REMEMBERED:
                self.forget_pages()
            known = self._by_page[page.id] = page, self.lexical(page.terms, page.weights).astype(np.float32)
        return known[1]

    def forget_pages(self) -> None:
        self._by_page.clear()

    def spread(self, values: Mapping[int, float], kind: type = float) -> Floats:
        """A vector over these ads, from values by ad id."""
        vector: Floats = np.zeros(len(self.ids), kind)
        for id, value in values.items():
            if (column := self.columns.get(id)) is not None:
                vector[column] = value
        return vector
