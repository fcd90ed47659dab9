"""Keeping what is known of a site while much of it gives wrong answers.

An answer that would wipe a page is held back until a sample of the site's pages has been tried. If the sample
is sound, the answer is stored. If not, the site has an outage: its pages stay, and the sample is tried again.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from agents.crawler.page_store import ROWS_A_COMMIT
from core.common.urls import Site
from core.crawl.losses import REDESIGN_S, SAME_PAGE, SAMPLE, Loss, Outage, is_loss, judge, shows
from core.crawl.outcome import FetchResult
from core.crawl.page import CrawlEntry, State, retry_delay
from storage.content import frontier, pages
from storage.db.database import Database
from storage.db.schema import chunked

MAX_HELD_BACK = 200  # answers, before the sample is tried even though other pages are due
MAX_HELD_BACK_S = 60
LOOK_AGAIN_S = 300  # at the longest, during an outage


@dataclass
class _Check:
    began: float
    awaited: dict[int, CrawlEntry]
    answers: dict[int, list[FetchResult]]  # those that are being judged
    losses: list[Loss] = field(default_factory=list)
    sound: list[CrawlEntry] = field(default_factory=list)
    failed: int = 0


class Watch:
    """Over one site."""

    def __init__(self, database: Database, site: Site, forget_robots: Callable[[], None]) -> None:
        self._database, self._site, self._forget_robots = database, site, forget_robots
        self._held_back: dict[int, list[FetchResult]] = {}
        self._check: _Check | None = None
        self._check_at: float | None = None  # by the monotonic clock
        self._checks = 0  # in this outage
        self._asked = False
        self._placeholder: bytes | None = None
        with database.read() as connection:
            self._since = frontier.outage_since(connection, site.name)
        self._keeping = self._since is not None  # false again once the outage has lasted
        if self._keeping:
            self._check_at = time.monotonic()

    @property
    def unsettled(self) -> bool:
        return bool(self._held_back or self._check or self._asked)

    def look_again(self) -> None:
        """If there is an outage, check it once nothing else is due. Answers so far may be out of date."""
        self._check, self._held_back, self._asked = None, {}, self._since is not None

    def screen(self, visit: Sequence[FetchResult], page: CrawlEntry | None) -> Sequence[FetchResult]:
        """What to store of a visit to `page`, whose outcome is the last."""
        outcome, check = visit[-1], self._check
        lost = page is not None and is_loss(page, outcome)
        if not outcome.passing:
            for answers in (self._held_back, check.answers if check else {}):
                answers.pop(outcome.page.id, None)
        in_flight = check is not None and 0 < check.began - outcome.at < MAX_HELD_BACK_S
        if check and page and not in_flight and check.awaited.pop(page.id, None):
            if lost:
                check.losses.append(Loss(page, outcome))
                check.answers[page.id] = list(visit)
            elif outcome.passing:
                check.failed += 1
            else:
                check.sound.append(page)
        elif lost and not self._keeping:
            self._held_back[outcome.page.id] = list(visit)
            if self._check_at is None:
                self._check_at = time.monotonic() + MAX_HELD_BACK_S
        if lost:
            return [_put_off(outcome, time.time() + LOOK_AGAIN_S)]
        if self._is_casualty(outcome, page):
            return [replace(_put_off(outcome, 0), state=State.FAILED, links={})]
        return visit

    def _is_casualty(self, outcome: FetchResult, page: CrawlEntry | None) -> bool:
        """Whether a page that is new got the outage's answer, and so is worth another try soon."""
        if not self._keeping or page is None or page.state not in (State.WAITING, State.FAILED):
            return False
        if self._placeholder:
            return shows(outcome, self._placeholder)
        return outcome.state in (State.GONE, State.BLOCKED)

    def review(self, idle: bool) -> list[FetchResult]:
        """Begin or end a check if it is time, and return the answers that have turned out to be true."""
        overdue = self._check_at is not None and time.monotonic() >= self._check_at
        if not self._check and (
            overdue or len(self._held_back) >= MAX_HELD_BACK or (idle and self.unsettled)
        ):
            self._begin()
            self._asked &= not idle
        if not (check := self._check):
            return []
        with self._database.read() as connection:
            check.awaited = frontier.still_held(connection, check.awaited)
        if not check.awaited:
            self._check = None
            return self._conclude(check)
        if later := [page.id for page in check.awaited.values() if page.due_at != frontier.AT_ONCE]:
            self._make_due(later)
        return []

    def _begin(self) -> None:
        if self._since is not None:
            self._forget_robots()
        with self._database.read() as connection:
            sample = frontier.sample(connection, self._site.name, SAMPLE)
        self._check = _Check(time.time(), {page.id: page for page in sample}, self._held_back)
        self._held_back, self._check_at = {}, None

    def _conclude(self, check: _Check) -> list[FetchResult]:
        now, name, was_keeping = time.time(), self._site.name, self._keeping
        since = min(self._since or now, now)
        with self._database.read() as connection:
            first_pass_end = frontier.first_pass_ends(connection).get(name) or now
            new_since = max(first_pass_end, since - REDESIGN_S)
            count_around = partial(frontier.count_around, connection, name)
            outage = judge(check.losses, check.sound, check.failed, new_since, count_around)
        if was_keeping and not outage and check.failed > len(check.sound) + len(check.losses):
            self._schedule()  # a site that gives no answers has not recovered
            return []
        self._keeping = outage is not None and now - since < outage.patience_s
        self._placeholder = outage.placeholder if outage else None
        if outage or self._since is not None:
            self._since = since if outage else None
            warning = _warning(name, outage) if outage and self._keeping else ""
            with self._database.write() as connection:
                frontier.set_outage(connection, name, self._since, warning)
        if outage:
            self._schedule()
        else:
            self._checks = 0
        if self._keeping:
            self._held_back = {}
            return []
        if was_keeping:
            with self._database.read() as connection:
                kept = frontier.missed(connection, self._site.host)
            self._make_due([id for id in kept if id not in check.answers])
        return [outcome for visit in check.answers.values() for outcome in visit]

    def _schedule(self) -> None:
        self._checks += 1
        self._check_at = time.monotonic() + min(retry_delay(self._checks), LOOK_AGAIN_S)

    def _make_due(self, ids: Sequence[int]) -> None:
        for some in chunked(ids, ROWS_A_COMMIT):
            with self._database.write() as connection:
                frontier.make_due(connection, some, frontier.AT_ONCE)


