"""Finding the visiting patterns.

The paper links all sessions on their raw vectors, which takes quadratic memory and puts nearly all of them
in one cluster. Here a sample of idf-weighted unit vectors is linked, and the rest are assigned.
"""

import math

import msgspec
import numpy as np
from scipy import sparse

from core.common.arrays import Floats, Ints, group_means, unit_rows
from core.common.clustering import inherit_ids, merge_tree
from core.usage.patterns import NO_PATTERN, Patterns, nearest

MAX_PAGES = 200_000  # the most visited; bounds the model when URLs are invented
SAMPLE = 5000  # sessions that are linked
WITNESSES = 50_000  # other sessions, on which the sample's clusters are compared
FEW_SESSIONS = 400  # below this none can be spared, and the sample is its own witness
OVERCUT = 4  # the tree is cut into this many times the wanted clusters, since outliers take up many
SESSIONS_PER_SEED = 3
SAME_PATTERN = 0.8  # the closeness from which two clusters are parts of one pattern
SAME_PATTERN_OF_FEW = 0.4  # clusters look further apart on the sessions that formed them
REFINEMENTS = 2
TOP_PAGES = 10

_LINKED_AT_ONCE = 250  # rows; bounds the products in memory


class Clustering(msgspec.Struct, frozen=True):
    """The patterns, largest first, with what describes them to people."""

    patterns: Patterns
    sessions: int  # all that were mined, those that fit no pattern included
    sizes: tuple[int, ...]
    top_pages: tuple[tuple[int, ...], ...]
    next_id: int  # an id is never given twice, since reports are kept by pattern

    @classmethod
    def empty(cls, next_id: int = 1) -> "Clustering":
        return cls(Patterns.empty(), 0, (), (), next_id)


def find_patterns(
    visited: sparse.csr_array, pages: Ints, most: int, previous: Clustering, rng: np.random.Generator
) -> Clustering:
    """Cluster the rows of the 0/1 matrix of sessions x `pages`. Their order makes no difference."""
    if not visited.nnz:
        return Clustering.empty(previous.next_id)
    readers = np.bincount(visited.indices)
    kept = np.sort(np.argsort(-readers, kind="stable")[:MAX_PAGES])
    visited, pages = visited[:, kept], pages[kept]
    visited = visited[np.argsort(visited @ rng.random(len(pages)))]  # an order that only content decides
    idf = np.log((1 + visited.shape[0]) / readers[kept]).astype(np.float32)
    rows = _unit_length(sparse.csr_array(visited * idf))

    groups = _largest(_first_groups(rows, most, rng), most)
    for _ in range(REFINEMENTS):
        groups = nearest(rows, centres_of(rows, groups))
    centres = centres_of(rows, groups)

    groups = nearest(rows, centres)
    sizes = np.bincount(groups[groups != NO_PATTERN])
    order = _by_size(sizes)
    affinity = np.ascontiguousarray(centres[:, order] * idf[:, None])
    ids = inherit_ids(_likeness(pages, affinity, previous.patterns), previous.patterns.ids, previous.next_id)
    return Clustering(
        Patterns(ids, pages, affinity),
        len(groups),
        tuple(sizes[order].tolist()),
        tuple(tuple(pages[_by_size(centres[:, column])[:TOP_PAGES]].tolist()) for column in order),
        max(previous.next_id, max(ids) + 1),
    )


def centres_of(rows: sparse.csr_array, groups: Ints) -> Floats:
    """The paper's csp at unit length, as pages x groups."""
    csp = group_means(rows, groups, int(groups.max()) + 1)
    return np.ascontiguousarray(unit_rows(csp).T, rows.dtype)


def _unit_length(rows: sparse.csr_array) -> sparse.csr_array:
    rows.data /= np.repeat(np.sqrt((rows * rows).sum(axis=1)), np.diff(rows.indptr))
    return rows


