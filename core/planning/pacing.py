"""Even pacing. Agent R draws a line for each campaign, and M serves it only while it is not above its line.

Each day gets its share of what is really left. The feedback is in the redrawing: every quarter of an hour,
what is left of that quota is spread over the traffic that the day is still expected to bring.
"""

import math
from collections.abc import Mapping
from datetime import datetime
from functools import cache, lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from core.billing.accounts import Account, Amounts
from core.billing.pacing_plan import PacingPlan
from core.campaigns.schedule import Schedule
from core.common.arrays import Floats
from core.reporting.tallies import QUARTER_HOUR_S, quarter_of

HURRY = 1.02  # aim a little high, so that a quiet last hour can't leave a goal short
HURRY_UNGUIDED = 1.4  # with no curve to go by, the evening may be much quieter than the day

_HOURS_A_WEEK = 168
_WEEK_S = _HOURS_A_WEEK * 3600
_PLANNED_WEEKS = 8  # further off, one week is like the next


@lru_cache(maxsize=32_768)
def _hour_of_week(quarter: int, zone: ZoneInfo) -> int:
    moment = datetime.fromtimestamp(quarter * QUARTER_HOUR_S, zone)
    return moment.weekday() * 24 + moment.hour


class TrafficCurve:
    """The site's relative traffic in each hour of the week. Flat until a whole day has been seen."""

    def __init__(self, hourly: Mapping[float, int], zone: ZoneInfo) -> None:
        """`hourly` has the traffic of past hours, by their start. Those missing between them had none."""
        self._zone = zone
        self.hurry = HURRY_UNGUIDED
        self._weights: Floats = np.ones(_HOURS_A_WEEK)
        first, last = min(hourly, default=0), max(hourly, default=0)
        if last - first < 23 * 3600 or not any(hourly.values()):
            return
        self.hurry = HURRY
        counts = {quarter_of(at): count for at, count in hourly.items()}
        quarters = range(quarter_of(first), quarter_of(last) + 1, 4)
        traffic = np.array([counts.get(quarter, 0) for quarter in quarters], float)
        weekday, hour = np.divmod([_hour_of_week(quarter, zone) for quarter in quarters], 24)
        # One surge is no pattern: hours are cut to twice their median, and a weekday's level is a median,
        # shrunk toward the usual by one day's worth.
        same_hour = [traffic[hour == h] if h in hour else traffic for h in range(24)]
        by_hour = np.array([np.minimum(some, 2 * np.median(some) + 3).mean() for some in same_hour])
        levels = [(traffic[weekday == d] + 1) / (by_hour[hour[weekday == d]] + 1) for d in range(7)]
        by_day = [
            (len(some) * np.median(some) + 24) / (len(some) + 24) if len(some) else 1 for some in levels
        ]
        self._weights = np.outer(by_day, by_hour / by_hour.mean() + 0.01).ravel()

    def at(self, at: float) -> float:
        return float(self._weights[_hour_of_week(quarter_of(at), self._zone)])

    def expected(self, schedule: Schedule, start: float, end: float) -> float:
        """Relative traffic, times seconds, while the schedule runs between two times."""
        horizon = min(end, start + _PLANNED_WEEKS * _WEEK_S)
        quarters = range(quarter_of(start) + 1, math.ceil(horizon / QUARTER_HOUR_S))
        edges = np.array([start, *(quarter * QUARTER_HOUR_S for quarter in quarters), horizon])
        parted = schedule.hours or schedule.weekdays
        weights = [0 if parted and schedule.rule_against(at) else self.at(at) for at in edges[:-1].tolist()]
        return float(np.diff(edges) @ weights) * (end - start) / (horizon - start)


def draw_plans(
    campaigns: Mapping[str, tuple[Schedule, Account]],
    previous: Mapping[str, PacingPlan],
    curve: TrafficCurve,
    now: float,
) -> dict[str, PacingPlan]:
    """A line for each campaign that has yet to end. One that isn't running starts when it next does."""

    outlook = cache(lambda schedule: _outlook(schedule, curve, now))
    return {
        id: _plan(account, ahead, previous.get(id), now)
        for id, (schedule, account) in campaigns.items()
        if (ahead := outlook(schedule))
    }


class _Outlook(NamedTuple):
    since: float
    end_of_day: float
    end: float | None
    day_of_flight: float  # the rest of the day's share of the rest of the flight's traffic
    second_of_day: float  # the share of what is left of the day's quota to deliver in one second


def _outlook(schedule: Schedule, curve: TrafficCurve, now: float) -> _Outlook | None:
    if (since := schedule.next_run(now)) is None:
        return None
    end_of_day, end, second = schedule.end_of_day(since), schedule.ends_at(), curve.at(since)
    day = max(curve.expected(schedule, since, end_of_day), second)
    flight = max(curve.expected(schedule, since, end), day) if end else 0
    return _Outlook(since, end_of_day, end, day / flight if flight else math.inf, curve.hurry * second / day)


def _plan(account: Account, ahead: _Outlook, previous: PacingPlan | None, now: float) -> PacingPlan:
    base, terms = _base(account.billed, previous, now), (ahead.end_of_day, ahead.end, account.limits)
    if previous and previous.terms == terms:
        opening, quota = previous.opening, previous.quota
    else:
        opening = base
        planned = zip(base, account.billed, account.remaining_in_flight(), strict=True)
        quota = Amounts(
            *(b + (left + sum - b) * ahead.day_of_flight if left else sum for b, sum, left in planned)
        )
    money, *goals = (max(0.0, target - start) for target, start in zip(quota, base, strict=True))
    today = min(money, account.remaining_today(ahead.since)), *goals
    return PacingPlan(
        ahead.since, base, Amounts(*(ahead.second_of_day * left for left in today)), opening, quota, terms
    )


def _base(billed: Amounts, previous: PacingPlan | None, now: float) -> Amounts:
    """A campaign above its old line stays above the new one, or each redrawing would let it run on."""
    if previous is None:
        return billed
    elapsed = max(0.0, now - previous.since)
    earlier = zip(billed, previous.base, previous.rate, strict=True)
    return Amounts(
        *(min(sum, base + rate * elapsed) if 0 < rate < math.inf else sum for sum, base, rate in earlier)
    )
