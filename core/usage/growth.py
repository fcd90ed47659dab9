"""When a miner's input has grown enough to be mined again, and how much of it is enough."""

from collections.abc import Iterable, Iterator

import msgspec

from core.usage.sessions import AdSession, Session

REAL_SHARE = 0.1
QUIET_S = 2.0
DOUBLED_S = 20.0  # the least time between runs while a young input keeps doubling

LEAST_SESSIONS = 50_000
SESSIONS_A_PAGE = 20
LEAST_CLICKS, CLICKS_AN_AD = 5000, 5

REST_RATIO = 50  # to the CPU time of the runs
BURST_S = 20.0  # of CPU time, which a rested miner may spend without a pause


class Growth(msgspec.Struct, frozen=True):
    mined: int  # records that the last run read
    added: int  # records that are new or changed since

    @property
    def real(self) -> bool:
        return self.added > 0 and self.added >= REAL_SHARE * self.mined

    def due(self, quiet_s: float, waited_s: float, patience_s: float) -> bool:
        """`waited_s` counts from the last run. A flow that never goes quiet is mined after `patience_s`."""
        doubled = self.added >= self.mined and waited_s >= DOUBLED_S
        return self.real and (not self.mined or quiet_s >= QUIET_S or doubled or waited_s >= patience_s)


def rested_at(previous: float, now: float, cpu_s: float) -> float:
    """When a miner may next run by itself, after a run that took `cpu_s`. This bounds its share of a core."""
    return max(previous, now - REST_RATIO * BURST_S) + REST_RATIO * cpu_s


def enough_reading(newest: Iterable[Session]) -> Iterator[Session]:
    """The first sessions, until there are plenty for the pages that they name."""
    pages: set[int] = set()
    for count, session in enumerate(newest, 1):
        yield session
        pages.update(session.pages)
        if count >= LEAST_SESSIONS and count >= SESSIONS_A_PAGE * len(pages):
            return


def enough_clicking(newest: Iterable[AdSession]) -> Iterator[AdSession]:
    """The first sessions, until they hold plenty of clicks for the ads that they name."""
    ads: set[int] = set()
    clicks = 0
    for count, session in enumerate(newest, 1):
        yield session
        ads.update(session.shown)
        clicks += len(session.clicked)
        if count >= LEAST_SESSIONS and clicks >= max(LEAST_CLICKS, CLICKS_AN_AD * len(ads)):
            return
