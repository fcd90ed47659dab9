"""The concept space, in which pages, ads and searches are compared."""

from collections.abc import Sequence

import msgspec
import numpy as np
from scipy import sparse

from core.common.arrays import Floats, Ints, Mask, unit_rows
from core.content.document import Bag
from core.content.meanings import Meanings
from core.content.weights import damped, heaviest, over_vocabulary, term_counts, tf_idf, unit_sparse_rows

LEXICAL_TERMS = 64
LEXICAL_SHARE = 0.5  # of `Vectors.similarity`; benchmarks/topics.py measures the alternatives
SUBJECT_DIMENSIONS = 64
LEAST_SUBSTANCE = 0.15

_FEW_TERMS, _ENOUGH_TERMS = 10, 40


def substance(terms: Ints) -> Floats:
    """How much a page says, by its count of keywords: little in two sentences, and 1 in an article."""
    shares: Floats = ((terms - _FEW_TERMS) / (_ENOUGH_TERMS - _FEW_TERMS)).clip(LEAST_SUBSTANCE, 1)
    return shares


class Vectors(msgspec.Struct, frozen=True):
    """Texts, one a row. Rows have length 1, or 0 when there is nothing to go by."""

    latent: Floats  # by meaning: texts on one subject are close, even with no word in common
    lexical: sparse.csr_array  # by `keyword_id`. Never transpose it: that allocates for all 2**31 columns

    def similarity(self, others: "Vectors", lexical_share: float = LEXICAL_SHARE) -> Floats:
        """A mix of both cosines, with a row for each of these texts and a column for each of the others."""
        shared = np.unique(others.lexical.indices)
        lexical = over_vocabulary(self.lexical, shared) @ over_vocabulary(others.lexical, shared).T
        mixed: Floats = (
            1 - lexical_share
        ) * self.latent @ others.latent.T + lexical_share * lexical.toarray()
        return mixed


class Topic(msgspec.Struct, frozen=True):
    id: int
    keywords: tuple[str, ...]  # readable words, the best first


class ConceptSpace(msgspec.Struct, frozen=True, kw_only=True):
    language: str  # of most of the site
    vocabulary: Ints  # keyword ids, ascending
    idf: Floats  # over the vocabulary
    unknown_idf: float
    projection: Floats  # vocabulary x dimensions
    topics: tuple[Topic, ...]
    centroids: Floats  # topics x dimensions, unit rows
    centre: Floats  # the mean page, in the leading dimensions
    subject_axes: Floats  # those dimensions x SUBJECT_DIMENSIONS

    @classmethod
    def empty(cls) -> "ConceptSpace":
        """The space before anything is mined: texts can match only by their words."""
        return cls(
            language="en",
            vocabulary=np.zeros(0, np.int32),
            idf=np.zeros(0, np.float32),
            unknown_idf=1.0,
            projection=np.zeros((0, 0), np.float32),
            topics=(),
            centroids=np.zeros((0, 0), np.float32),
            centre=np.zeros(0, np.float32),
            subject_axes=np.zeros((0, SUBJECT_DIMENSIONS), np.float32),
        )

    def embed(self, bags: Sequence[Bag]) -> Vectors:
        """Fold in pages, ads or searches. The space stays as it is."""
        return self.embed_counts(term_counts(bags))

    def embed_counts(self, counts: sparse.csr_array) -> Vectors:
        weights = tf_idf(damped(counts), self.vocabulary, self.idf, self.unknown_idf)
        latent = unit_rows(over_vocabulary(weights, self.vocabulary) @ self.projection)
        return Vectors(latent, unit_sparse_rows(heaviest(weights, LEXICAL_TERMS)))

    def topic_affinity(self, latent: Floats) -> Floats:
        """Each text's cosine with each topic: the paper's ctp or cta, transposed and normalised."""
        affinity: Floats = latent @ self.centroids.T
        return affinity

    def subjects(self, latent: Floats) -> Floats:
        """What sets each text apart from the site's mean page, in coordinates that outlast a clustering."""
        apart = (latent[:, : len(self.centre)] - self.centre) * latent.any(axis=1, keepdims=True)
        return unit_rows(apart @ self.subject_axes).astype(np.float32, copy=False)

    def main_topics(self, latent: Floats) -> tuple[Ints, Floats]:
        """Each text's nearest topic, as a place in `topics` or -1 with no known word, and its affinity."""
        if not self.topics:
            return np.full(len(latent), -1), np.zeros(len(latent))
        affinity = self.topic_affinity(latent)
        return np.where(latent.any(axis=1), affinity.argmax(axis=1), -1), affinity.max(axis=1)


class ContentModel(msgspec.Struct, frozen=True, kw_only=True):
    """What W3 publishes: the space, and the site's pages in it."""

    space: ConceptSpace
    pages: Ints  # ids, ascending
    vectors: Vectors
    sensitive: Mask
    aliases: dict[int, int]
    position: int  # in the log of documents
    next_topic_id: int = 1
    meanings: Meanings | None = None
