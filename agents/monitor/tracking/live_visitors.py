"""The consenting visitors whom M has in memory. Anyone else is rebuilt from their stored events."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from core.audience.prediction import NO_PREDICTION, Prediction
from core.campaigns.terms import BillingTerms
from core.common.clock import SKEW_S, apart
from core.common.events import AdEvent, Kind
from core.common.settings import Settings
from core.content.pages import PageTable
from core.targeting.caps import FrequencyCounts, longest_cap_s
from core.usage.visitor import Visitor
from storage.db.database import Connection, Database, Unavailable
from storage.visitors import activity, visitors
from storage.visitors.activity import VIEW, VisitorEvent

TermsById = Callable[[int], BillingTerms | None]
Update = Callable[[set[int]], None]  # for the event loop, given the keys that are still wanted

_LOAD_TIMEOUT_S = 2
KEPT_S = 300  # after a visitor's last request


@dataclass(slots=True)
class Bookmark:
    """How far a visitor's stored events have been taken into memory."""

    at: float
    view: int = 0  # positions in the logs
    event: int = 0
    own_views: set[float] = field(default_factory=set)  # the times of those that began in this memory


@dataclass(slots=True, eq=False)
class LiveVisitor:
    key: int
    surrogate: int
    model: Visitor
    prediction: Prediction = NO_PREDICTION
    frequency: FrequencyCounts = field(default_factory=FrequencyCounts)
    enrolled: bool = False
    kept_at: float = 0.0
    unrecorded_at: float = 0.0  # of their last view that the database can't tell was theirs
    left_after_s: float | None = None  # the dwell on their last page, if they went on to a sensitive one
    unread: set[int] = field(default_factory=set)  # pages of theirs that may not have been crawled
    bookmark: Bookmark = field(kw_only=True)

    def view(self, event: VisitorEvent) -> None:
        """One that was stored late is taken as the latest."""
        at = max(event.at, self.model.session.opened_at)
        self.model.view(event.page, at, event.search.split(), event.previous_dwell_s)
        self.unread.add(event.page)

    def drop_sensitive(self, pages: PageTable) -> None:
        """A page may turn out to be sensitive only once it is crawled. P2 mends what is stored."""
        session, history = self.model.session, self.model.history
        self.unread = {id for id in self.unread if id in session.pages or id in history.pages}
        for id in list(self.unread):
            if page := pages.get(id):
                self.unread.remove(id)
            if page and page.sensitive:
                for vector in (session.pages, session.dwell_s, history.pages, history.dwell_s):
                    vector.pop(id, None)


class _Group(NamedTuple):
    """Visitors who come together are loaded together: a trip to the other thread costs more than one."""

    keys: set[int]
    loaded: asyncio.Future[bool]


