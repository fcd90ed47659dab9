"""Experiments in bulk: heavy-tailed visitors who come back, and each arm's sums at the end of every day."""

import numpy as np

from core.experiments.lift import winner
from core.experiments.units import Moments, Outcome

DAYS = 30


def daily_moments(rng, visitors, rate):
    """A few visitors see hundreds of times the usual, and they differ widely in how readily they click."""
    appetite = np.minimum(1 + rng.pareto(1.2, visitors), 2000)
    readiness = np.minimum(rate * rng.gamma(0.5, 2, visitors), 1)
    price = rng.lognormal(12, 0.7, visitors).astype(int)
    who = np.repeat(np.arange(visitors), 1 + rng.poisson(np.minimum(appetite - 1, 2 * DAYS) / 2))
    day = rng.integers(DAYS, size=len(who))
    shown = 1 + rng.poisson(2 * np.sqrt(appetite[who]))
    clicks = rng.binomial(shown, readiness[who])
    added = np.stack([shown, clicks, rng.binomial(clicks, 0.1), clicks * price[who]]).astype(float)
    totals, (left, right) = np.zeros((4, visitors)), np.triu_indices(4)
    for today in range(DAYS):
        now = np.flatnonzero(day == today)
        np.add.at(totals, (slice(None), who[now]), added[:, now])
        sums, products = totals.sum(axis=1), (totals @ totals.T)[left, right]
        yield Moments(int(np.count_nonzero(totals[0])), Outcome(*map(int, sums)), tuple(map(int, products)))


def first_winner(seed, visitors, rates, metric="ctr"):
    """The first day with a winner, its place, and the control's impressions by then; or None."""
    rng = np.random.default_rng([seed, visitors])
    for day, arms in enumerate(zip(*(daily_moments(rng, visitors, rate) for rate in rates), strict=True), 1):
        if (place := winner(arms, metric)) is not None:
            return day, place, arms[0].sums.impressions
    return None
