"""Ridge regression over blocks of features, with the blocks' weights chosen by leave-one-out error."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from core.audience.features import Block
from core.audience.model import linear_scores
from core.common.arrays import Floats

# Sites, words and meaning. Text always keeps a share: only it carries over to new sites.
MIXES = ((0.85, 0.14, 0.01), (0.1, 0.89, 0.01), (0.3, 0.4, 0.3), (0.1, 0.1, 0.8))
PENALTIES = (0.4, 1.2, 4.0)
TOLERANCE = 0.03  # of the residual; held-out scores stop improving well before it
MAX_ITERATIONS = 100


class Recipe(NamedTuple):
    mix: tuple[float, ...]
    penalty: float


def _gram(block: Block) -> Floats:
    return block @ block.T if isinstance(block, np.ndarray) else np.asarray((block @ block.T).toarray())


def choose(blocks: Sequence[Block], targets: Floats) -> Recipe:
    """Exact leave-one-out: a user's error is their dual weight over their diagonal entry of the inverse."""
    kernels = np.array([_gram(block) for block in blocks], np.float32)

    def agreement(recipe: Recipe) -> float:
        kernel = 1 + np.tensordot(np.array(recipe.mix, np.float32), kernels, 1)  # the 1 is an intercept
        kernel[np.diag_indices(len(targets))] += recipe.penalty
        root = lapack.strtri(lapack.spotrf(kernel, lower=True)[0], lower=True)[0]  # inverse = root.T @ root
        held_out = targets - root.T @ (root @ targets) / np.square(root).sum(axis=0)[:, None]
        # Calibration sets the scale.
        return float((held_out * targets).sum() / (np.linalg.norm(held_out) or 1))

    return max((Recipe(*each) for each in product(MIXES, PENALTIES)), key=agreement)


def fit(blocks: Sequence[Block], targets: Floats, taken: Floats, recipe: Recipe) -> list[Floats]:
    """Each block's weights, from the users where `taken` is 1. Masking them saves copying the blocks."""
    mask = taken.astype(np.float32)[:, None]

    def centred(values: Floats) -> Floats:
        return np.asarray(mask * (values - (mask * values).sum(axis=0) / mask.sum()), np.float32)

    def weights(dual: Floats) -> list[Floats]:
        return [share * (block.T @ dual) for share, block in zip(recipe.mix, blocks, strict=True)]

    def apply(flat: Floats) -> Floats:
        dual = flat.reshape(targets.shape)
        return (centred(linear_scores(blocks, weights(centred(dual)))) + recipe.penalty * dual).ravel()

    system = LinearOperator((targets.size, targets.size), matvec=apply, dtype=np.float32)
    dual, _ = cg(system, centred(targets).ravel(), rtol=TOLERANCE, maxiter=MAX_ITERATIONS)
    return weights(centred(dual.reshape(targets.shape)))
