"""The default model's three views of a history: which sites, which words, and what they mean."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from scipy import sparse

from core.audience.panel import Bag
from core.audience.paper import Lexicon, entry_rows, site_shares, with_entries
from core.common.arrays import Floats, Ints, unit_rows

NORMALISATION = 0.6  # the power of its length that a history is divided by
RAREST_SITE_WORTH = 1.5
TEXT_ONLY_EVIDENCE = 1 / 3  # what a site is worth that no member of the panel visited

Block = sparse.csr_array | Floats  # users x features


@dataclass(frozen=True)
class SiteSet:
    """Some sites in a model's terms, each a row."""

    identity: sparse.csr_array  # x the panel's sites
    keywords: sparse.csr_array  # x the lexicon's words
    meanings: Floats

    @classmethod
    def describe(
        cls, names: Sequence[str], bags: Sequence[Bag], known: Sequence[str], lexicon: Lexicon, keywords: int
    ) -> "SiteSet":
        places = {name: place for place, name in enumerate(known)}
        columns = np.array([places.get(name, -1) for name in names], np.int32)
        rows = np.flatnonzero(columns >= 0).astype(np.int32)
        ones = np.ones(len(rows), np.float32)
        identity = sparse.csr_array((ones, (rows, columns[rows])), shape=(len(names), len(known)))
        counts = lexicon.counts(bags)
        meanings = unit_rows(lexicon.site_vectors(counts, "ls")).astype(np.float32)
        return cls(identity, _keywords(lexicon.weights(counts, "ls"), lexicon.frequency, keywords), meanings)


def _keywords(weights: sparse.csr_array, frequency: Ints, count: int) -> sparse.csr_array:
    """Each site's weightiest words. One that no other site has links it to nothing, so it comes last."""
    rows = entry_rows(weights)
    order = np.lexsort((weights.indices, -weights.data, frequency[weights.indices] == 1, rows))
    chosen = np.zeros(len(rows), np.float32)
    chosen[order] = np.arange(len(rows)) - weights.indptr[rows] < count
    keywords = with_entries(weights, chosen)
    keywords.eliminate_zeros()
    return keywords


def _damped(visits: sparse.csr_array) -> sparse.csr_array:
    """That someone visits a site says more than how often."""
    return with_entries(visits, np.sqrt(np.log1p(visits.data, dtype=np.float32)))


def _rarity(matrix: sparse.csr_array) -> Floats:
    """An idf over users. It is 0 for what none of them has."""
    users = np.bincount(matrix.indices, minlength=matrix.shape[1])
    rarity: Floats = (users > 0) * (1 + np.log((1 + matrix.shape[0]) / (1 + users)))
    return rarity.astype(np.float32)


def _word_uses(damped: sparse.csr_array, sites: SiteSet, site_rarity: Floats) -> sparse.csr_array:
    """A word counts for more on a rare site, and for less each time that it comes again."""
    rarity = sites.identity @ site_rarity
    worth = np.where(rarity > 0, rarity / site_rarity.max(), 1) * RAREST_SITE_WORTH
    weighted = with_entries(damped, damped.data * worth[damped.indices].astype(np.float32))
    uses: sparse.csr_array = weighted @ sites.keywords
    np.log1p(uses.data, out=uses.data)
    return uses


def _lengths(matrix: sparse.csr_array, rarity: Floats) -> Floats:
    squares = sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), shape=matrix.shape)
    return np.asarray(np.sqrt(squares @ rarity**2))


class Weighting(msgspec.Struct, frozen=True):
    """Idf, and a normalisation that is only partial, because a long history is stronger evidence."""

    rarity: Floats
    scale: float  # gives the panel's rows a mean squared length of 1

    @classmethod
    def fit(cls, matrix: sparse.csr_array) -> "Weighting":
        rarity = _rarity(matrix)
        lengths = _lengths(matrix, rarity) ** (1 - NORMALISATION)
        return cls(rarity, float(np.sqrt(np.mean(lengths**2))) or 1.0)

    def apply(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """In place, since a large panel's words take hundreds of megabytes."""
        divisors = self.scale * _lengths(matrix, self.rarity) ** NORMALISATION
        matrix.data *= self.rarity[matrix.indices]
        matrix.data /= np.repeat(np.where(divisors > 0, divisors, 1), np.diff(matrix.indptr))
        return matrix


class Encoder(msgspec.Struct, frozen=True):
    sites: Weighting
    words: Weighting
    centre: Floats  # the mean user's meaning

    @classmethod
    def fit(cls, visits: sparse.csr_array, sites: SiteSet) -> "Encoder":
        damped = _damped(visits)
        by_site = Weighting.fit(damped @ sites.identity)
        centre = site_shares(damped, "weighted").mean(axis=0) @ sites.meanings
        return cls(by_site, Weighting.fit(_word_uses(damped, sites, by_site.rarity)), centre.astype("f4"))

    def blocks(self, visits: sparse.csr_array, sites: SiteSet) -> list[Block]:
        damped = _damped(visits)
        shares = site_shares(damped, "weighted")
        described = shares @ np.asarray(sites.meanings.any(axis=1), np.float32)
        return [
            self.sites.apply(damped @ sites.identity),
            self.words.apply(_word_uses(damped, sites, self.sites.rarity)),
            unit_rows(shares @ sites.meanings - np.outer(described, self.centre)),
        ]

    def evidence(self, visits: sparse.csr_array, sites: SiteSet) -> Floats:
        """How many sites of each history say anything."""
        seen, described = sites.identity @ self.sites.rarity > 0, sites.keywords @ self.words.rarity > 0
        worth = np.where(seen, 1, TEXT_ONLY_EVIDENCE * described)
        return np.asarray(with_entries(visits, np.sign(visits.data)) @ worth).round(6)
