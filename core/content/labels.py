"""Names for topics: readable keywords, and ids that outlast a clustering."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from core.arrays import Floats, Ints, membership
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


def inherited_ids(model: ContentModel, previous: ContentModel) -> dict[int, int]:
    """For each of the model's topics that carries on a previous one, by its place, that topic's id."""
    from scipy.optimize import linear_sum_assignment

    if not (model.space.topics and previous.space.topics):
        return {}
    words = np.union1d(model.vectors.lexical.indices, previous.vectors.lexical.indices)
    overlap: Floats = (_profiles(model, words) @ _profiles(previous, words).T).toarray()
    overlap[overlap < SAME_SUBJECT] = 0
    pairs = zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
    return {int(new): previous.space.topics[old].id for new, old in pairs if overlap[new, old]}


def _profiles(model: ContentModel, words: Ints) -> sparse.csr_array:
    """Each topic's mean keywords. Unlike latent vectors, these compare across clusterings."""
    groups, _ = model.space.main_topics(model.vectors.latent)
    means = membership(groups, len(model.space.topics)) @ over_vocabulary(model.vectors.lexical, words)
    return unit_sparse_rows(sparse.csr_array(means))
