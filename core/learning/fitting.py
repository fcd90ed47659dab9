"""Bayesian logistic regression, a batch at a time, as in Chapelle and Li (2011).

What earlier batches taught is a Gaussian: with full covariance over the shared weights, and diagonal over the
ads' own.
"""

import msgspec
import numpy as np
from scipy import sparse

from core.common.arrays import Floats, Ints
from core.content.space import SUBJECT_DIMENSIONS
from core.learning.decision_log import SUBJECT_SCALE
from core.learning.examples import Examples
from core.learning.model import (
    APPEAL_DEVIATION,
    EFFECT_DEVIATION,
    NO_TRAIT,
    PRIOR,
    VECTOR_DEVIATION,
    WEIGHTS,
    ClickModel,
    click_rates,
    looked_up,
)

ITERATIONS = 25
UNCLICKED_EACH = 1000  # of one ad's impressions; more add little, so they are sampled
MOST_ADS, MOST_EFFECTS = 50_000, 300_000  # past these, the least known are dropped

_WIDTH = 1 + SUBJECT_DIMENSIONS
_WEIGHT_PRECISION = np.diag([prior.deviation**-2 for prior in WEIGHTS])
_VECTOR_PRECISION = np.array([APPEAL_DEVIATION] + [VECTOR_DEVIATION] * SUBJECT_DIMENSIONS) ** -2


class Belief(msgspec.Struct, frozen=True):
    """A model, and the precision that data has added to the prior's for each of its parts."""

    model: ClickModel
    weights: Floats
    vectors: Floats
    effects: Floats

    def faded(self, share: float) -> "Belief":
        return Belief(self.model, self.weights * share, self.vectors * share, self.effects * share)


IGNORANCE = Belief(PRIOR, np.zeros_like(_WEIGHT_PRECISION), PRIOR.vectors, PRIOR.effects)


class _Design:
    """Examples as two matrices: dense over the shared weights, sparse over their own ads and effects."""

    def __init__(self, examples: Examples) -> None:
        count, traits = len(examples), examples.traits
        self.shared = np.column_stack([examples.features, ~examples.imported, examples.imported]).astype(
            float
        )

        self.ads, ad_of = np.unique(examples.ads, return_inverse=True)
        self.keys, key_of = np.unique(traits.ravel(), return_inverse=True)

        self.split = len(self.ads) * _WIDTH
        size = count, _WIDTH + traits.shape[1]
        columns, values = np.empty(size, np.int32), np.ones(size, np.float32)
        np.add(ad_of[:, None] * _WIDTH, np.arange(_WIDTH), out=columns[:, :_WIDTH], dtype=np.int32)
        columns[:, _WIDTH:] = self.split + key_of.reshape(traits.shape)
        np.divide(examples.subjects, np.float32(SUBJECT_SCALE), out=values[:, 1:_WIDTH])
        values[:, _WIDTH:] = traits != NO_TRAIT
        starts = np.arange(count + 1, dtype=np.int32) * size[1]
        self.own = sparse.csr_array(
            (values.ravel(), columns.ravel(), starts), shape=(count, self.split + len(self.keys))
        )

    def gather(self, model: ClickModel, vectors: Floats, effects: Floats) -> Floats:
        """Values for the columns of `own`, from arrays that run over a model's ads and keys."""
        parts = looked_up(self.ads, model.ads, vectors).ravel(), looked_up(self.keys, model.keys, effects)
        return np.concatenate(parts)

    def log_odds(self, weights: Floats, own: Floats) -> Floats:
        odds: Floats = self.shared @ weights + self.own @ own.astype(np.float32)
        return odds

    def curvature(self, spread: Floats) -> tuple[Floats, Floats]:
        """The loss's second derivatives, given each row's p(1 - p)."""
        squares = sparse.csr_array((self.own.data**2, self.own.indices, self.own.indptr), self.own.shape)
        return (self.shared.T * spread) @ self.shared, squares.T @ spread.astype(np.float32)


def losses(log_odds: Floats, clicked: Floats) -> Floats:
    each: Floats = np.logaddexp(0, log_odds) - clicked * log_odds
    return each


def predict(model: ClickModel, examples: Examples) -> Floats:
    """Each example's log-odds of a click."""
    design = _Design(examples)
    return design.log_odds(model.weights, design.gather(model, model.vectors, model.effects))


