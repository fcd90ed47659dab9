"""Times as logs write them. One without a zone is in UTC."""

import re
from datetime import UTC, datetime
from functools import lru_cache

import msgspec

from core.weblogs.hit import BadLine

HOUR = 3600
DAY = 86_400

_EARLIEST, _LATEST = 631_152_000, 4_102_444_800  # 1990 and 2100
_DISORDER_S = 2 * HOUR  # a longer step back is the next day
_STRAGGLER_S = 900  # how far a line may reach back over midnight; further, and it is late the same day

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?|60))?Z?", re.ASCII)
_DAY_FIRST = re.compile(r"(\d\d?)[/ -]([A-Za-z]{3})[/ -](\d{4})(?:[: ] *(.+))?", re.ASCII)
_YEAR_FIRST = re.compile(r"(\d{4})[/.-](\d\d?)[/.-](\d\d?)(?:[T\s]\s*(.+))?", re.ASCII)
_EPOCH = re.compile(r"(\d{9,10}?)((?:\d{3}){0,3})(\.\d+)?", re.ASCII)  # seconds, down to nanoseconds


def _iso(text: str) -> str:
    if match := _DAY_FIRST.fullmatch(text):
        day, name, year, clock = match.groups()
        month = str(_MONTHS.index(name.lower()) + 1)
    elif match := _YEAR_FIRST.fullmatch(text):
        year, month, day, clock = match.groups()
    else:
        raise ValueError(text)
    clock = (clock or "00:00").replace(" ", "").removesuffix("UTC").removesuffix("GMT")
    return f"{year}-{month:0>2}-{day:0>2}T{'0' if clock[1:2] == ':' else ''}{clock}"


def _instant(text: str) -> float:
    if epoch := _EPOCH.fullmatch(text):
        at = float(f"{epoch[1]}.{epoch[2]}{(epoch[3] or '')[1:]}")
    else:
        try:
            moment = datetime.fromisoformat(_iso(text))
        except ValueError:
            raise BadLine("the time is not like 2024-03-04 12:00:00 or 04/Mar/2024:12:00:00 +0000") from None
        at = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if not _EARLIEST <= at < _LATEST:
        raise BadLine("the time is before 1990 or after 2099")
    return at


_MINUTES = {f":{minute // 60:02}:{minute % 60:02}": minute * 60 for minute in range(1440)}
_SECONDS = {f":{second:02}": second for second in range(61)}


@lru_cache(maxsize=256)
def _midnight(day: str, zone: str) -> float:
    return _instant(f"{day} 00:00{zone}")


def read_time(text: str) -> float:
    """Seconds since the epoch, from the common log format's time, ISO 8601 or a Unix time."""
    if len(text) == 26 and (minute := text[11:17]) in _MINUTES and (second := text[17:20]) in _SECONDS:
        return _midnight(text[:11], text[20:]) + _MINUTES[minute] + _SECONDS[second]  # the usual case
    return _instant(text.strip("[] "))


def time_of_day(text: str) -> float | None:
    match = _CLOCK.fullmatch(text)
    return int(match[1]) * HOUR + int(match[2]) * 60 + float(match[3] or 0) if match else None


class Calendar(msgspec.Struct):
    """Counts the midnights in a log whose lines give only the time of day."""

    header_at: float | None = None  # from #Date; without one, days count from 0
    latest: float | None = None

    def place(self, clock: float) -> float:
        if self.latest is None:
            day, header_clock = divmod(self.header_at or 0, DAY)
            at = (day + (header_clock - clock > DAY / 2)) * DAY + clock
        else:
            at = self.latest // DAY * DAY + clock
            if at < self.latest - _DISORDER_S:
                at += DAY
            elif at - DAY > self.latest - _STRAGGLER_S:
                at -= DAY
        self.latest = at if self.latest is None else max(at, self.latest)
        return at
