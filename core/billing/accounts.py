"""What each campaign has been billed, and how much more it may be."""

import math
from datetime import date
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec
from msgspec.structs import replace

from core.billing import flat_fees
from core.campaigns.limits import Limits
from core.campaigns.schedule import day_at
from core.campaigns.terms import BillingTerms
from core.common.events import AdEvent, Kind
from core.common.money import MILLION
from core.reporting.tallies import measures_of

# What is assumed until there are figures: one order in 50 clicks, worth 50.
_PRIOR_CLICKS, _PRIOR_ORDER_VALUE = 50, 50 * MILLION
_DAYS_KEPT = 8


class Amounts(NamedTuple):
    """The three things that a campaign can run out of. Infinite where there is no limit."""

    money: float = 0
    impressions: float = 0
    clicks: float = 0


UNLIMITED = Amounts(math.inf, math.inf, math.inf)


def _left(limit: int | None, used: int) -> float:
    return math.inf if limit is None else max(0, limit - used)


class Day(msgspec.Struct, frozen=True, omit_defaults=True):
    spend: int = 0
    paid: bool = False  # by a time-priced campaign
    shown: tuple[float, int] | None = None  # the time and terms id of an impression not yet charged for


class Stay(msgspec.Struct, frozen=True):
    """The date that the clock last showed to a time-priced campaign, and what was charged meanwhile."""

    day: date
    came_from: date | None
    charge: AdEvent | None = None

    def was_astray(self, today: date) -> bool:
        """Whether the clock has come back from it. A charge for tomorrow stands, and pays for tomorrow."""
        if self.came_from is None or today < self.came_from:
            return False
        return self.day < self.came_from or (self.day - today).days > 1


class Account(msgspec.Struct):
    limits: Limits = Limits()
    spend: int = 0
    impressions: int = 0
    clicks: int = 0
    orders: int = 0  # verified ones
    order_value: int = 0
    # The days last used, and not the latest dates, so that a wrong clock neither hides today nor resets it.
    days: dict[date, Day] = {}
    stay: Stay | None = None

    @property
    def billed(self) -> Amounts:
        return Amounts(self.spend, self.impressions, self.clicks)

    def today(self, at: float) -> date:
        return day_at(at, ZoneInfo(self.limits.timezone))

    def spend_today(self, at: float) -> int:
        return day.spend if (day := self.days.get(self.today(at))) else 0

    def uncharged(self) -> dict[date, tuple[float, int]]:
        """The time and terms id of the last impression on each day that has not been charged for as a day."""
        return {on: day.shown for on, day in self.days.items() if day.shown and not day.paid}

    def note(self, on: date, **facts: Any) -> None:
        days = self.days.copy()  # copies of the account share it
        days[on] = replace(days.pop(on, Day()), **facts)
        if len(days) > _DAYS_KEPT:
            del days[next(iter(days))]
        self.days = days

    def remaining_in_flight(self) -> Amounts:
        limits = self.limits
        goals = _left(limits.impressions, self.impressions), _left(limits.clicks, self.clicks)
        return Amounts(_left(limits.total, self.spend), *goals)

    def remaining_today(self, at: float) -> float:
        return math.inf if self.limits.daily is None else _left(self.limits.daily, self.spend_today(at))

    def remaining(self, at: float) -> Amounts:
        money, impressions, clicks = self.remaining_in_flight()
        return Amounts(min(money, self.remaining_today(at)), impressions, clicks)

    def priced(self, event: AdEvent, terms: BillingTerms) -> AdEvent:
        """An impression that a flat fee buys gets its exact share of the fee as it now stands."""
        fee, goal = self.limits.fee, self.limits.impressions
        if not (terms.goal and event.kind is Kind.IMPRESSION and fee is not None):
            return event
        share = flat_fees.for_impression(fee, goal, self.spend, self.impressions) if goal else 0
        affordable = max(event.cost, self.remaining(event.at).money)  # it was served for `event.cost`
        return replace(event, cost=int(min(share, affordable)))

    def admits(self, event: AdEvent) -> bool:
        """An order is owed for a click that was delivered, so only the total budget limits it."""
        is_order = event.kind in (Kind.VERIFIED, Kind.CONFIRMED)
        left = self.remaining_in_flight() if is_order else self.remaining(event.at)
        goal = {Kind.IMPRESSION: left.impressions, Kind.CLICK: left.clicks}.get(event.kind, math.inf)
        return event.cost <= left.money and goal >= 1

    def post(self, event: AdEvent) -> None:
        """A refund gives back total budget. It never raises what a day may spend."""
        measures = measures_of(event)
        self.spend += event.cost
        self.impressions += measures.get("impressions", 0)
        self.clicks += measures.get("clicks", 0)
        self.orders += measures.get("verified_conversions", 0)
        self.order_value += event.value
        today, spend = self.today(event.at), self.spend_today(event.at)
        if event.kind is Kind.TIME:  # one that is negative takes back the day's charge
            self.note(today, spend=max(0, spend + event.cost), paid=event.cost >= 0)
        elif event.cost > 0:
            self.note(today, spend=spend + event.cost)
        elif event.kind is Kind.IMPRESSION and event.terms_id is not None:
            self.note(today, shown=(event.at, event.terms_id))

    def orders_per_click(self) -> float:
        return (self.orders + 1) / (self.clicks + _PRIOR_CLICKS)

    def mean_order_value(self) -> float:
        return (self.order_value + _PRIOR_ORDER_VALUE) / (self.orders + 1)
