"""What an import reports."""

from collections.abc import Sequence

import msgspec

from core.weblogs.events import EventReader
from core.weblogs.reader import Rejected

MAX_PROBLEMS = 20


class Problem(msgspec.Struct, frozen=True):
    line: int
    cause: str


class Totals(msgspec.Struct, frozen=True):
    """Of one file so far. All but `known` and `moved` count only lines that were not imported before."""

    records: int = 0
    page_views: int = 0
    ad_events: int = 0
    rejected: int = 0
    known: int = 0
    bots: int = 0  # would-be page views and ad events
    outside: int = 0  # would-be page views of other hosts and folders
    background: int = 0  # prefetches, script calls and feeds
    moved: int = 0  # known views that had been imported under another site
    names_site: bool = False  # whether some line, new or known, gave a site's host as its own
    format: str = ""
    problems: tuple[Problem, ...] = ()

    def plus(
        self,
        records: int,
        known: int,
        moved: int,
        traffic: EventReader,
        rejected: Sequence[Rejected],
        format: str,
        names_site: bool,
    ) -> "Totals":
        problems = (Problem(line, cause) for line, cause, _ in rejected[: MAX_PROBLEMS - len(self.problems)])
        return Totals(
            self.records + records,
            self.page_views + len(traffic.views),
            self.ad_events + len(traffic.ad_events),
            self.rejected + len(rejected),
            self.known + known,
            self.bots + traffic.bots,
            self.outside + len(traffic.outside),
            self.background + traffic.background + len(traffic.doubtful),
            self.moved + moved,
            names_site,
            format,
            (*self.problems, *problems),
        )
