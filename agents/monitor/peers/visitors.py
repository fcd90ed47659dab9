"""Visitors whose last request may have gone to another instance. Memory is then only a cache: before each
decision, it takes in what has been stored of them since it last looked."""

import time
from collections.abc import Callable

from agents.monitor.tracking.live_visitors import LiveVisitor, LiveVisitors, Update
from core.common.events import AdEvent
from storage.visitors import activity
from storage.visitors.activity import VIEW, VisitorEvent

_LATE_S = 15  # the most by which an event's time may lag its commit, with the nodes' clocks apart


class RoamingVisitors(LiveVisitors):
    async def get(self, key: int) -> LiveVisitor | None:
        """With no answer from the database there is nobody, since they may have asked to be forgotten."""
        self._drop_if_stale(key)
        return self._seen(key) if await self._ask_for(key) else None

    def follow(self, event: AdEvent, campaign: str) -> None:
        """It comes from the database, like those that others have counted."""

    def _loader(self, keys: list[int]) -> Callable[[], Update]:
        now = time.time()
        held = {key: visitor for key in keys if (visitor := self._by_key.get(key))}
        enrolled = {key for key, visitor in held.items() if visitor.enrolled}
        since = min((visitor.bookmark.at for visitor in held.values()), default=now)

        def is_current(key: int, surrogate: int | None) -> bool:
            """Not if they have been forgotten, or a peer has enrolled them."""
            return key in held and (surrogate == held[key].surrogate if surrogate else key not in enrolled)

        def load() -> Update:
            with self._database.glance() as connection:
                known, events = activity.lately(connection, keys, since - _LATE_S)
                stale = {key for key in keys if not is_current(key, known.get(key))}
                loaded = [self._rebuild(connection, key, known.get(key)) for key in stale]
            for visitor in loaded:
                visitor.enrolled = visitor.key in known

            def update(wanted: set[int]) -> None:
                for key in held.keys() - stale:
                    self._catch_up(held[key], events.get(key, []), now)
                self._admit_wanted(loaded, wanted)

            return update

        return load

    def _catch_up(self, visitor: LiveVisitor, events: list[VisitorEvent], now: float) -> None:
        mark = visitor.bookmark
        for event in sorted(e for e in events if e.id > (mark.view if e.kind == VIEW else mark.event)):
            self._take_in(visitor, event)
        mark.at = now