class LiveVisitors:
    def __init__(self, database: Database, settings: Settings, terms: TermsById) -> None:
        self._database, self._settings, self._terms = database, settings, terms
        self._by_key: OrderedDict[int, LiveVisitor] = OrderedDict()  # the longest unseen first
        self._by_surrogate: dict[int, LiveVisitor] = {}
        self._gathering: _Group | None = None
        self._loading: _Group | None = None
        self._reader = ThreadPoolExecutor(1, "visitor loader")
        self.remembered_s = longest_cap_s(())  # how far back a returning visitor's impressions are loaded

    def __len__(self) -> int:
        return len(self._by_key)

    def by_surrogate(self, surrogate: int | None) -> LiveVisitor | None:
        return self._by_surrogate.get(surrogate) if surrogate else None

    async def get(self, key: int) -> LiveVisitor | None:
        """None if their history can't be had in time, or they were forgotten meanwhile."""
        self._drop_if_stale(key)
        if key not in self._by_key:
            under_way = self._loading
            await (under_way.loaded if under_way and key in under_way.keys else self._ask_for(key))
        return self._seen(key)

    def _drop_if_stale(self, key: int) -> None:
        """They would have left memory by now, had the clock not been stepped."""
        if (visitor := self._by_key.get(key)) and apart(visitor.kept_at, time.time()) > KEPT_S + SKEW_S:
            self.drop(key)

    def _seen(self, key: int) -> LiveVisitor | None:
        if visitor := self._by_key.get(key):
            self._keep(visitor, time.time())
        return visitor

    def follow(self, event: AdEvent, campaign: str) -> None:
        """Take in an event that this instance has counted."""
        if visitor := self.by_surrogate(event.visitor):
            visitor.model.meet(event.kind, event.ad)
            if event.kind is Kind.IMPRESSION:
                visitor.frequency.show(event.serial or 0, campaign, event.at)

    async def revise(self, changed: Iterable[tuple[int, Prediction]]) -> None:
        """Take Agent D3's newer predictions, by surrogate. A load that is under way may have missed them."""
        if self._loading:
            await self._loading.loaded
        for surrogate, prediction in changed:
            if visitor := self._by_surrogate.get(surrogate):
                visitor.prediction = prediction

    def drop(self, key: int) -> LiveVisitor | None:
        if self._loading:
            self._loading.keys.discard(key)
        if visitor := self._by_key.pop(key, None):
            self._by_surrogate.pop(visitor.surrogate, None)
        return visitor

    def drop_idle(self, now: float) -> None:
        """Whoever has had ads on a sensitive page stays for the session, since only memory can cap those."""
        while self._by_key and apart((visitor := next(iter(self._by_key.values()))).kept_at, now) >= KEPT_S:
            if apart(visitor.unrecorded_at, now) < self._settings.usage.session_gap_s:
                self._keep(visitor, now)
            else:
                self.drop(visitor.key)

    def _keep(self, visitor: LiveVisitor, now: float) -> None:
        visitor.kept_at = now
        self._by_key.move_to_end(visitor.key)

    def _admit(self, visitor: LiveVisitor) -> None:
        if former := self._by_key.get(visitor.key):
            self._by_surrogate.pop(former.surrogate, None)
        self._by_key[visitor.key] = self._by_surrogate[visitor.surrogate] = visitor
        self._keep(visitor, time.time())

    def _ask_for(self, key: int) -> asyncio.Future[bool]:
        if self._gathering is None:
            loop = asyncio.get_running_loop()
            self._gathering = _Group(set(), loop.create_future())
            loop.call_soon(self._start_loading)
        self._gathering.keys.add(key)
        return self._gathering.loaded

    def _start_loading(self) -> None:
        if self._loading or not (group := self._gathering):
            return
        self._loading, self._gathering, loop = group, None, asyncio.get_running_loop()
        work = loop.run_in_executor(self._reader, self._loader(list(group.keys)))
        deadline = loop.call_later(_LOAD_TIMEOUT_S, work.cancel)

        def finish(_: object) -> None:
            deadline.cancel()
            self._loading = None
            loop.call_soon(self._start_loading)
            group.loaded.set_result(not work.cancelled() and work.exception() is None)
            with suppress(Unavailable, asyncio.CancelledError):
                work.result()(group.keys)
            while len(self._by_key) > self._settings.server.live_visitors:
                self.drop(next(iter(self._by_key)))

        work.add_done_callback(finish)

    def _loader(self, keys: list[int]) -> Callable[[], Update]:
        """The work for the other thread, which must touch nothing that is in use."""

        def load() -> Update:
            with self._database.glance() as connection:
                known = visitors.surrogates(connection, keys)
                loaded = [self._rebuild(connection, key, known.get(key)) for key in keys]
            return partial(self._admit_wanted, loaded)

        return load

    def _admit_wanted(self, loaded: list[LiveVisitor], wanted: set[int]) -> None:
        for visitor in loaded:
            if visitor.key in wanted:
                self._admit(visitor)

    def _rebuild(self, connection: Connection, key: int, surrogate: int | None) -> LiveVisitor:
        model, gap_s, now = self._settings.model, self._settings.usage.session_gap_s, time.time()
        if surrogate is None:
            return LiveVisitor(key, visitors.new_surrogate(), Visitor(model, gap_s), bookmark=Bookmark(now))
        profile, prediction, events = activity.story(connection, surrogate, now - self.remembered_s)
        events = [e for e in events if e.at <= now + SKEW_S]  # or their caps would hold until then
        history, since = (profile.history, profile.since) if profile else (None, 0.0)
        visitor = LiveVisitor(
            key, surrogate, Visitor(model, gap_s, history), prediction, bookmark=Bookmark(now)
        )
        last_view_at = max((event.at for event in events if event.kind == VIEW), default=0.0)
        for event in events:
            is_lost = event.kind == Kind.IMPRESSION and event.at > max(last_view_at, since)
            if is_lost and event.page not in visitor.model.session.pages:
                # A crash loses the last page views, but not the impressions on them.
                visitor.view(event._replace(search="", previous_dwell_s=None))
            self._take_in(visitor, event, counts=event.at >= since)
        return visitor

    def _take_in(self, visitor: LiveVisitor, event: VisitorEvent, *, counts: bool = True) -> None:
        """One that no longer `counts` for their interests, being in their profile, still does for caps."""
        mark = visitor.bookmark
        if event.kind == VIEW:
            mark.view = max(mark.view, event.id)
            if event.at in mark.own_views:
                mark.own_views.remove(event.at)
            else:
                visitor.view(event)
            return
        mark.event = max(mark.event, event.id)
        if counts:
            visitor.model.meet(event.kind, event.ad)
        if event.kind == Kind.IMPRESSION and (terms := self._terms(event.terms_id)):
            visitor.frequency.show(event.serial, terms.campaign, event.at)
