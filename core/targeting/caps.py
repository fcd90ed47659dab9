"""Frequency caps: how often one visitor has had each campaign."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple
from zoneinfo import ZoneInfo

from core.campaigns.rules import Campaign, Caps
from core.campaigns.schedule import day_at, midnight

WEEK_S = 7 * 86_400

_LONGEST_DAY_S = 25 * 3600  # when the clocks go back
_MAX_TIMES = 1000  # for one campaign


class Seen(NamedTuple):
    """How often a reader has had a campaign, where the times are not known."""

    in_session: int = 0
    today: int = 0

    def less(self, count: int) -> "Seen":
        return Seen(max(0, self.in_session - count), max(0, self.today - count))


def longest_cap_s(campaigns: Iterable[Campaign]) -> float:
    """How far back a visitor's impressions can matter."""
    spans = (math.inf if c.caps.total else WEEK_S if c.caps.per_week else 0 for c in campaigns)
    return max(_LONGEST_DAY_S, *spans, 0)


def room_under_caps(
    caps: Caps, times: list[float], seen: Seen | None, session_began: float, now: float, zone: ZoneInfo
) -> dict[str, float]:
    """How many more impressions each cap allows. Those that are only `seen` count toward the longer caps
    for their own day, which is all that is known of them."""
    in_session, today = seen or Seen()
    periods = (
        ("caps.per_session", caps.per_session, in_session, session_began),
        ("caps.per_day", caps.per_day, today, midnight(day_at(now, zone), zone)),
        ("caps.per_week", caps.per_week, today, now - WEEK_S),
        ("caps.total", caps.total, today, -math.inf),
    )
    return {
        rule: cap - untimed - len(times) + bisect_left(times, since)
        for rule, cap, untimed, since in periods
        if cap
    }


class FrequencyCounts:
    """An ad counts from the moment it is chosen, and stops counting if it is never shown."""

    __slots__ = ("_promised", "_shown")

    def __init__(self, shown: dict[str, list[float]] | None = None) -> None:
        """It keeps `shown` up to date."""
        self._shown = {} if shown is None else shown
        self._promised: dict[int, tuple[str, float]] = {}

    def promise(self, serial: int, campaign: str, until: float) -> None:
        self._promised[serial] = campaign, until

    def show(self, serial: int, campaign: str, at: float) -> None:
        self._promised.pop(serial, None)
        self._shown[campaign] = [*self._shown.get(campaign, [])[-_MAX_TIMES:], at]

    def times(self, now: float) -> dict[str, list[float]]:
        """When each campaign was shown. An open promise counts as now."""
        if self._promised:
            self._promised = {serial: p for serial, p in self._promised.items() if p[1] > now}
        if not self._promised:
            return self._shown
        times = defaultdict(list, self._shown)
        for campaign, _ in self._promised.values():
            times[campaign] = [*times[campaign], now]
        return times
