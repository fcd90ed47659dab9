"""Choosing under the `learned` policy: a shortlist, optimistic bids, and now and then a trial."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints, Mask
from core.delivery import auction
from core.delivery.allowances import Allowances
from core.delivery.catalogue import Catalogue
from core.learning.model import click_rates
from core.targeting.learned import Forecaster

FEW = 512  # ads; of more, only a shortlist is scored in full
SHORTLIST = 96
EVERY_AD = slice(None)
BOLDNESS = 5  # standard deviations: an ad that would lose even if this much better is not worth a trial


class Pick(NamedTuple):
    ad: int
    propensity: float
    trial: bool


class Bidding:
    """Ads bid a standard deviation above their estimates, so each is shown until it is known."""

    def __init__(
        self,
        catalogue: Catalogue,
        allowances: Allowances,
        nominal: float,
        doubt: Floats,
        forecaster: Forecaster,
        impersonal: Forecaster | None,
    ) -> None:
        """`impersonal` is for the ads that must be ranked as if there were no visitor."""
        self._catalogue, self._allowances, self._nominal, self._doubt = catalogue, allowances, nominal, doubt
        self._forecaster, self._impersonal = forecaster, impersonal

    def forecaster(self, ad: int) -> Forecaster:
        return (
            self._impersonal if self._impersonal and self._catalogue.contextual_only[ad] else self._forecaster
        )

    def bids(self, rates: Floats) -> Floats:
        """Of all ads, from their estimated click rates."""
        return self._prices(EVERY_AD).bids(rates / (rates + (1 - rates) * np.exp(-self._doubt)))

    def pick(
        self, placement: str, position: int, among: Mask, share: float, rng: np.random.Generator
    ) -> Pick:
        """`share` of the picks go to a trial, wherever some ad is worth one."""
        some, bids = self._shortlist(placement, position, among)
        odds = self._each(lambda f: f.log_odds(some) + f.base(placement, position), some).astype(float)
        prices, doubt = self._prices(some), self._doubt[some]
        bids[some] = prices.bids(click_rates(odds + doubt))
        best = auction.winner(self._catalogue, self._allowances, bids, among)

        rivals = among.copy()
        rivals[best] = False
        rivals = rivals[some] & (prices.bids(click_rates(odds + BOLDNESS * doubt)) > bids[best])
        if not rivals.any():
            return Pick(best, 1.0, False)
        if rng.random() >= share:
            return Pick(best, 1 - share, False)
        worth = rivals * doubt**4 * np.exp(odds / 2)  # the least known and the likeliest
        worth /= worth.sum()
        drawn = rng.choice(len(worth), p=worth)
        return Pick(int(np.arange(len(among))[some][drawn]), share * float(worth[drawn]), True)

    def _shortlist(self, placement: str, position: int, among: Mask) -> tuple[Ints | slice, Floats]:
        """The ads to score, and bids that keep the others in order below them."""
        if len(among) <= FEW:
            return EVERY_AD, np.zeros(len(among))
        if np.count_nonzero(among) <= SHORTLIST:
            return np.flatnonzero(among), np.zeros(len(among))
        odds = self._each(lambda f: f.roughly() + f.base(placement, position), EVERY_AD)
        bids = self._prices(EVERY_AD).bids(click_rates(odds + self._doubt))
        bids = np.where(among, 1e-30 * bids, -1)
        return bids.argpartition(-SHORTLIST)[-SHORTLIST:], bids

    def _each(self, score: Callable[[Forecaster], Floats], some: Ints | slice) -> Floats:
        if self._impersonal is None:
            return score(self._forecaster)
        return np.where(
            self._catalogue.contextual_only[some], score(self._impersonal), score(self._forecaster)
        )

    def _prices(self, some: Ints | slice) -> auction.Prices:
        return auction.prices(self._catalogue, self._allowances, self._nominal, some)
