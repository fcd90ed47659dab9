"""The make-up of groups of visitors, from their probabilities.

Counting each visitor under their likeliest class is biased by the classifier's errors, and averaging the
probabilities pulls every audience toward the panel's make-up. So the visitors' overall shares are estimated
first (by expectation-maximisation, after Saerens, Latinne and Decaestecker), the probabilities are moved from
the panel's prior to that one, and then they are averaged over each group.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from core.common.arrays import Floats, Ints

DRAWS = 200
SAMPLE = 3000  # visitors in one draw
ROUNDS = 200
GUESS_WEIGHT = 6  # in visitors. Where a weak model meets few of them, the panel's make-up is the best guess.


class Shares(NamedTuple):
    """Groups x classes, with a 95% interval."""

    share: Floats
    low: Floats
    high: Floats


def _prior(likelihoods: Floats, guess: Floats) -> Floats:
    prior = guess
    for _ in range(ROUNDS):
        expected = prior * (likelihoods.T @ (1 / (likelihoods @ prior)))
        last, prior = prior, (expected + GUESS_WEIGHT * guess) / (len(likelihoods) + GUESS_WEIGHT)
        if np.abs(prior - last).max() < 1e-5:
            break
    return prior


def _corrected(probabilities: Floats, sample: Ints, panel_prior: Floats, guess: Floats) -> Floats:
    likelihoods = probabilities / panel_prior
    odds = likelihoods * _prior(likelihoods[sample], guess)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def estimate(
    probabilities: Floats, groups: sparse.csr_array, panel: Ints, random: np.random.Generator
) -> Shares:
    """`groups` has a 1 for each of a group's visitors, and `panel` counts the panel's members by class.

    The interval draws the panel's prior, the guess, the sample of visitors, and each visitor's class.
    """
    probabilities = probabilities.clip(1e-4)
    count, sizes = len(probabilities), groups.sum(axis=1)[:, None]
    prior = panel / panel.sum()
    share = groups @ _corrected(probabilities, np.arange(count), prior, prior) / sizes
    draws = []
    for _ in range(DRAWS):
        sample = random.integers(count, size=min(count, SAMPLE))
        guess = random.dirichlet(GUESS_WEIGHT * prior / 2).clip(1e-4)
        chances = _corrected(probabilities, sample, random.dirichlet(panel), guess)
        spread = np.sqrt(groups @ (chances * (1 - chances)))
        draws.append((groups @ chances + spread * random.standard_normal(spread.shape)) / sizes)
    low, high = np.quantile(draws, (0.025, 0.975), axis=0).clip(0, 1)
    return Shares(share, np.minimum(low, share), np.maximum(high, share))
