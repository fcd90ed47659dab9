"""Choosing among the eligible ads."""

from functools import cached_property

import numpy as np

from core.billing.budget_guard import BudgetGuard
from core.campaigns.catalogue import Catalogue
from core.common.arrays import Floats, Ints, Mask

_TIE_BREAK = 0.5  # millionths a click: it puts the better of two ads first, and never outweighs a price
_LEAD_IMPRESSIONS, _LEAD_SHARE = 5, 0.05  # how far one booking may run ahead of another


class Prices:
    """What some ads earn, times their priority, in millionths."""

    def __init__(self, per_impression: Floats, per_click: Floats) -> None:
        self.per_impression, self.per_click = per_impression, per_click

    def bids(self, click_rates: Floats) -> Floats:
        bid: Floats = (click_rates + 1e-12) * self.per_click
        bid += self.per_impression
        return bid

    def rough_bids(self, log_odds: Floats) -> Floats:
        """Odds are near enough to rates. Single precision will do, unless a fixed price would drown them."""
        per_click, any_fixed = self._rough
        bids: Floats = np.exp(log_odds) * per_click
        return bids + self.per_impression if any_fixed else bids

    @cached_property
    def _rough(self) -> tuple[Floats, bool]:
        return self.per_click.astype(np.float32), bool(self.per_impression.any())

    def of(self, some: Ints | slice) -> "Prices":
        return Prices(self.per_impression[some], self.per_click[some])


class PriceList:
    """The prices of all ads. They are worked out again only when some campaign's revenue per click moves."""

    def __init__(self, catalogue: Catalogue, nominal: float) -> None:
        """An ad that earns nothing has the `nominal` click price."""
        self._catalogue, self._nominal = catalogue, nominal
        self._revenues: bytes | None = None

    def current(self, guard: BudgetGuard) -> Prices:
        if (revenues := guard.per_click.tobytes()) != self._revenues:
            catalogue = self._catalogue
            per_click = guard.per_click[catalogue.campaign_of]
            per_click += np.where(per_click + catalogue.per_impression > 0, _TIE_BREAK, self._nominal)
            self._prices = Prices(
                catalogue.priority * catalogue.per_impression, catalogue.priority * per_click
            )
            self._revenues = revenues
        return self._prices


def contenders(catalogue: Catalogue, eligible: Mask, rng: np.random.Generator) -> Mask | None:
    """The eligible ads of the tier that gets the slot, or None when it stays empty."""
    for tier, members in catalogue.tiers.items():
        ads: Mask = eligible & members
        if tier == "sponsorship" and ads.any():
            ads = _sponsor(catalogue, ads, rng)
        if np.count_nonzero(ads):
            return ads
    return None


def _sponsor(catalogue: Catalogue, ads: Mask, rng: np.random.Generator) -> Mask:
    """Draw by share of voice. Shares that add up to more than the whole shrink in proportion."""
    sponsors = np.unique(catalogue.campaign_of[ads])
    edges = catalogue.shares[sponsors].cumsum()
    drawn = edges.searchsorted(rng.random() * max(1.0, edges[-1]), "right")
    mask: Mask = ads & (catalogue.campaign_of == (sponsors[drawn] if drawn < len(sponsors) else -1))
    return mask


def winner(catalogue: Catalogue, guard: BudgetGuard, bid: Floats, among: Mask) -> int:
    """The highest bid, unless it must give way."""
    while True:
        best = int(np.where(among, bid, -1).argmax())
        if (behind := further_behind(catalogue, guard, best, among)) is None:
            return best
        among = behind


def further_behind(catalogue: Catalogue, guard: BudgetGuard, ad: int, among: Mask) -> Mask | None:
    """If an ad is of a paced booking that has run well ahead of others, their ads, to which it gives way.

    Keeping bookings equally far through the day's plan is what makes overbooked ones share in proportion.
    """
    place = catalogue.campaign_of.item(ad)
    if (progress := guard.progress.item(place)) == np.inf:
        return None
    plan = guard.plans[catalogue.campaigns[place].id]
    lead = _LEAD_IMPRESSIONS / plan.planned_impressions + _LEAD_SHARE * abs(progress)
    behind: Mask = among & (guard.progress < progress - lead)[catalogue.campaign_of]
    return behind if behind.any() else None
