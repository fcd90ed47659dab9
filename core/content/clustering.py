"""Agglomerative clustering of keywords (the paper's HACM), and the topics of pages that follow from it."""

from typing import Literal

import numpy as np

from core.arrays import Floats, Ints, group_means, unit_rows

REFINEMENTS = 8
NEARLY_BEST = 0.97  # of the best silhouette: a finer cut that is this good is worth its extra topics
LONE_PAGE_SCORE = 0.02  # above what a page scores among strangers, below what it scores among its kind


def tanimoto(vectors: Floats) -> Floats:
    """a·b / (a·a + b·b − a·b) for each pair of rows; 0 for two rows of zeros."""
    products = vectors @ vectors.T
    squares = products.diagonal().copy()
    union = squares[:, None] + squares
    union -= products
    similarity: Floats = np.divide(products, union, out=products, where=union > 0)
    return similarity


class Dendrogram:
    """The order in which rows merge by Tanimoto similarity. Rows of zeros join no group."""

    def __init__(self, vectors: Floats, linkage: Literal["average", "ward"]) -> None:
        from scipy.cluster import hierarchy
        from scipy.spatial.distance import squareform

        self._used = vectors.any(axis=1)
        distances = np.maximum(1 - squareform(tanimoto(vectors[self._used]), checks=False), 0)
        if linkage == "ward":
            distances = np.sqrt(distances)  # which is Euclidean, as Ward's method requires
        self._merges = hierarchy.linkage(distances, linkage) if len(distances) else np.zeros((0, 4))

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
    """Cluster keywords, and cut where the pages fall most clearly into topics. All rows have length 1."""
    tree = Dendrogram(keywords, "ward")
    most = min(most, len(pages))
    counts = np.unique(np.geomspace(1, most, 40).round().astype(int)).tolist()
    cuts = [_settle(unit_rows(group_means(keywords, tree.cut(count), count)), pages, 2) for count in counts]
    scores = np.array([_silhouette(pages, _nearest(pages, centroids)) for centroids in cuts])
    finest = np.flatnonzero(scores >= NEARLY_BEST * scores.max())[-1]
    return _settle(cuts[finest], pages, REFINEMENTS)


def _nearest(pages: Floats, centroids: Floats) -> Ints:
    """Each page's group. Centroids that attract no page lose their numbers."""
    return np.unique((pages @ centroids.T).argmax(axis=1), return_inverse=True)[1]


def _settle(centroids: Floats, pages: Floats, rounds: int) -> Floats:
    """Move each centroid to the middle of its pages, and drop those that are left with none."""
    for _ in range(rounds):
        groups = _nearest(pages, centroids.astype(np.float32))
        centroids = unit_rows(group_means(pages, groups, groups.max() + 1)).astype(np.float32)
    return centroids[np.unique((pages @ centroids.T).argmax(axis=1))]


def _silhouette(pages: Floats, groups: Ints) -> float:
    """Rousseeuw's mean silhouette by cosine distance. Group means give it with no matrix of pairs."""
    sizes = np.bincount(groups)
    if len(sizes) == 1:
        return 0.0
    distances = 1 - pages @ group_means(pages, groups, len(sizes)).T
    rows, peers = np.arange(len(pages)), sizes[groups] - 1
    within = distances[rows, groups] * (peers + 1) / np.maximum(peers, 1)
    distances[rows, groups] = np.inf
    beside = distances.min(axis=1)
    scores = (beside - within) / np.maximum(np.maximum(beside, within), 1e-6)
    return float(np.where(peers > 0, scores, LONE_PAGE_SCORE).mean())
