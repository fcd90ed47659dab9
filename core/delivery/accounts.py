"""What each campaign has been billed, and how much more it may be."""

import math
from datetime import date
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from core.delivery.money import MILLION, millionths
from core.delivery.rules import Campaign
from core.delivery.schedule import day_at
from core.delivery.tallies import measures_of
from core.events import AdEvent, Kind

# What is assumed until there are figures: one order in 50 clicks, worth 50.
_PRIOR_CLICKS, _PRIOR_ORDER_VALUE = 50, 50 * MILLION


class Amounts(NamedTuple):
    """The three things that a campaign can run out of. Infinite where there is no limit."""

    money: float = 0
    impressions: float = 0
    clicks: float = 0


UNLIMITED = Amounts(math.inf, math.inf, math.inf)


class Limits(msgspec.Struct, frozen=True):
    timezone: str = "UTC"
    total: int | None = None
    daily: int | None = None
    impressions: int | None = None
    clicks: int | None = None

    @classmethod
    def of(cls, campaign: Campaign, default_timezone: str) -> "Limits":
        budget, goal = campaign.budget, campaign.goal
        total, daily = (None if sum is None else millionths(sum) for sum in (budget.total, budget.daily))
        return cls(campaign.target.timezone or default_timezone, total, daily, goal.impressions, goal.clicks)

    @property
    def finite(self) -> bool:
        return (self.total, self.daily, self.impressions, self.clicks) != (None, None, None, None)


def _left(limit: int | None, used: int) -> float:
    return math.inf if limit is None else max(0, limit - used)


class Account(msgspec.Struct):
    limits: Limits = Limits()
    spend: int = 0
    impressions: int = 0
    clicks: int = 0
    orders: int = 0  # verified ones
    order_value: int = 0
    day: date | None = None
    day_spend: int = 0
    shown_day: date | None = None  # of the last impression
    paid_day: date | None = None  # the last one charged to a time-priced campaign
    in_arrears: bool = False  # its budget could not pay for today

    @property
    def billed(self) -> Amounts:
        return Amounts(self.spend, self.impressions, self.clicks)

    def today(self, at: float) -> date:
        return day_at(at, ZoneInfo(self.limits.timezone))

    def spend_today(self, at: float) -> int:
        return self.day_spend if self.day and self.day >= self.today(at) else 0

    def remaining_in_flight(self) -> Amounts:
        limits = self.limits
        goals = _left(limits.impressions, self.impressions), _left(limits.clicks, self.clicks)
        return Amounts(_left(limits.total, self.spend), *goals)

    def remaining_today(self, at: float) -> float:
        return math.inf if self.limits.daily is None else _left(self.limits.daily, self.spend_today(at))

    def remaining(self, at: float) -> Amounts:
        money, impressions, clicks = self.remaining_in_flight()
        return Amounts(min(money, self.remaining_today(at)), impressions, clicks)

    def admits(self, event: AdEvent) -> bool:
        """An order is owed for a click that was delivered, so only the total budget limits it."""
        is_order = event.kind in (Kind.VERIFIED, Kind.CONFIRMED)
        left = self.remaining_in_flight() if is_order else self.remaining(event.at)
        goal = {Kind.IMPRESSION: left.impressions, Kind.CLICK: left.clicks}.get(event.kind, math.inf)
        return event.cost <= left.money and goal >= 1

    def post(self, event: AdEvent) -> None:
        """A refund gives back total budget. It never raises what a day may spend."""
        measures = measures_of(event)
        self.day_spend = self.spend_today(event.at) + max(event.cost, 0)
        self.day = max(self.day or date.min, self.today(event.at))
        self.spend += event.cost
        self.impressions += measures.get("impressions", 0)
        self.clicks += measures.get("clicks", 0)
        self.orders += measures.get("verified_conversions", 0)
        self.order_value += event.value
        if event.kind is Kind.IMPRESSION:
            self.shown_day = self.day
        if event.kind is Kind.TIME:
            self.paid_day = self.today(event.at)

    def orders_per_click(self) -> float:
        return (self.orders + 1) / (self.clicks + _PRIOR_CLICKS)

    def mean_order_value(self) -> float:
        return (self.order_value + _PRIOR_ORDER_VALUE) / (self.orders + 1)
