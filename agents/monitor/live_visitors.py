"""The consenting visitors whom M has in memory. Anyone else is rebuilt from their stored events."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from core.audience.prediction import NO_PREDICTION, Prediction
from core.delivery.caps import REMEMBERED_S, Exposures
from core.delivery.offers import Offer
from core.events import AdEvent, Kind, PageView
from core.settings import Settings
from core.targeting.pages import PageTable
from core.targeting.visitor import Visitor
from storage import ad_events, page_views, predictions, profiles, visitors
from storage.database import Connection, Database, Unavailable

_REPLAYED = 1000  # the most views, and ad events, that a visitor is rebuilt from
_LOAD_TIMEOUT_S = 2
KEPT_S = 300  # after a visitor's last request


@dataclass(slots=True, eq=False)
class LiveVisitor:
    key: int
    surrogate: int
    model: Visitor
    prediction: Prediction = NO_PREDICTION
    exposures: Exposures = field(default_factory=Exposures)
    enrolled: bool = False
    kept_until: float = 0.0
    unrecorded_at: float = 0.0  # of their last view that the database can't tell was theirs
    left_after_s: float | None = None  # the dwell on their last page, if they went on to a sensitive one
    unread: set[int] = field(default_factory=set)  # pages of theirs that may not have been crawled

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


class LiveVisitors:
    def __init__(self, database: Database, settings: Settings, offer: Callable[[int], Offer | None]) -> None:
        self._database, self._settings, self._offer = database, settings, offer
        self._by_key: OrderedDict[int, LiveVisitor] = OrderedDict()  # the longest unseen first
        self._by_surrogate: dict[int, LiveVisitor] = {}
        self._loading: dict[int, asyncio.Future[None]] = {}  # each key's group of loads
        self._gathering: tuple[list[int], asyncio.Future[None]] | None = None  # the group that is next
        self._reader = ThreadPoolExecutor(1, "visitor loader")

    def __len__(self) -> int:
        return len(self._by_key)

    def by_surrogate(self, surrogate: int | None) -> LiveVisitor | None:
        return self._by_surrogate.get(surrogate) if surrogate else None

    async def get(self, key: int) -> LiveVisitor | None:
        """None if their history can't be had in time, or they were forgotten meanwhile."""
        if key not in self._by_key:
            await (self._loading.get(key) or self._ask_for(key))
        if visitor := self._by_key.get(key):
            self._keep(visitor, time.time())
        return visitor

    async def revise(self, changed: Iterable[tuple[int, Prediction]]) -> None:
        """Take Agent D3's newer predictions, by surrogate. A load that is under way may have missed them."""
        if self._loading:
            await asyncio.wait(set(self._loading.values()))
        for surrogate, prediction in changed:
            if visitor := self._by_surrogate.get(surrogate):
                visitor.prediction = prediction

    def drop(self, key: int) -> LiveVisitor | None:
        self._loading.pop(key, None)
        if visitor := self._by_key.pop(key, None):
            self._by_surrogate.pop(visitor.surrogate, None)
        return visitor

    def drop_idle(self, now: float) -> None:
        """Whoever has had ads on a sensitive page stays for the session, since only memory can cap those."""
        while self._by_key and (visitor := next(iter(self._by_key.values()))).kept_until <= now:
            if now - visitor.unrecorded_at < self._settings.usage.session_gap_s:
                self._keep(visitor, now)
            else:
                self.drop(visitor.key)

    def _keep(self, visitor: LiveVisitor, now: float) -> None:
        visitor.kept_until = now + KEPT_S
        self._by_key.move_to_end(visitor.key)

    def _ask_for(self, key: int) -> asyncio.Future[None]:
        """Visitors who come together are loaded together: a trip to the other thread costs more than one."""
        if self._gathering is None:
            loop = asyncio.get_running_loop()
            self._gathering = [], loop.create_future()
            loop.call_soon(self._start_loading, *self._gathering)
        keys, group = self._gathering
        keys.append(key)
        self._loading[key] = group
        return group

    def _start_loading(self, keys: list[int], group: asyncio.Future[None]) -> None:
        self._gathering, loop = None, asyncio.get_running_loop()
        loaded = loop.run_in_executor(self._reader, self._load, keys)
        deadline = loop.call_later(_LOAD_TIMEOUT_S, loaded.cancel)

        def admit(_: object) -> None:
            deadline.cancel()
            group.set_result(None)
            wanted = {key for key in keys if self._loading.get(key) is group and self._loading.pop(key)}
            with suppress(Unavailable, asyncio.CancelledError):
                for visitor in loaded.result():
                    if visitor.key in wanted:
                        self._by_key[visitor.key] = self._by_surrogate[visitor.surrogate] = visitor
                        self._keep(visitor, time.time())
            while len(self._by_key) > self._settings.server.live_visitors:
                self.drop(next(iter(self._by_key)))

        loaded.add_done_callback(admit)

    def _load(self, keys: list[int]) -> list[LiveVisitor]:
        with self._database.read() as connection:
            known = visitors.surrogates(connection, keys)
            return [self._rebuild(connection, key, known.get(key)) for key in keys]

    def _rebuild(self, connection: Connection, key: int, surrogate: int | None) -> LiveVisitor:
        model, gap_s = self._settings.model, self._settings.usage.session_gap_s
        if surrogate is None:
            return LiveVisitor(key, visitors.new_surrogate(), Visitor(model, gap_s))
        profile, prediction = profiles.load(connection, surrogate), predictions.load(connection, surrogate)
        since = profile.since if profile else 0.0
        views = page_views.of_visitor(connection, surrogate, since, _REPLAYED)
        events = ad_events.of_visitor(
            connection, surrogate, min(since, time.time() - REMEMBERED_S), _REPLAYED
        )
        visitor = LiveVisitor(key, surrogate, Visitor(model, gap_s, profile.history if profile else None))
        visitor.prediction = prediction
        # A crash loses the last page views, but not the impressions on them.
        last_at = views[-1].at if views else 0.0
        lost = {e.page: e for e in reversed(events) if e.at > last_at and e.kind is Kind.IMPRESSION}
        lost.pop(views[-1].page if views else 0, None)
        views += [PageView(e.at, e.page, consented=e.consented) for e in lost.values()]
        story: list[PageView | AdEvent] = [*views, *events]
        visitor.model.replay(event for event in story if event.consented and event.at >= since)
        visitor.unread = {view.page for view in views}
        for event in events:
            if event.kind is Kind.IMPRESSION and (offer := self._offer(event.offer or 0)):
                visitor.exposures.show(event.serial or 0, offer.campaign, event.at)
        return visitor
