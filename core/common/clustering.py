"""What the clustering of keywords and the clustering of sessions share."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy import sparse

from core.common.arrays import Floats

Linkage = Literal["average", "ward"]

LEAST_LIKENESS = 0.3  # below this, a new cluster is not the heir of an old one


def tanimoto(rows: Floats | sparse.csr_array) -> Floats:
    """The paper's similarity of each pair of rows, a.b / (a.a + b.b - a.b). Zero rows resemble nothing."""
    products = rows @ rows.T
    dots = np.asarray(products.toarray() if isinstance(products, sparse.csr_array) else products)
    squares = dots.diagonal()
    union = squares[:, None] + squares
    union -= dots
    similarity: Floats = np.divide(dots, union, out=union, where=union > 0)
    return similarity


def merge_tree(similarity: Floats, method: Linkage = "average") -> Floats:
    """Linkage over two or more items, for scipy's `fcluster`. Average heights are 1 - similarity."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    distances = np.maximum(1 - squareform(similarity, checks=False), 0)
    if method == "ward":
        distances = np.sqrt(distances)  # which is Euclidean, as Ward's method requires
    return np.asarray(linkage(distances, method))


def inherit_ids(likeness: Floats, old_ids: Sequence[int], next_id: int) -> tuple[int, ...]:
    """An id for each new cluster, given its likeness (0 to 1) to each old one, as new x old.

    Heirs are paired off with the old clusters. The others are numbered from `next_id`.
    """
    from scipy.optimize import linear_sum_assignment

    close = np.where(likeness >= LEAST_LIKENESS, likeness, 0)
    pairs = zip(*linear_sum_assignment(close, maximize=True), strict=True)
    heirs = {int(new): old_ids[int(old)] for new, old in pairs if close[new, old] > 0}
    fresh = iter(range(next_id, next_id + len(likeness)))
    return tuple(heirs[new] if new in heirs else next(fresh) for new in range(len(likeness)))