def fit(belief: Belief, examples: Examples, start: ClickModel) -> Belief:
    """The belief after one or more examples. `start` is only where the search begins."""
    from scipy.optimize import minimize

    examples, counts = _sampled(examples)
    design, clicked, before = _Design(examples), examples.clicked.astype(float), belief.model
    own_mean = design.gather(before, before.vectors, before.effects)
    own_known = design.gather(before, belief.vectors, belief.effects)
    own_precision = own_known + np.concatenate(
        [np.tile(_VECTOR_PRECISION, len(design.ads)), np.full(len(design.keys), EFFECT_DEVIATION**-2)]
    )
    precision = _WEIGHT_PRECISION + belief.weights

    # The search runs in coordinates in which the loss is about as steep every way, and so ends in few steps.
    rate = (clicked.sum() + 1) / (counts.sum() + 2)
    steep, own_steep = design.curvature(counts * rate * (1 - rate))
    whiten = np.linalg.inv(np.linalg.cholesky(precision + steep)).T
    own_whiten = (own_precision + own_steep) ** -0.5
    own_start, transposed = design.gather(start, start.vectors, start.effects), design.own.T

    def at(point: Floats) -> tuple[Floats, Floats]:
        return start.weights + whiten @ point[: len(WEIGHTS)], own_start + own_whiten * point[len(WEIGHTS) :]

    def objective(point: Floats) -> tuple[float, Floats]:
        weights, own = at(point)
        odds = design.log_odds(weights, own)
        errors = counts * (click_rates(odds) - clicked)
        pull, own_pull = precision @ (weights - before.weights), own_precision * (own - own_mean)
        penalty = pull @ (weights - before.weights) + own_pull @ (own - own_mean)
        slopes = (
            whiten.T @ (errors @ design.shared + pull),
            own_whiten * (transposed @ errors.astype(np.float32) + own_pull),
        )
        return float(counts @ losses(odds, clicked) + penalty / 2), np.concatenate(slopes)

    origin = np.zeros(len(WEIGHTS) + len(own_mean))
    found = minimize(
        objective,
        origin,
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": ITERATIONS, "maxcor": 5, "ftol": 1e-5},
    )
    weights, own = at(found.x)
    rates = click_rates(design.log_odds(weights, own))
    learned, own_learned = design.curvature(counts * rates * (1 - rates))
    return _merged(belief, design, weights, belief.weights + learned, own, own_known + own_learned)


def _sampled(examples: Examples) -> tuple[Examples, Floats]:
    """All the clicked examples and enough of each ad's others, and how many each stands for."""
    _, ad_of, shown = np.unique(examples.ads, return_inverse=True, return_counts=True)
    clicks = np.bincount(ad_of, examples.clicked)
    chances = np.maximum(UNCLICKED_EACH, 10 * clicks) / shown
    kept = examples.clicked | (np.random.default_rng(0).random(len(examples)) < chances[ad_of])
    stands_for = (shown - clicks) / np.maximum(np.bincount(ad_of, kept) - clicks, 1)
    return examples[kept], np.where(examples.clicked, 1, stands_for[ad_of])[kept]


def _merged(
    belief: Belief, design: _Design, weights: Floats, known: Floats, own: Floats, own_known: Floats
) -> Belief:
    """What the examples touched, with the rest of the belief."""
    old, split = belief.model, design.split
    vectors_known = np.concatenate([own_known[:split].reshape(-1, _WIDTH), belief.vectors], dtype=np.float32)
    effects_known = np.concatenate([own_known[split:], belief.effects], dtype=np.float32)
    ads, keys = np.concatenate([design.ads, old.ads]), np.concatenate([design.keys, old.keys])
    rows, cells = _kept(ads, vectors_known[:, 0], MOST_ADS), _kept(keys, effects_known, MOST_EFFECTS)
    model = ClickModel(
        weights=weights,
        ads=ads[rows],
        vectors=np.concatenate([own[:split].reshape(-1, _WIDTH), old.vectors], dtype=np.float32)[rows],
        information=vectors_known[rows, 0],
        keys=keys[cells],
        effects=np.concatenate([own[split:], old.effects], dtype=np.float32)[cells],
    )
    return Belief(model, known, vectors_known[rows], effects_known[cells])


def _kept(ids: Ints, known: Floats, most: int) -> Ints:
    """The first place of each id, in ascending order of id; only the best known if there are too many."""
    places = np.unique(ids, return_index=True)[1]
    return places if len(places) <= most else places[np.sort(np.argsort(-known[places])[:most])]
