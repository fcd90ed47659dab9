"""When a campaign runs: its dates and dayparts, on the wall clock of its time zone."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from itertools import chain
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_MINUTES_A_DAY = 24 * 60
_HOURS = re.compile(r"\s*(\d\d?)(?::([0-5]\d))?\s*[-–]\s*(\d\d?)(?::([0-5]\d))?\s*")


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone. Write it like Europe/Vienna or UTC.") from None


def parse_hours(text: str) -> tuple[int, int]:
    """Minutes after midnight, end excluded. An end before the start runs past midnight."""
    if match := _HOURS.fullmatch(text):
        start, end = (int(match[i]) * 60 + int(match[i + 1] or 0) for i in (1, 3))
        if start != end and start < _MINUTES_A_DAY and end <= _MINUTES_A_DAY:
            return start, end
    raise ValueError(f'{text!r} is not a range of hours. Write it like "12:00-24:00" or "22:00-06:00".')


def parse_weekday(text: str) -> int:
    for number, name in enumerate(WEEKDAYS):
        if len(text) >= 3 and name.startswith(text.lower()):
            return number
    raise ValueError(f"{text!r} is not a day. Write a list like [mon, tue].")


@lru_cache(maxsize=256)
def midnight(day: date, zone: ZoneInfo) -> float:
    return datetime.combine(day, time(), zone).timestamp()


def day_at(at: float, zone: ZoneInfo) -> date:
    return _day_of_minute(at // 60, zone)


@lru_cache(maxsize=256)
def _day_of_minute(minute: float, zone: ZoneInfo) -> date:
    return datetime.fromtimestamp(minute * 60, zone).date()


@dataclass(frozen=True)
class Schedule:
    zone: ZoneInfo
    start: date | None = None
    end: date | None = None  # inclusive
    hours: tuple[tuple[int, int], ...] = ()
    weekdays: frozenset[int] = frozenset()

    def rule_against(self, at: float) -> str | None:
        """The key of the rule that keeps the campaign from running at this time, if any."""
        now = datetime.fromtimestamp(at, self.zone)
        if self.start and now.date() < self.start:
            return "start"
        if self.end and now.date() > self.end:
            return "end"
        if self.weekdays and now.weekday() not in self.weekdays:
            return "target.days"
        minute = now.hour * 60 + now.minute
        inside = (a <= minute < b if a < b else not b <= minute < a for a, b in self.hours)
        return "target.hours" if self.hours and not any(inside) else None

    def next_run(self, at: float) -> float | None:
        """The first time from `at` on when the campaign runs, or None if it never will."""
        first = max(day_at(at, self.zone), self.start or date.min)
        openings = sorted({time(), *(time(*divmod(start, 60)) for start, _ in self.hours)})
        later = (
            datetime.combine(first + timedelta(days), opening, self.zone).timestamp()
            for days in range(8)
            for opening in openings
        )
        return next((t for t in chain([at], later) if t >= at and not self.rule_against(t)), None)

    def runs_on(self, day: date) -> bool:
        """Whether it runs at any time of a date. Its only hours may be those that summer time skips."""
        began, ended = midnight(day, self.zone), midnight(day + timedelta(days=1), self.zone)
        openings = (datetime.combine(day, time(*divmod(start, 60)), self.zone) for start, _ in self.hours)
        times = chain(map(datetime.timestamp, openings), range(int(began), int(ended), 1800))
        return any(began <= at < ended and not self.rule_against(at) for at in times)

    def end_of_day(self, at: float) -> float:
        return midnight(day_at(at, self.zone) + timedelta(days=1), self.zone)

    def ends_at(self) -> float | None:
        return midnight(self.end + timedelta(days=1), self.zone) if self.end else None
