"""Names for topics: readable keywords, and ids that outlast a clustering."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from core.common.arrays import Floats, Ints, membership
from core.content.space import ContentModel
from core.content.weights import over_vocabulary, unit_sparse_rows

LABEL_WORDS = 10
SAME_SUBJECT = 0.5  # the least cosine between the keywords of an old topic and of its heir


def topic_keywords(
    weights: sparse.csr_array, groups: Ints, count: int, vocabulary: Ints, spellings: Mapping[int, str]
) -> list[tuple[str, ...]]:
    """For each group of pages, the words that are heavy in it and light in the others."""
    means = (membership(groups, count) @ weights).toarray()
    scores = means * np.sqrt(means / np.maximum(means.sum(axis=0), 1e-12))
    scores[:, ~np.isin(vocabulary, list(spellings))] = 0
    best = np.argsort(-scores, axis=1, kind="stable")[:, :LABEL_WORDS]
    return [
        tuple(spellings[int(vocabulary[word])] for word in row if scores[topic, word] > 0)
        for topic, row in enumerate(best)
    ]


def topic_likeness(model: ContentModel, previous: ContentModel) -> Floats:
    """New topics x previous ones: the cosine of their keywords, or 0 where the subject is another."""
    if not (model.space.topics and previous.space.topics):
        return np.zeros((len(model.space.topics), len(previous.space.topics)))
    words = np.union1d(model.vectors.lexical.indices, previous.vectors.lexical.indices)
    overlap: Floats = (_profiles(model, words) @ _profiles(previous, words).T).toarray()
    return np.where(overlap < SAME_SUBJECT, 0, overlap)


def _profiles(model: ContentModel, words: Ints) -> sparse.csr_array:
    """Each topic's mean keywords. Unlike latent vectors, these compare across clusterings."""
    groups, _ = model.space.main_topics(model.vectors.latent)
    means = membership(groups, len(model.space.topics)) @ over_vocabulary(model.vectors.lexical, words)
    return unit_sparse_rows(sparse.csr_array(means))
