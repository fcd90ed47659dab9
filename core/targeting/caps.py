"""Frequency caps: how often one visitor has had each campaign."""

from collections import defaultdict
from typing import NamedTuple

REMEMBERED_S = 25 * 3600  # the longest day, when the clocks go back
_MAX_TIMES = 1000  # for one campaign


class Seen(NamedTuple):
    """How often a reader has had a campaign, where the times are not known."""

    in_session: int = 0
    today: int = 0

    def less(self, count: int) -> "Seen":
        return Seen(max(0, self.in_session - count), max(0, self.today - count))


def is_reached(cap: int | None, untimed: int, times: list[float], since: float) -> bool:
    if cap is None:
        return False
    left = cap - untimed
    return left <= 0 or (len(times) >= left and times[-left] >= since)


class FrequencyCounts:
    """An ad counts from the moment it is chosen, and stops counting if it is never shown."""

    __slots__ = ("_promised", "_shown")

    def __init__(self, shown: dict[str, list[float]] | None = None) -> None:
        self._shown = shown or {}
        self._promised: dict[int, tuple[str, float]] = {}

    def promise(self, serial: int, campaign: str, until: float) -> None:
        self._promised[serial] = campaign, until

    def show(self, serial: int, campaign: str, at: float) -> None:
        self._promised.pop(serial, None)
        earlier = self._shown.get(campaign, [])[-_MAX_TIMES:]
        self._shown[campaign] = [*(time for time in earlier if at - time < REMEMBERED_S), at]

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
