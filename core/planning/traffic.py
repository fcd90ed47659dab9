"""What recent traffic was like, in counts that name nobody."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from core.campaigns.dimensions import Facts, countable
from core.common.arrays import Floats, Ints
from core.content.pages import PageNote

MAX_SLOTS = 8  # of a page view; a forecast leaves later ones out

_SURGE = 1.5  # times the median of the same hour in other weeks

Layout = tuple[tuple[str, tuple[str, ...]], ...]  # each slot's placement and sizes


class ViewKind(NamedTuple):
    """What rules can ask of a page view, apart from its page and its key-values."""

    hour: int  # of the day, in UTC
    facts: Facts
    slots: Layout

    def tidied(self) -> "ViewKind":
        """Without whatever else a header held."""
        return self._replace(facts=countable(self.facts))


class ReadPage(NamedTuple):
    views: int
    url: str = ""  # empty if it is on none of the sites
    sites: tuple[str, ...] = ()
    topic: int | None = None
    terms: Ints = np.zeros(0, int)
    note: PageNote | None = None
    title: str = ""


@dataclass(frozen=True)
class Traffic:
    hourly: Mapping[float, float]  # page views, by the hour's start; hours missing between them had none
    pages: Sequence[ReadPage]
    kinds: Mapping[ViewKind, int]  # empty until the tag has run
    shown: float = 1.0  # the share of served ads that became impressions

    @property
    def days(self) -> float:
        return (max(self.hourly) - min(self.hourly) + 3600) / 86_400 if self.hourly else 0.0

    def week(self, zone: ZoneInfo) -> Floats:
        """Page views an hour, by weekday and hour. An hour never seen is like that hour of other days."""
        if not self.hourly:
            return np.zeros((7, 24))
        first = min(self.hourly)
        views = np.bincount([round((at - first) / 3600) for at in self.hourly], list(self.hourly.values()))
        moments = [datetime.fromtimestamp(first + 3600 * n + 1800, zone) for n in range(len(views))]
        days, hours = np.array([(moment.weekday(), moment.hour) for moment in moments]).T

        def usual(day: int, hour: int) -> float:
            same = views[(days == day) & (hours == hour)]
            if len(same) >= 3:
                middle = np.median(same)
                return float(np.minimum(same, _SURGE * middle + 3 * np.sqrt(middle + 1)).mean())
            return float(next(some for some in (same, views[hours == hour], views) if len(some)).mean())

        return np.array([[usual(day, hour) for hour in range(24)] for day in range(7)])
