"""Which page session an ad session belongs to."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import accumulate
from operator import attrgetter

from msgspec.structs import replace

from core.usage.sessions import AdSession, Session

_IN_TIME = attrgetter("began", "ended", "visit", "consented")


class _Timeline:
    """Sessions in the order of their starts. They may overlap."""

    def __init__(self, sessions: list[Session]) -> None:
        self._sessions = sessions
        self._reached = list(accumulate((session.ended for session in sessions), max))

    def closest(self, span: Session, gap_s: float) -> Session | None:
        """The session that overlaps the span most, or else the nearest within `gap_s`."""
        first = bisect_left(self._reached, span.began - gap_s)
        last = bisect_right(self._sessions, span.ended + gap_s, key=attrgetter("began"))
        return max(
            self._sessions[first:last],
            key=lambda session: min(session.ended, span.ended) - max(session.began, span.began),
            default=None,
        )


def with_pages_read(
    ad_sessions: Iterable[AdSession], page_sessions: Iterable[Session], gap_s: float
) -> list[AdSession]:
    """Give each ad session the pages of its visitor's page session at that time, or else leave it its own.

    The same visit is preferred. Ad sessions that fall in one page session become one.
    """
    read_by: dict[int, list[Session]] = defaultdict(list)
    for session in page_sessions:
        read_by[session.visitor].append(session)

    @cache
    def timelines(visitor: int) -> dict[int | None, _Timeline]:
        visits: dict[int | None, list[Session]] = defaultdict(list)
        for session in sorted(read_by[visitor], key=_IN_TIME):
            visits[session.visit].append(session)
            visits[None].append(session)
        return {visit: _Timeline(sessions) for visit, sessions in visits.items()}

    def partner(ads: AdSession) -> Session | None:
        match read_by[ads.visitor]:
            case [only] if only.began <= ads.ended + gap_s and only.ended >= ads.began - gap_s:
                return only  # as for most visitors
        for visit in (ads.visit, None):
            timeline = timelines(ads.visitor).get(visit)
            if timeline and (found := timeline.closest(ads, gap_s)):
                return found
        return None

    alone: list[AdSession] = []
    paired: dict[Session, AdSession] = {}
    for ads in ad_sessions:
        read = partner(ads)
        if read is None:
            alone.append(ads)
        else:
            paired[read] = paired[read].joined(ads) if read in paired else ads
    return alone + [replace(ads, pages=read.pages) for read, ads in paired.items()]