def _first_groups(rows: sparse.csr_array, most: int, rng: np.random.Generator) -> Ints:
    """Cut a sample too finely, put the parts of each pattern together again, and assign every session."""
    total = rows.shape[0]
    shuffled = rng.permutation(total)
    if total < FEW_SESSIONS:
        sample, witnesses, threshold = rows, rows, SAME_PATTERN_OF_FEW
    else:
        cut = min(SAMPLE, total // 2)
        sample, witnesses, threshold = rows[shuffled[:cut]], rows[shuffled[cut:][:WITNESSES]], SAME_PATTERN
    count = min(OVERCUT * most, math.ceil(sample.shape[0] / SESSIONS_PER_SEED))
    centres = centres_of(sample, _seeds(sample, count))
    return _renamed(nearest(rows, centres), _linked(_closeness(centres, witnesses), threshold))


def _seeds(sample: sparse.csr_array, count: int) -> Ints:
    """The paper's clustering, cut into `count` clusters. Sessions that stay alone are left out."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if sample.shape[0] == 1:
        return np.zeros(1, np.int64)
    tree = linkage(_distances(sample), "average")
    apart = fcluster(tree, np.nextafter(1, 0), "distance")  # these share no page, so no cut may join them
    clusters = apart if apart.max() >= count else fcluster(tree, count, "maxclust")
    sizes = np.bincount(clusters)
    return _largest(np.where(sizes[clusters] >= min(2, sizes.max()), clusters, NO_PATTERN), count)


def _distances(rows: sparse.csr_array) -> Floats:
    """1 - Tanimoto for each pair of unit rows, in `linkage`'s order. Most share no page, and stay at 1."""
    count = rows.shape[0]
    distances = np.ones(count * (count - 1) // 2)
    for start in range(0, count, _LINKED_AT_ONCE):
        dots = (rows[start : start + _LINKED_AT_ONCE] @ rows[start:].T).tocoo()
        later = dots.col > dots.row
        first, second, dot = start + dots.row[later], start + dots.col[later], dots.data[later]
        places = first * (2 * count - first - 3) // 2 + second - 1
        distances[places] = np.maximum(1 - dot / (2 - dot), 0)
    return distances


def _closeness(centres: Floats, witnesses: sparse.csr_array) -> Floats:
    """How often a page of one cluster is read with a page of another, as against within each of them.

    It is near 1 when one audience was split by chance, even if the parts have no page in common.
    """
    scores = witnesses @ centres
    page_with_itself = (centres.T * (witnesses * witnesses).sum(axis=0)) @ centres
    together = np.maximum(scores.T @ scores - page_with_itself, 0)
    within = together.diagonal()
    own = np.sqrt(np.where(within > 1e-4 * page_with_itself.diagonal(), within, np.inf))  # else only rounding
    closeness: Floats = np.minimum(together / np.outer(own, own), 1)
    return closeness


def _linked(similarity: Floats, threshold: float) -> Ints:
    from scipy.cluster.hierarchy import fcluster

    if len(similarity) == 1:
        return np.zeros(1, np.int64)
    return np.asarray(fcluster(merge_tree(similarity), 1 - threshold, "distance"))


def _by_size(sizes: Ints | Floats) -> Ints:
    """The places of all but the zeros, largest first."""
    return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]


def _renamed(groups: Ints, names: Ints) -> Ints:
    return np.where(groups == NO_PATTERN, NO_PATTERN, names[groups])


def _largest(groups: Ints, count: int) -> Ints:
    """Keep that many groups, numbered from 0."""
    sizes = np.bincount(groups[groups != NO_PATTERN])
    kept = _by_size(sizes)[:count]
    names = np.full(len(sizes), NO_PATTERN)
    names[kept] = np.arange(len(kept))
    return _renamed(groups, names)


def _likeness(pages: Ints, affinity: Floats, old: Patterns) -> Floats:
    """The cosine of each new pattern with each old one."""
    _, ours, theirs = np.intersect1d(pages, old.pages, assume_unique=True, return_indices=True)
    return unit_rows(affinity.T)[:, ours] @ unit_rows(old.affinity.T)[:, theirs].T
