"""A book of priced bookings for a simulated site, and its page views on a clock with days and nights."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
from msgspec.structs import replace

from core.campaigns.rules import Ad, Campaign, Goal, Pricing
from core.campaigns.terms import PriceModel
from core.common.arrays import Floats
from core.simulation.world import View

FIRST_DAY = date(2027, 1, 4)
START = datetime(2027, 1, 4, tzinfo=UTC).timestamp()
CHEAPEST, DEAREST = 4, 12  # prices for a thousand

_BY_HOUR = 1.125 - np.cos(np.arange(24) / 24 * 2 * np.pi)  # noon has 17 times the views of midnight


def priced(number: int, cpm: float) -> Campaign:
    """An open-ended campaign for one of the world's ads."""
    ad = Ad(id=str(number), title=str(number), url="https://shop.example")
    return Campaign(
        id=ad.id, advertiser=ad.id, pricing=Pricing(PriceModel.CPM, round(Decimal(cpm), 2)), ads=(ad,)
    )


def bookings(count: int, impressions: float, days: int, rng: np.random.Generator) -> list[Campaign]:
    """Of unequal size and price, with so many impressions between them."""
    sizes, last = rng.lognormal(0, 0.5, count), FIRST_DAY + timedelta(days - 1)
    goals = (impressions * sizes / sizes.sum()).round().clip(1).astype(int).tolist()
    return [
        replace(priced(number, rng.uniform(CHEAPEST, DEAREST)), goal=Goal(goal), start=FIRST_DAY, end=last)
        for number, goal in enumerate(goals)
    ]


def usual_hours(daily: float, days: int) -> Floats:
    """Page views in each hour."""
    return np.tile(daily * _BY_HOUR / _BY_HOUR.sum(), days)


def on_the_clock(views: Sequence[View], hourly: Floats, start: float, rng: np.random.Generator) -> list[View]:
    """As many of the views as come in these hours, in their order."""
    hours = np.arange(len(hourly)).repeat(rng.poisson(hourly))
    times = np.sort(start + 3600 * (hours + rng.random(len(hours))))
    in_order = sorted(views, key=lambda view: view.at)
    return [view._replace(at=at) for view, at in zip(in_order, times.tolist(), strict=False)]
