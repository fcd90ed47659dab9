"""Even pacing. Agent R draws a line for each campaign, and M serves it only while it is not above its line.

The feedback is in the redrawing: each line spreads what is really left over the traffic still expected.
"""

import math
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from core.arrays import Floats
from core.delivery.accounts import Account, Amounts
from core.delivery.schedule import Schedule
from core.delivery.tallies import QUARTER_HOUR_S, quarter_of

HURRY = 1.02  # aim a little high, so that a quiet last hour can't leave a goal short
HEAD_START_S = 900  # how far above its line a campaign may be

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
        self._weights: Floats = np.ones(_HOURS_A_WEEK)
        first, last = min(hourly, default=0), max(hourly, default=0)
        if last - first < 23 * 3600 or not any(hourly.values()):
            return
        slots = [_hour_of_week(quarter_of(at), zone) for at in np.arange(first, last + 1, 3600)]
        hours = np.bincount(slots, minlength=_HOURS_A_WEEK).reshape(7, 24)
        seen = [_hour_of_week(quarter_of(at), zone) for at in hourly]
        traffic = np.bincount(seen, list(hourly.values()), _HOURS_A_WEEK).reshape(7, 24)
        by_hour = traffic.sum(axis=0) / np.maximum(hours.sum(axis=0), 1)
        # A weekday's level is shrunk toward the usual by one day's worth, so that one surge is no pattern.
        by_day = (traffic.sum(axis=1) + by_hour.sum()) / (hours @ by_hour + by_hour.sum())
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


class Line(msgspec.Struct, frozen=True):
    """How much a campaign should have been billed in all: `base` at `since`, and `rate` more each second."""

    since: float
    base: Amounts
    rate: Amounts  # infinite for what is not paced

    def reaches(self, used: Amounts) -> float:
        """When the line gets to `used`. The earlier, the further behind the campaign is."""
        waits = (
            (amount - base) / rate if rate else math.inf
            for amount, base, rate in zip(used, self.base, self.rate, strict=True)
            if rate < math.inf
        )
        return self.since + max(waits, default=0.0)


def draw_lines(
    campaigns: Mapping[str, tuple[Schedule, Account]],
    previous: Mapping[str, Line],
    curve: TrafficCurve,
    now: float,
) -> dict[str, Line]:
    """A line for each campaign that has yet to end. One that isn't running starts when it next does."""

    @lru_cache
    def shares(schedule: Schedule) -> tuple[float, float, float] | None:
        """When it runs, and the share that one second then has of the rest of the flight and of the day."""
        if (since := schedule.next_run(now)) is None:
            return None

        def of_time_until(end: float) -> float:
            return HURRY * curve.at(since) / max(curve.expected(schedule, since, end), curve.at(since))

        end = schedule.ends_at()
        return since, of_time_until(end) if end else math.inf, of_time_until(schedule.end_of_day(since))

    lines = {}
    for id, (schedule, account) in campaigns.items():
        if found := shares(schedule):
            since, of_flight, of_day = found
            money, *goals = (left * of_flight if left else 0.0 for left in account.remaining_in_flight())
            rate = Amounts(min(money, account.remaining_today(since) * of_day), *goals)
            lines[id] = Line(since, _base(account.billed, previous.get(id), now), rate)
    return lines


def _base(billed: Amounts, previous: Line | None, now: float) -> Amounts:
    """A campaign above its old line stays above the new one, or each redrawing would let it run on."""
    if previous is None:
        return billed
    elapsed = max(0.0, now - previous.since)
    earlier = zip(billed, previous.base, previous.rate, strict=True)
    return Amounts(
        *(min(sum, base + rate * elapsed) if 0 < rate < math.inf else sum for sum, base, rate in earlier)
    )