class Outages:
    def __init__(self, database: Database, sites: Sequence[Site], forget_robots: Callable[[], None]) -> None:
        self._database = database
        self._watches = {site.name: Watch(database, site, forget_robots) for site in sites}
        self._hosts = {site.name: site.host for site in sites}

    @property
    def unsettled(self) -> bool:
        return any(watch.unsettled for watch in self._watches.values())

    def look_again(self) -> None:
        for watch in self._watches.values():
            watch.look_again()

    def screen(self, visits: Sequence[Sequence[FetchResult]]) -> list[FetchResult]:
        with self._database.read() as connection:
            known = pages.find(connection, (visit[-1].page.id for visit in visits))
        outcomes: list[FetchResult] = []
        for visit in visits:
            page = known.get(visit[-1].page.id)
            watch = self._watches.get(visit[-1].site or (page and page.site) or "")
            outcomes += watch.screen(visit, page) if watch else visit
        return outcomes

    def review(self, busy_hosts: set[str]) -> list[FetchResult]:
        watches = self._watches.items()
        return [each for name, watch in watches for each in watch.review(self._hosts[name] not in busy_hosts)]


def _put_off(outcome: FetchResult, not_before: float) -> FetchResult:
    """The outcome as a failure that will pass. Its links are followed: they may lead to a redesign."""
    links = {} if outcome.alias_of else outcome.links
    problem = SAME_PAGE if outcome.gist else outcome.problem
    return replace(outcome, content=None, links=links, problem=problem, passing=True, not_before=not_before)


def _warning(site: str, outage: Outage) -> str:
    page, outcome = outage.example
    hours = round(outage.patience_s / 3600)
    return (
        f"Much of {site} has changed at once ({outage.lost} of {outage.tried} pages tried): {page.url} "
        f"{SAME_PAGE if outcome.gist else outcome.problem}. Its pages keep their topics, and the site "
        f"is tried again every few minutes. If this lasts for {hours} hours, it is taken to be meant."
    )
