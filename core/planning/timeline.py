"""The coming days, cut into intervals: the traffic of each, and which campaigns run in it.

Intervals in which the same campaigns run form a period, so a year has few of those.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from functools import cached_property, lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from core.campaigns.schedule import Schedule, day_at, midnight
from core.common.arrays import Floats, Ints

DAY_S = 86_400
PARTS_OF_DAY = 6  # each has readers of its own
EXACT_DAYS = 3  # in these, an interval ends wherever a campaign's hours begin or end

_WEEK_S = 7 * DAY_S
_MONDAY = 4 * DAY_S  # the first after the epoch


def _hours_of(schedule: Schedule) -> Schedule:
    return replace(schedule, start=None, end=None)


def _turning_minutes(schedule: Schedule) -> list[int]:
    return sorted({0, *(minute % 1440 for span in schedule.hours for minute in span)})


@lru_cache(maxsize=1024)
def _open_seconds(hours: Schedule) -> tuple[Floats, Floats]:
    """Times in a week on the wall clock, and for how long the campaign has run by each."""
    times = np.array(
        [day * DAY_S + 60 * minute for day in range(7) for minute in _turning_minutes(hours)], float
    )
    on_wall = replace(hours, zone=ZoneInfo("UTC"))
    is_open = [not on_wall.rule_against(_MONDAY + at) for at in times.tolist()]
    edges = np.append(times, _WEEK_S)
    return edges, np.append(0, (np.diff(edges) * is_open).cumsum())


def _open_s(hours: Schedule, wall_starts: Floats, lengths: Floats) -> Floats:
    edges, so_far = _open_seconds(hours)

    def until(wall: Floats) -> Floats:
        weeks, rest = np.divmod(wall - _MONDAY, _WEEK_S)
        seconds: Floats = weeks * so_far[-1] + np.interp(rest, edges, so_far)
        return seconds

    return until(wall_starts + lengths) - until(wall_starts)


def _on_wall(times: Floats, zone: ZoneInfo) -> Floats:
    """As seconds since the epoch on a zone's wall clock."""
    offsets = (datetime.fromtimestamp(at, zone).utcoffset() or timedelta() for at in times.tolist())
    return times + [offset.total_seconds() for offset in offsets]


def running_s(schedule: Schedule, start: float, end: float) -> float:
    """For how long a campaign's hours and days allow it to run between two times."""
    wall_start = _on_wall(np.array([start]), schedule.zone)
    return float(_open_s(_hours_of(schedule), wall_start, np.array([max(0.0, end - start)]))[0])


def flight_of(schedule: Schedule) -> tuple[float, float]:
    start = midnight(schedule.start, schedule.zone) if schedule.start else -math.inf
    return start, schedule.ends_at() or math.inf


def expected_views(week: Floats, zone: ZoneInfo, edges: Floats) -> Floats:
    """In each interval. None of them may cross an hour."""
    hours = (_on_wall((edges[:-1] + edges[1:]) / 2, zone) - _MONDAY) % _WEEK_S // 3600
    views: Floats = week.ravel()[hours.astype(int)] * np.diff(edges) / 3600
    return views


def hours_between(start: float, end: float) -> Floats:
    return np.unique([start, *range(math.ceil(start / 3600) * 3600, math.ceil(end), 3600), end])


@dataclass(frozen=True)
class Timeline:
    edges: Floats
    views: Floats  # by interval
    days: Ints  # of each interval, counted from today in the site's zone
    periods: Ints  # of each interval
    running: Floats  # by period and campaign: the share of it in which the campaign runs
    bought: Floats  # the same, by period and space that is bought for some dates

    @classmethod
    def of(
        cls,
        campaigns: Sequence[Schedule],
        week: Floats,
        zone: ZoneInfo,
        now: float,
        until: float,
        spaces: Iterable[Schedule] = (),
    ) -> "Timeline":
        schedules = [*campaigns, *spaces]
        hours = list(dict.fromkeys(map(_hours_of, schedules)))
        flights = np.array([flight_of(schedule) for schedule in schedules]).reshape(-1, 2)
        today = day_at(now, zone)
        midnights = [midnight(today + timedelta(n), zone) for n in range(1, int((until - now) / DAY_S) + 2)]
        turns = [
            datetime.combine(
                day_at(now, each.zone) + timedelta(n), time(*divmod(minute, 60)), each.zone
            ).timestamp()
            for each in hours
            for n in range(EXACT_DAYS)
            for minute in _turning_minutes(each)
        ]
        edges = np.unique(np.concatenate([hours_between(now, until), flights.ravel(), midnights, turns]))
        edges = edges[(now <= edges) & (edges <= until)]
        starts, lengths = edges[:-1], np.diff(edges)
        walls = {each: _on_wall(starts, each) for each in {schedule.zone for schedule in hours}}
        shares = [(_open_s(each, walls[each.zone], lengths) / lengths).round(3) for each in hours]
        keys = np.column_stack([np.unique(flights).searchsorted(starts, "right"), *shares])
        _, firsts, periods = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        columns = {each: 1 + column for column, each in enumerate(hours)}
        running = keys[firsts][:, [columns[_hours_of(schedule)] for schedule in schedules]]
        running *= (flights[:, 0] <= starts[firsts, None]) & (starts[firsts, None] < flights[:, 1])
        days = np.searchsorted(midnights, starts, "right")
        running, bought = np.hsplit(running, [len(campaigns)])
        return cls(edges, expected_views(week, zone, edges), days, periods.ravel(), running, bought)

    def views_by(self, groups: Ints, count: int) -> Floats:
        """By group and period, given the group of each interval."""
        periods = len(self.running)
        sums = np.bincount(groups * periods + self.periods, self.views, count * periods)
        return sums.reshape(count, periods).astype(float)

    @cached_property
    def by_part_of_day(self) -> Floats:
        return self.views_by(part_of_day(self.edges[:-1] // 3600), PARTS_OF_DAY)

    @cached_property
    def by_day(self) -> Floats:
        return self.views_by(self.days, int(self.days[-1]) + 1)

    def per_view(self, impressions: Floats) -> Floats:
        """From impressions by period and campaign."""
        views: Floats = self.by_day.sum(axis=0).clip(1e-12)
        return impressions / views[:, None]


def part_of_day(hours: Floats) -> Ints:
    """Of hours in UTC."""
    return (hours % 24 * PARTS_OF_DAY // 24).astype(np.intp)
