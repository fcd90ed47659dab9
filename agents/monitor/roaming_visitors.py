"""Visitors whose last request may have gone to another instance. Memory is then only a cache: before each
decision, it takes in what has been stored of them since it last looked."""

import time
from collections.abc import Callable

from agents.monitor.live_visitors import Bookmark, LiveVisitor, LiveVisitors, Update
from core.events import AdEvent
from storage import activity, ad_events, page_views, visitors
from storage.activity import VIEW, Deed

_LATE_S = 15  # the most by which a deed's time may lag its commit, with the nodes' clocks apart


class RoamingVisitors(LiveVisitors):
    async def get(self, key: int) -> LiveVisitor | None:
        """With no answer from the database there is nobody, since they may have asked to be forgotten."""
        return self._seen(key) if await self._ask_for(key) else None

    def follow(self, event: AdEvent, campaign: str) -> None:
        """It comes from the database, like those that others have counted."""

    def _loader(self, keys: list[int]) -> Callable[[], Update]:
        now = time.time()
        held = {key: visitor for key in keys if (visitor := self._by_key.get(key))}
        enrolled = {key for key, visitor in held.items() if visitor.enrolled}
        since = min((visitor.bookmark.at for visitor in held.values() if visitor.bookmark), default=now)

        def load() -> Update:
            with self._database.glance() as connection:
                surrogates, deeds = activity.lately(connection, keys, since - _LATE_S)
            current = {
                key: visitor
                for key, visitor in held.items()
                if surrogates.get(key) == visitor.surrogate or not (key in surrogates or key in enrolled)
            }
            others = [key for key in keys if key not in current]
            loaded = self._afresh(others, now) if surrogates.keys() & others else self._unknown(others, now)

            def update(wanted: set[int]) -> None:
                for key, visitor in current.items():
                    self._catch_up(visitor, deeds.get(key, []), now)
                self._admit_wanted(loaded, wanted)

            return update

        return load

    def _unknown(self, keys: list[int], now: float) -> list[LiveVisitor]:
        loaded = list(map(self._newcomer, keys))
        for visitor in loaded:
            visitor.bookmark = Bookmark(now)
        return loaded

    def _afresh(self, keys: list[int], now: float) -> list[LiveVisitor]:
        with self._database.read() as connection:
            known = visitors.surrogates(connection, keys)
            ends = page_views.LOG.end(connection), ad_events.LOG.end(connection)
            loaded = [self._rebuild(connection, key, known.get(key)) for key in keys]
        for visitor in loaded:
            visitor.enrolled, visitor.bookmark = visitor.key in known, Bookmark(now, *ends)
        return loaded

    def _catch_up(self, visitor: LiveVisitor, deeds: list[Deed], now: float) -> None:
        mark, model = visitor.bookmark, visitor.model
        assert mark
        fresh = [deed for deed in deeds if deed.id > (mark.view if deed.kind == VIEW else mark.event)]
        for at, kind, id, subject, search, dwell_s, serial, offer_id in sorted(fresh):
            if kind != VIEW:
                offer, mark.event = self._offer(offer_id or 0), max(mark.event, id)
                visitor.meet(kind, subject, serial or 0, offer.campaign if offer else "", at)
                continue
            mark.view = max(mark.view, id)
            if at in mark.own_views:
                mark.own_views.remove(at)
            else:
                model.view(subject, max(at, model.session.opened_at), (search or "").split(), dwell_s)
                visitor.unread.add(subject)
        mark.at = now
