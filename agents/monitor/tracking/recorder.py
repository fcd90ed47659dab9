"""Everything that M writes, gathered into group commits on one thread so that requests never wait for SQL.

A beacon is answered only after its commit. Counters and page views go along twice a second.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from agents.monitor.tracking.counting import Beacon, Counted, Counter
from agents.monitor.tracking.funding import Funds, Leaseholder, Renewal
from agents.monitor.tracking.live_visitors import LiveVisitor, LiveVisitors
from agents.monitor.tracking.sketches import SKETCHES
from agents.runtime.agent import Agent
from agents.runtime.messages import News
from core.billing.budget_guard import BudgetGuard
from core.campaigns.dimensions import Facts
from core.common.events import Kind, PageView
from core.crawl.readers import MAX_MARKS, Sighting
from core.planning.traffic import ViewKind, rounded_floor
from core.reporting.backfill import BackfillKey, Tally
from core.reporting.tallies import Reason, ReportKey, Tallies, no_tallies
from storage.content import pages, sightings
from storage.db.database import Connection, Unavailable
from storage.db.probe import probe
from storage.events import foreign_hosts, page_views
from storage.reporting import backfill, layouts, tallies, traffic
from storage.reporting.layouts import Layout
from storage.visitors import forgetting, visitors

T = TypeVar("T")
Actual = dict[int | None, int]  # the stored surrogate, by the one that a page view was noted under

FLUSH_EVERY_S = 0.5
COMMIT_TIMEOUT_S = 5
LULL_S, MOST_LULLS = 0.002, 10  # a commit gathers events until none has come for this long
MAX_WAITING = 20_000  # beacons, and page views, while the database is slow
HELD_AT_ONCE = 500  # clicks from an outage, in one commit
MAX_WANTED = 200  # new pages in one commit
KINDS_EVERY_S = 30
MAX_KINDS = 2000  # of page view, in one commit
MAX_LAYOUTS = 1000  # in one commit


@dataclass
class Batch:
    beacons: list[Beacon] = field(default_factory=list)
    verdicts: list[asyncio.Future[Reason | None]] = field(default_factory=list)
    views: list[PageView] = field(default_factory=list)
    urgent_views: int = 0  # how many of them could not wait for the next flush
    enrolling: dict[int, int] = field(default_factory=dict)  # surrogates by key
    wanted: dict[str, list[Sighting]] = field(default_factory=dict)  # by URL
    foreign: dict[str, int] = field(default_factory=dict)  # slots, by host
    tallies: Tallies = field(default_factory=no_tallies)
    kinds: dict[ViewKind, int] = field(default_factory=dict)
    places: dict[Facts, int] = field(default_factory=dict)
    floors: dict[tuple[str, int], int] = field(default_factory=dict)  # slots, by placement and floor
    layouts: dict[tuple[int, str], Layout] = field(default_factory=dict)  # by page and device
    backfill: dict[BackfillKey, Tally] = field(default_factory=dict)
    renewal: Renewal | None = None
    deadline: asyncio.TimerHandle | None = None  # of the beacons
    ended: asyncio.Event | None = None  # where a decision waits for it


_NOTHING = Batch()


class _Committed(NamedTuple):
    surrogates: dict[int, int]
    counted: Counted | None
    funds: Funds | None


def _under(view: PageView, surrogate: int | None) -> PageView:
    """With none, nothing personal is left."""
    if surrogate == view.visitor:
        return view
    return replace(view, visitor=surrogate) if surrogate else PageView(view.at, view.page)


class Recorder:
    def __init__(self, agent: Agent, guard: BudgetGuard, live: LiveVisitors, leases: Leaseholder) -> None:
        self._agent, self._guard, self._live, self._leases = agent, guard, live, leases
        self._counter = Counter(agent.settings.billing, SKETCHES)
        self._writer = ThreadPoolExecutor(1, "recorder")
        self._batch = Batch()
        self._due, self._committing = asyncio.Event(), asyncio.Lock()
        self._flush_at = self._kinds_at = 0.0
        self._is_shared = False  # whether several requests waited for the last commit
        self._kinds: dict[ViewKind, int] = {}
        self._places: dict[Facts, int] = {}
        self._floors: dict[tuple[str, int], int] = {}
        self._layouts: dict[tuple[int, str], Layout] = {}
        self._views: list[PageView] = []
        self._viewers: dict[int, int] = {}  # surrogates by key
        self._held: dict[int, Beacon] = {}  # by serial: clicks that came while nothing could be stored
        self._news: set[News] = set()
        self.tallies = no_tallies()
        self.trouble: str | None = None
        self.has_erased = False

    @property
    def waiting(self) -> int:
        return len(self._batch.beacons) + len(self._held) + len(self._views)

    def start(self) -> None:
        self._task = asyncio.create_task(self._commit_forever())

    def view(self, view: PageView, visitor: LiveVisitor | None) -> None:
        if len(self._views) < MAX_WAITING:
            self._views.append(view)
            if visitor:
                self.enrol(visitor)

    def note_kind(self, kind: ViewKind, instead_of: ViewKind | None) -> None:
        """Count a page view for the planner. One that asks for more slots is counted anew."""
        kinds = self._kinds
        if len(kinds) < MAX_KINDS or kind in kinds:
            kinds[kind] = kinds.get(kind, 0) + 1
            if instead_of:
                kinds[instead_of] = kinds.get(instead_of, 0) - 1

    def note_place(self, place: Facts) -> None:
        if len(self._places) < MAX_KINDS or place in self._places:
            self._places[place] = self._places.get(place, 0) + 1

    def note_layout(self, page: int, device: str, layout: Layout) -> None:
        earlier = self._layouts.get(key := (page, device))
        if earlier is None and len(self._layouts) >= MAX_LAYOUTS:
            return
        if earlier is None or not layout.is_start_of(earlier):
            self._layouts[key] = layout

    def note_floor(self, placement: str, floor: float) -> None:
        key = placement, rounded_floor(floor)
        self._floors[key] = self._floors.get(key, 0) + 1

    def enrol(self, visitor: LiveVisitor) -> None:
        self._viewers[visitor.key] = visitor.surrogate
        if not visitor.enrolled:  # their first impression must find them there
            self._batch.enrolling[visitor.key], visitor.enrolled = visitor.surrogate, True

    def want(self, url: str, sighting: Sighting) -> None:
        wanted = self._batch.wanted
        if len(wanted) < MAX_WANTED or url in wanted:
            seen = wanted.setdefault(url, [])
            if len(seen) < MAX_MARKS:
                seen.append(sighting)

    def note_foreign(self, host: str, slots: int) -> None:
        foreign = self._batch.foreign
        if len(foreign) < foreign_hosts.MAX_ROWS or host in foreign:
            foreign[host] = foreign.get(host, 0) + slots

    def note_backfill(self, key: BackfillKey, tally: Tally) -> None:
        self._batch.backfill[key] = tally.plus(self._batch.backfill.get(key, Tally()))

    def reject(self, report_key: ReportKey, reason: Reason) -> Reason:
        self.tallies[report_key][reason] += 1
        return reason

    def hurry(self) -> None:
        self._due.set()

    def count(self, beacon: Beacon) -> asyncio.Future[Reason | None]:
        """The verdict, once it is on disk."""
        batch, loop = self._batch, asyncio.get_running_loop()
        if self.trouble and beacon.kind is Kind.CLICK:  # a failed try would use up the reader's daily limit
            self._hold(beacon)
            raise Unavailable("The click is waiting for the database.")
        if len(batch.beacons) >= MAX_WAITING:
            self._hold(beacon)
            raise Unavailable("Too many events are waiting for the database.")
        if batch.deadline is None:
            batch.deadline = loop.call_later(COMMIT_TIMEOUT_S, self._give_up, batch)
            self._due.set()
        batch.beacons.append(beacon)
        batch.verdicts.append(verdict := loop.create_future())
        return verdict

    def _hold(self, beacon: Beacon) -> None:
        """The tag sends an impression again, but a reader who has clicked is gone."""
        if beacon.kind is Kind.CLICK and len(self._held) < MAX_WAITING:
            self._held.setdefault(beacon.token.serial, beacon)

    def _drop_held(self, batch: Batch) -> None:
        for beacon in batch.beacons if self._held else ():
            if beacon.kind is Kind.CLICK:
                self._held.pop(beacon.token.serial, None)

    def _count_held(self) -> None:
        room = min(HELD_AT_ONCE, MAX_WAITING - len(self._batch.beacons))
        for serial in list(islice(self._held, room)):
            self.count(self._held.pop(serial)).cancel()  # nobody waits for the verdict

    async def transact(self, work: Callable[[Connection], T]) -> T:
        """Run a transaction after those of all that has been recorded so far."""
        await self.flush()
        async with self._committing:
            result = await asyncio.wrap_future(self._writer.submit(self._in_transaction, work))
        await self.flush(renew=True)
        return result

    async def flush(self, *, renew: bool = False) -> None:
        self._flush_at = self._kinds_at = 0.0
        await self._commit(renew=renew)

    async def erase(self, key: int) -> tuple[bool, float]:
        """Whether anything was known of the visitor, and the time of the erasure."""
        was_live = self._evict(key)
        was_stored, at = await self.transact(
            lambda c: (forgetting.forget(c, key, time.time()), forgetting.latest(c))
        )
        self._evict(key)  # in case a request loaded them again meanwhile
        self.has_erased |= was_stored
        return was_live or was_stored, at

    def _evict(self, key: int) -> bool:
        """Take a visitor out of memory, and out of the work that is waiting."""
        if visitor := self._live.drop(key):
            self._batch.enrolling.pop(key, None)
            self._viewers.pop(key, None)
            self._views = [_under(v, None) if v.visitor == visitor.surrogate else v for v in self._views]
        return visitor is not None

    async def close(self) -> None:
        """Store what is waiting, and give back the leases but for the ads that may yet be shown."""
        await self.flush()
        async with self._committing:
            self._task.cancel()
            reserved = self._guard.reserved()
            with suppress(Unavailable):  # they run out by themselves
                self._in_transaction(lambda c: self._leases.hold(c, reserved, time.time(), 0))

    async def _commit_forever(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(FLUSH_EVERY_S):
                    await self._due.wait()
            if self._is_shared:  # a lone reader never waits
                await self._gather()
            self._due.clear()
            await self._commit(renew=False)

    async def _gather(self) -> None:
        """A commit costs as much as twenty beacons. So it waits while requests keep coming, and no longer."""
        for _ in range(MOST_LULLS):
            waiting = self.waiting
            await asyncio.sleep(LULL_S)
            if self.waiting == waiting:
                return

    async def _commit(self, *, renew: bool) -> None:
        async with self._committing:
            batch, self._batch, now = self._batch, Batch(), time.monotonic()
            if flushing := now >= self._flush_at:
                batch.views, self._views = self._views, []
                batch.enrolling, self._viewers = batch.enrolling | self._viewers, {}
                batch.tallies, self.tallies, self._flush_at = self.tallies, no_tallies(), now + FLUSH_EVERY_S
                self._live.drop_idle(time.time())
            if now >= self._kinds_at:
                # The first don't wait: with traffic and no slots known, a sponsor of one seems to have all.
                self._kinds_at = now + KINDS_EVERY_S if self._kinds else 0.0
                batch.kinds, self._kinds = self._kinds, {}
                batch.places, self._places = self._places, {}
                batch.floors, self._floors = self._floors, {}
                batch.layouts, self._layouts = self._layouts, {}
            batch.renewal = self._leases.due(time.time(), review=renew)
            self._add_urgent(batch)
            self._is_shared = max(len(batch.beacons), batch.urgent_views) > 1
            if batch != _NOTHING or self._held:
                await self._store(batch)
            if flushing or News.WANTED in self._news:  # a wake-up for each commit would cost too much
                self._agent.announce(*self._news)
                self._news.clear()

    def _add_urgent(self, batch: Batch) -> None:
        """What else can't wait for the next flush."""

    async def _store(self, batch: Batch) -> None:
        try:
            work = self._writer.submit(self._write_batch, batch)
            self._succeeded(batch, await asyncio.wrap_future(work))
        except Exception as error:
            self._failed(batch, error)
        if batch.deadline:
            batch.deadline.cancel()
        if batch.ended:
            batch.ended.set()

    def _in_transaction(self, work: Callable[[Connection], T]) -> T:
        with self._agent.database.write() as connection:
            return work(connection)

    def _write_batch(self, batch: Batch) -> _Committed:
        with self._agent.database.counting() as connection:
            return self._write(connection, batch)

    def _write(self, connection: Connection, batch: Batch) -> _Committed:
        now = time.time()  # under the lock, so that times follow the order of commits
        if self.trouble:
            probe(connection)
        surrogates = visitors.enrol(connection, batch.enrolling, now)
        actual = self._actual_surrogates(connection, batch, surrogates)
        page_views.append(connection, [_under(view, actual.get(view.visitor)) for view in batch.views], now)
        if batch.wanted:
            pages.want(connection, sightings.admit(connection, batch.wanted, now), now, urgent=True)
        if batch.foreign:
            foreign_hosts.add(connection, batch.foreign, now)
        if batch.kinds:
            traffic.add_kinds(connection, batch.kinds, now)
        if batch.places:
            traffic.add_places(connection, batch.places, now)
        if batch.floors:
            traffic.add_floors(connection, batch.floors, now)
        if batch.backfill:
            backfill.add(connection, batch.backfill)
        if batch.layouts:
            layouts.save(connection, batch.layouts, now)
        rejections = no_tallies()
        counted = self._counter.count(connection, batch.beacons, rejections, now) if batch.beacons else None
        for counts in (rejections, batch.tallies):
            tallies.append(connection, counts)
        funds = batch.renewal and self._leases.renew(connection, batch.renewal, now)
        return _Committed(surrogates, counted, funds)

    def _actual_surrogates(self, connection: Connection, batch: Batch, enrolled: dict[int, int]) -> Actual:
        return {proposed: enrolled[key] for key, proposed in batch.enrolling.items()}

    def _succeeded(self, batch: Batch, committed: _Committed) -> None:
        surrogates, counted, funds = committed
        guard = self._guard
        guard.can_record, self.trouble = True, None
        for key, surrogate in surrogates.items():
            if surrogate != batch.enrolling[key]:  # an import or a peer was first; load them afresh
                self._live.drop(key)
            elif visitor := self._live.by_surrogate(surrogate):
                visitor.enrolled = True
        if counted:
            guard.settle(counted.accounts)
            self._follow(batch, counted)
        self._drop_held(batch)  # a commit that was given up on may still succeed
        self._count_held()
        if funds:
            self._leases.take(funds)
        elif guard.running_low:
            self.hurry()
        news = {
            News.PAGE_VIEWS: batch.views,
            News.WANTED: batch.wanted,
            News.AD_EVENTS: (counted and counted.events) or (funds and funds.charged),
        }
        self._news.update(subject for subject, happened in news.items() if happened)

    def _follow(self, batch: Batch, counted: Counted) -> None:
        campaigns = {beacon.token.serial: beacon.terms.campaign for beacon in batch.beacons}
        for event in counted.events:
            assert event.serial is not None
            self._guard.release(event.serial)
            self._live.follow(event, campaigns[event.serial])
        for waiter, verdict in zip(batch.verdicts, counted.verdicts, strict=True):
            if not waiter.done():
                waiter.set_result(verdict)

    def _failed(self, batch: Batch, error: Exception) -> None:
        """Nothing was stored and nothing is acknowledged. Counters are kept for the next try."""
        if self.trouble is None:
            self.trouble = f"Only free ads are served, and nothing is counted. {self._agent.record(error)}"
        for report_key, counts in batch.tallies.items():
            for measure, count in counts.items():
                self.tallies[report_key][measure] += count
        self._enrol_again(batch)
        self._give_up(batch)
        if not isinstance(error, Unavailable):  # they may be the cause, and would fail every later commit
            self._drop_held(batch)

    def _enrol_again(self, failed: Batch) -> None:
        still_here = self._live.by_surrogate
        self._batch.enrolling |= {key: id for key, id in failed.enrolling.items() if still_here(id)}

    def _give_up(self, batch: Batch) -> None:
        self._guard.can_record = False
        for beacon, waiter in zip(batch.beacons, batch.verdicts, strict=True):
            self._hold(beacon)
            if not waiter.done():
                waiter.set_exception(Unavailable("The event could not be stored."))
        if batch is self._batch:  # it is behind a commit that hangs: later beacons need a deadline too
            batch.beacons, batch.verdicts, batch.deadline = [], [], None
