"""Limits on events a minute."""

from collections import Counter
from collections.abc import Hashable


class RateLimit:
    """Counts within each clock minute and then forgets, so an address is held for a minute at most."""

    def __init__(self, per_minute: int) -> None:
        self._limit = per_minute
        self._minute = 0
        self._counts: Counter[Hashable] = Counter()

    def allows(self, source: Hashable, now: float) -> bool:
        if (minute := int(now // 60)) != self._minute:
            self._minute, self._counts = minute, Counter()
        self._counts[source] += 1
        return self._counts[source] <= self._limit

    def is_used_up(self, source: Hashable, now: float) -> bool:
        """Whether the next event would be refused. This counts nothing."""
        return int(now // 60) == self._minute and self._counts[source] >= self._limit
