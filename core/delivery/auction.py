"""Choosing among the eligible ads."""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints, Mask
from core.delivery.allowances import Allowances
from core.delivery.catalogue import Catalogue

_TIE_BREAK = 0.5  # millionths a click: it puts the better of two ads first, and never outweighs a price
_LEAD_IMPRESSIONS, _LEAD_SHARE = 5, 0.05  # how far one booking may run ahead of another


class Prices(NamedTuple):
    """What some ads earn, times their priority, in millionths."""

    per_impression: Floats
    per_click: Floats

    def bids(self, click_rates: Floats) -> Floats:
        bid: Floats = self.per_impression + (click_rates + 1e-12) * self.per_click
        return bid


def prices(catalogue: Catalogue, allowances: Allowances, nominal: float, some: Ints | slice) -> Prices:
    """An ad that earns nothing has a nominal click price."""
    per_click, per_impression = (
        allowances.per_click[catalogue.campaign_of[some]],
        catalogue.per_impression[some],
    )
    per_click += np.where(per_click + per_impression > 0, _TIE_BREAK, nominal)
    priority = catalogue.priority[some]
    return Prices(priority * per_impression, priority * per_click)


def contenders(catalogue: Catalogue, eligible: Mask, rng: np.random.Generator) -> Mask | None:
    """The eligible ads of the tier that gets the slot, or None when it stays empty."""
    for tier, members in catalogue.tiers.items():
        ads: Mask = eligible & members
        if tier == "sponsorship" and ads.any():
            ads = _sponsor(catalogue, ads, rng)
        if ads.any():
            return ads
    return None


def _sponsor(catalogue: Catalogue, ads: Mask, rng: np.random.Generator) -> Mask:
    """Draw by share of voice. Shares that add up to more than the whole shrink in proportion."""
    sponsors = np.unique(catalogue.campaign_of[ads])
    edges = catalogue.shares[sponsors].cumsum()
    drawn = edges.searchsorted(rng.random() * max(1.0, edges[-1]), "right")
    mask: Mask = ads & (catalogue.campaign_of == (sponsors[drawn] if drawn < len(sponsors) else -1))
    return mask


def winner(catalogue: Catalogue, allowances: Allowances, bid: Floats, among: Mask) -> int:
    """The highest bid, unless it is a paced booking that has run well ahead of another.

    Keeping bookings equally far through the day's plan is what makes overbooked ones share in proportion.
    """
    while True:
        best = int(np.where(among, bid, -1).argmax())
        place = catalogue.campaign_of[best]
        if (progress := allowances.progress[place]) == np.inf:
            return best
        line = allowances.lines[catalogue.campaigns[place].id]
        lead = _LEAD_IMPRESSIONS / line.planned_impressions + _LEAD_SHARE * abs(progress)
        behind = among & (allowances.progress < progress - lead)[catalogue.campaign_of]
        if not behind.any():
            return best
        among = behind
