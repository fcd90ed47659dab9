"""Array types, and the few operations that content and usage mining share."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Mask = NDArray[np.bool_]


def unit_rows(matrix: Floats) -> Floats:
    """Scale a vector, or each row of a matrix, to length 1. Zeros stay zeros."""
    lengths = np.linalg.norm(matrix, axis=-1, keepdims=True)
    scaled: Floats = matrix / np.where(lengths > 0, lengths, 1)
    return scaled


def membership(groups: Ints, count: int) -> sparse.csr_array:
    """The matrix whose product with some rows gives each group's mean row. Group -1 is left out."""
    members = np.flatnonzero(groups >= 0)
    sizes = np.bincount(groups[members], minlength=count)
    return sparse.csr_array(
        (1 / sizes[groups[members]], (groups[members], members)), shape=(count, len(groups))
    )


def group_means(rows: Floats | sparse.csr_array, groups: Ints, count: int) -> Floats:
    """The mean row of each group: the paper's ctp, cta, csp and csa. An empty group gets zeros."""
    means = membership(groups, count) @ rows
    return np.asarray(means.toarray() if isinstance(means, sparse.csr_array) else means, dtype=np.float64)
