"""What showing each ad is worth, in millionths, as a line in its click rate.

An open-ended campaign is worth what it earns. A booking's price is fixed, so it is no reason to choose a
slot: a booking is worth what its advertiser gets out of the impression. Where the site's owner has
a share of the revenue, both are worth that much less.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from core.campaigns.catalogue import Catalogue
from core.common.arrays import Floats, Ints
from core.common.money import MILLION

LEAST_MERIT = 1e-9

_TIE_BREAK = 0.5  # millionths a click: it puts the better of two ads first, and never outweighs a price
_LEAST_CLICK_VALUE = 1000  # at `click_value: 0`, clicks still decide between views that cost the same
_SEEN_LIKE_CLICKS = 4  # viewability varies less than click rates do, so it is made to count for more


class Linear(NamedTuple):
    """By ad."""

    fixed: Floats
    per_click: Floats

    def at(self, click_rates: Floats, ads: Ints | slice) -> Floats:
        amounts: Floats = click_rates * self.per_click[ads]
        amounts += self.fixed[ads]
        return amounts


class Values(NamedTuple):
    revenue: Linear
    merit: Linear  # for the advertiser, in clicks, by what the campaign is set to optimise
    worth: Linear


def click_value(catalogue: Catalogue) -> float:
    return max(catalogue.rules.targeting.click_value * MILLION, _LEAST_CLICK_VALUE)


def values_of(
    catalogue: Catalogue,
    revenue_per_click: Floats,
    nominal_click_price: float,
    typical_rate: float,
    viewability: float = 1.0,
    order_rates: Mapping[str, Mapping[int, float]] | None = None,
    topic: int | None = None,
    owners_share: float = 0.0,
) -> Values:
    """For one slot, given its viewability and its page's topic. See `DeliveryPlan` for the rates."""
    of = catalogue.campaign_of
    revenue = Linear(catalogue.per_impression, revenue_per_click[of])
    by_aim = {"viewability": _SEEN_LIKE_CLICKS * viewability * typical_rate, "none": typical_rate}
    fixed, per_click = np.zeros(len(catalogue.campaigns)), np.ones(len(catalogue.campaigns))
    for place, aim in catalogue.aims.items():
        fixed[place] = by_aim.get(aim, 0.0)
        by_topic = (order_rates or {}).get(catalogue.campaigns[place].id, {})
        per_click[place] = 0.0 if aim in by_aim else 1.0 if topic is None else by_topic.get(topic, 1.0)
    merit = Linear(fixed[of], per_click[of])

    is_free = revenue.fixed + revenue.per_click == 0
    bid = revenue.per_click + np.where(is_free, nominal_click_price * MILLION, _TIE_BREAK)
    booked, value = catalogue.booked[of], click_value(catalogue)
    worth = Linear(
        np.where(booked, value * merit.fixed, catalogue.priority * revenue.fixed),
        np.where(booked, value * merit.per_click, catalogue.priority * bid),
    )
    if owners_share:
        paid = (np.where(booked, earned, own) for earned, own in zip(revenue, worth, strict=True))
        worth = Linear(*(own - owners_share * part for own, part in zip(worth, paid, strict=True)))
    return Values(revenue, merit, worth)
