"""Choosing under the `learned` policy: a shortlist, optimistic bids, and now and then a trial."""

from collections.abc import Callable

import numpy as np

from core.arrays import Floats, Ints, Mask
from core.delivery import auction
from core.delivery.allowances import Allowances
from core.delivery.catalogue import Catalogue
from core.learning.model import click_rates
from core.targeting.learned import Forecaster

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
        allowances: Allowances,
        prices: auction.Prices,
        doubt: Floats,
        forecaster: Forecaster,
        impersonal: Forecaster | None,
    ) -> None:
        """`impersonal` is for the ads that must be ranked as if there were no visitor."""
        self._catalogue, self._allowances, self._prices, self._doubt = catalogue, allowances, prices, doubt
        self._forecaster, self._impersonal = forecaster, impersonal

    def forecaster(self, ad: int) -> Forecaster:
        return (
            self._impersonal if self._impersonal and self._catalogue.contextual_only[ad] else self._forecaster
        )

    def explained(self, placement: str, position: int) -> tuple[Floats, dict[str, Floats], Floats]:
        """For all ads: the base log-odds, what each feature adds to it, and the bid."""
        base = self._each(lambda f: np.full(len(self._doubt), f.base(placement, position)), EVERY_AD)
        signals = self._forecaster.signals()
        if self._impersonal:
            restricted, impersonal = self._catalogue.contextual_only, self._impersonal.signals()
            signals = {name: np.where(restricted, impersonal[name], signals[name]) for name in signals}
        return base, signals, self._prices.bids(click_rates(base + sum(signals.values()) + self._doubt))

    def pick(
        self, placement: str, position: int, among: Mask, share: float, rng: np.random.Generator
    ) -> tuple[int, float, bool]:
        """An ad, its chance, and whether it is on trial: `share` are, wherever some ad is worth one."""
        while True:
            ads = self._shortlist(placement, position, among)
            odds, prices, doubt = self._odds(placement, position, ads), self._prices.of(ads), self._doubt[ads]
            bids = prices.bids(click_rates(odds + _MARGINS * doubt))  # as they are, and at their boldest
            first = bids[0].argmax()
            best = ads.item(first)
            if (behind := auction.laggards(self._catalogue, self._allowances, best, among)) is None:
                break
            among = behind

        rivals = bids[1] > bids.item(0, first)
        rivals[first] = False
        if not np.count_nonzero(rivals):
            return best, 1.0, False
        if rng.random() >= share:
            return best, 1 - share, False
        worth = rivals * doubt**4 * np.exp(odds / 2, dtype=float)  # the least known and the likeliest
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
        if len(self._doubt) <= FEW:  # scoring them all where they lie is quicker than gathering some
            odds = self._each(lambda f: f.log_odds(EVERY_AD) + f.base(placement, position), EVERY_AD)[ads]
        else:
            odds = self._each(lambda f: f.log_odds(ads) + f.base(placement, position), ads)
        return odds

    def _each(self, score: Callable[[Forecaster], Floats], some: Ints | slice) -> Floats:
        if self._impersonal is None:
            return score(self._forecaster)
        return np.where(
            self._catalogue.contextual_only[some], score(self._impersonal), score(self._forecaster)
        )
