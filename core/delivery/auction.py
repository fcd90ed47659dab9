"""Choosing among the eligible ads."""

import numpy as np

from core.arrays import Floats, Mask
from core.delivery.allowances import Allowances
from core.delivery.catalogue import Catalogue

_TIE_BREAK = 1e-3  # of the nominal price: enough to put the better of two equally priced ads first
_LEAD_IMPRESSIONS, _LEAD_SHARE = 5, 0.05  # how far one booking may run ahead of another


def bids(catalogue: Catalogue, allowances: Allowances, click_rates: Floats, nominal: float) -> Floats:
    """Expected revenue times priority, in millionths. An ad that earns nothing has a nominal click price."""
    per_click = allowances.per_click[catalogue.campaign_of]
    earning = per_click + catalogue.per_impression > 0
    per_click += np.where(earning, _TIE_BREAK * nominal, nominal)
    bid: Floats = catalogue.priority * (catalogue.per_impression + (click_rates + 1e-12) * per_click)
    return bid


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
