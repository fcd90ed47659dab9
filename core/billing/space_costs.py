"""What bought space costs, day by day. A day has the last terms that covered it before it ended, so a later
change leaves it alone. Money is in millionths."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from core.campaigns.placements import Cost
from core.common.money import millionths


class Terms(NamedTuple):
    """A placement's cost, from the day on which it was saved. With none, the space is no longer bought."""

    since: date
    cost: Cost | None
    currency: str


class BoughtDay(NamedTuple):
    day: date
    cost: Cost
    currency: str
    fee: int  # its part of a flat fee

    def owed(self, impressions: int, revenue: int, currency: str) -> int:
        """In one currency, for the day's impressions and its revenue in that currency."""
        if self.cost.model == "share":
            return round(revenue * self.cost.price)
        if currency != self.currency:
            return 0
        return self.fee if self.cost.model == "flat" else millionths(self.cost.price) * impressions // 1000


def _terms_by_day(history: Sequence[Terms], today: date) -> dict[date, Terms]:
    """Terms with an earlier `start` reach back over days that had none, as when a deal is entered late."""
    days: dict[date, Terms] = {}
    untils = [*(each.since for each in history[1:]), today]
    for terms, until in zip(history, untils, strict=False):
        if cost := terms.cost:
            first, last = cost.start or terms.since, min(until, today, cost.end or today)
            for day in (first + timedelta(n) for n in range((last - first).days + 1)):
                if day >= terms.since or day not in days:
                    days[day] = terms
    return days


def bought_days(history: Sequence[Terms], today: date) -> Iterator[BoughtDay]:
    """Up to today. `history` is one placement's, the oldest first.

    What is left of a flat fee is spread over the days that are left, so the days add up to the fee even if it
    or its end changes on the way. With no end, it is all due at once. Another `start` makes another fee.
    """
    paid: dict[tuple[date | None, str], int] = {}
    days = _terms_by_day(history, today)
    for day, (_, cost, currency) in sorted(days.items()):
        assert cost
        fee, deal = 0, (cost.start, currency)
        if cost.model == "flat":
            fee = (millionths(cost.price) - paid.get(deal, 0)) // (((cost.end or day) - day).days + 1)
            paid[deal] = paid.get(deal, 0) + fee
        if cost.model != "flat" or day + timedelta(1) not in days:  # a fee with no `start` ends at a break
            paid.pop((None, currency), None)
        yield BoughtDay(day, cost, currency, fee)
