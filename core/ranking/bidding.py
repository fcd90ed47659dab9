"""Choosing under the `learned` policy: a shortlist, optimistic bids, and now and then a trial."""

from collections.abc import Callable

import numpy as np

from core.billing.budget_guard import BudgetGuard
from core.campaigns.catalogue import Catalogue
from core.common.arrays import Floats, Ints, Mask
from core.learning.model import click_rates
from core.ranking import auction
from core.ranking.predictor import ClickPredictor

FEW = 512  # ads; of more, only a shortlist is scored in full
SHORTLIST = 64
EVERY_AD = slice(None)
BOLDNESS = 5  # standard deviations: an ad that would lose even if this much better is not worth a trial
_MARGINS = np.array([[1.0], [BOLDNESS]], np.float32)


def _highest(values: Floats, count: int) -> Ints:
    """The places of the highest values. Partitioning the values is three times as quick as their places."""
    ordered = values.copy()
    ordered.partition(-count)
    places: Ints = (values >= ordered[-count]).nonzero()[0]
    if len(places) > count:  # some are tied
        places = places[values[places].argpartition(-count)[-count:]]
    return places


class Bidding:
    """Ads bid a standard deviation above their estimates, so each is shown until it is known."""

    def __init__(
        self,
        catalogue: Catalogue,
        guard: BudgetGuard,
        prices: auction.Prices,
        uncertainty: Floats,
        predictor: ClickPredictor,
        impersonal: ClickPredictor | None,
    ) -> None:
        """`impersonal` is for the ads that must be ranked as if there were no visitor."""
        self._catalogue, self._guard, self._prices, self._uncertainty = catalogue, guard, prices, uncertainty
        self._predictor, self._impersonal = predictor, impersonal

    def predictor(self, ad: int) -> ClickPredictor:
        return (
            self._impersonal if self._impersonal and self._catalogue.contextual_only[ad] else self._predictor
        )

    def explained(self, placement: str, position: int) -> tuple[Floats, dict[str, Floats], Floats]:
        """For all ads: the base log-odds, what each feature adds to it, and the bid."""
        base = self._each(lambda f: np.full(len(self._uncertainty), f.base(placement, position)), EVERY_AD)
        signals = self._predictor.signals()
        if self._impersonal:
            restricted, impersonal = self._catalogue.contextual_only, self._impersonal.signals()
            signals = {name: np.where(restricted, impersonal[name], signals[name]) for name in signals}
        return base, signals, self._prices.bids(click_rates(base + sum(signals.values()) + self._uncertainty))

    def pick(
        self, placement: str, position: int, among: Mask, share: float, rng: np.random.Generator
    ) -> tuple[int, float, bool]:
        """An ad, its chance, and whether it is on trial: `share` are, wherever some ad is worth one."""
        while True:
            ads = self._shortlist(placement, position, among)
            odds, prices, uncertainty = (
                self._odds(placement, position, ads),
                self._prices.of(ads),
                self._uncertainty[ads],
            )
            bids = prices.bids(
                click_rates(odds + _MARGINS * uncertainty)
            )  # as they are, and at their boldest
            first = bids[0].argmax()
            best = ads.item(first)
            if (behind := auction.further_behind(self._catalogue, self._guard, best, among)) is None:
                break
            among = behind

        rivals = bids[1] > bids.item(0, first)
        rivals[first] = False
        if not np.count_nonzero(rivals):
            return best, 1.0, False
        if rng.random() >= share:
            return best, 1 - share, False
        worth = rivals * uncertainty**4 * np.exp(odds / 2, dtype=float)  # the least known and the likeliest
        worth /= worth.sum()
        drawn = rng.choice(len(worth), p=worth)
        return ads.item(drawn), share * float(worth[drawn]), True

    def _shortlist(self, placement: str, position: int, among: Mask) -> Ints:
        if len(among) <= FEW or np.count_nonzero(among) <= SHORTLIST:
            return among.nonzero()[0]
        odds = self._each(lambda f: f.roughly() + f.base(placement, position), EVERY_AD)
        bids = self._prices.rough_bids(odds)
        np.putmask(bids, ~among, -1)
        return _highest(bids, SHORTLIST)

    def _odds(self, placement: str, position: int, ads: Ints) -> Floats:
        if len(self._uncertainty) <= FEW:  # scoring them all where they lie is quicker than gathering some
            odds = self._each(lambda f: f.log_odds(EVERY_AD) + f.base(placement, position), EVERY_AD)[ads]
        else:
            odds = self._each(lambda f: f.log_odds(ads) + f.base(placement, position), ads)
        return odds

    def _each(self, score: Callable[[ClickPredictor], Floats], some: Ints | slice) -> Floats:
        if self._impersonal is None:
            return score(self._predictor)
        return np.where(
            self._catalogue.contextual_only[some], score(self._impersonal), score(self._predictor)
        )
