"""Agglomerative clustering of keywords (the paper's HACM), and the topics of pages that follow from it."""

import math

import numpy as np

from core.common.arrays import Floats, Ints, group_means, unit_rows
from core.common.clustering import Linkage, merge_tree, tanimoto

REFINEMENTS = 6
TOPICS_PER_ROOT = 0.4  # the fewest topics by the root of the pages: modularity overlooks a big site's niches
JUDGED_PAGES = 1500
OWN_COSINE = 0.1  # a page's tie to itself, so that a page like no other stands alone


class Dendrogram:
    """The order in which rows merge by Tanimoto similarity. Rows of zeros join no group."""

    def __init__(self, vectors: Floats, linkage: Linkage) -> None:
        self._used = vectors.any(axis=1)
        similarity = tanimoto(vectors[self._used])
        self._merges = merge_tree(similarity, linkage) if len(similarity) > 1 else np.zeros((0, 4))

    def count_at(self, similarity: float) -> int:
        """How many groups are left when merging stops below a similarity, with average linkage."""
        return int(self._used.sum() - (self._merges[:, 2] <= 1 - similarity).sum())

    def cut(self, count: int) -> Ints:
        """Each row's group, or -1. There are at most `count`, numbered in order of their first members."""
        from scipy.cluster import hierarchy

        groups = np.where(self._used, 0, -1)
        if len(self._merges):
            labels = hierarchy.fcluster(self._merges, count, "maxclust")
            _, firsts, members = np.unique(labels, return_index=True, return_inverse=True)
            groups[self._used] = np.argsort(np.argsort(firsts))[members]
        return groups


def topic_centroids(keywords: Floats, pages: Floats, most: int) -> Floats:
    """Cluster keywords, and cut where the pages fall most clearly into topics.

    Both come in latent coordinates, the strongest first. The weak ones tell single pages apart and hide
    subjects, so clusters are sought in the leading few, and judged in all.
    """
    pages = unit_rows(pages)
    root = math.sqrt(len(pages))
    most = min(most, len(pages))
    least = max(1, min(most, int(TOPICS_PER_ROOT * root)))
    counts = np.unique(np.geomspace(least, min(most, 2 * least + 20), 24).round().astype(int)).tolist()
    widths = sorted({min(pages.shape[1], max(6, math.ceil(factor * root))) for factor in (1, 2)})
    cuts = []
    for width in widths:
        words, texts = unit_rows(keywords[:, :width]), unit_rows(pages[:, :width])
        tree = Dendrogram(words, "ward")
        cuts += [_settled(_centroids(words, tree.cut(count)), texts) for count in counts]
    ties = _ties(pages[:JUDGED_PAGES])
    best = max(cuts, key=lambda groups: _modularity(ties, groups[:JUDGED_PAGES]))
    centroids = _centroids(pages, _settled(_centroids(pages, best), pages))
    in_use: Floats = centroids[np.unique((pages @ centroids.T).argmax(axis=1))]
    return in_use


def _centroids(rows: Floats, groups: Ints) -> Floats:
    return unit_rows(group_means(rows, groups, groups.max() + 1)).astype(np.float32)


def _settled(centroids: Floats, pages: Floats) -> Ints:
    """Each page's group, after the centroids have moved to the middle of their pages. Empty groups go."""
    for _ in range(REFINEMENTS):
        groups = np.unique((pages @ centroids.T).argmax(axis=1), return_inverse=True)[1]
        centroids = _centroids(pages, groups)
    return groups


def _ties(pages: Floats) -> Floats:
    """How strongly each pair of pages belongs together, adding up to 1. Squaring mutes chance likeness."""
    cosines = np.maximum(pages @ pages.T, 0)
    np.fill_diagonal(cosines, OWN_COSINE)
    ties: Floats = cosines**2 / (cosines**2).sum()
    return ties


def _modularity(ties: Floats, groups: Ints) -> float:
    """Newman's measure: the share of ties within groups, less what chance would put there."""
    members = np.eye(groups.max() + 1, dtype=np.float32)[groups]
    between = members.T @ ties @ members
    return float(between.trace() - (between.sum(axis=0) ** 2).sum())
