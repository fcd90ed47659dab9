"""Agent P2."""

import math
import time
from collections.abc import Collection
from typing import Any, TypeVar

from agents.runtime.agent import Agent, Context, Effect
from agents.runtime.messages import News
from core.common.clock import STEP_S
from core.common.events import Kind
from core.common.globs import compile_globs
from core.usage.profiles import build_profile
from core.usage.sessions import page_sessions_of
from storage.content import documents, pages
from storage.db import clock
from storage.db.database import Connection
from storage.db.schema import chunked
from storage.db.work_queue import Log
from storage.events import ad_events, page_views, retention
from storage.events.page_views import Step
from storage.reporting import layouts, traffic
from storage.visitors import detachment, profiles, sessions, stale
from storage.visitors.detachment import AdStep
from storage.visitors.sessions import STORE

E = TypeVar("E", Step, AdStep)

EVENTS_AT_ONCE = 10_000
PAGES_AT_ONCE = 2000
VISITORS_AT_ONCE = 200


class PageSessions(Agent):
    name = "P2"
    job = "Turns page views into sessions and long-run profiles"
    wakes_on = (News.PAGE_VIEWS, News.AD_EVENTS, News.DOCUMENTS)
    rest_s = 2.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._gap_s = self.settings.usage.session_gap_s
        self._listed = compile_globs(self.settings.privacy.sensitive_urls)
        self._list_is_new = bool(self.settings.privacy.sensitive_urls)  # it may have changed at this start
        self._expired_at = -math.inf
        self._timed_at = time.monotonic()

    def work(self) -> bool:
        if self._list_is_new:
            with self.database.read() as connection:
                linked = detachment.linked_pages(connection)
            self._withdraw(linked)
            self._list_is_new = False
        views = self.consume(page_views.STEPS, self._add_views, EVENTS_AT_ONCE)
        events = self.consume(detachment.AD_STEPS, self._screen_ad_events, EVENTS_AT_ONCE)
        changed = self.consume(detachment.CHANGED_PAGES, self._screen_pages, PAGES_AT_ONCE)
        mended = self.consume(stale.SESSIONS.log, self._mend_sessions, VISITORS_AT_ONCE)
        if views or mended:
            self.announce(News.SESSIONS)
        if EVENTS_AT_ONCE in (views, events) or changed == PAGES_AT_ONCE or mended == VISITORS_AT_ONCE:
            return True  # profiles wait for the end of an import, so that each is made once
        profiled = self.consume(stale.PROFILES.log, self._make_profiles, VISITORS_AT_ONCE)
        return self._expire() or profiled == VISITORS_AT_ONCE

    def catch_up(self) -> None:
        self._expired_at = -math.inf
        super().catch_up()

    # Sessions and profiles.

    def _add_views(self, views: list[Step]) -> Effect:
        views = self._screened(views)
        with self.database.read() as connection:
            revision = STORE.adding(connection, page_sessions_of(views, self._gap_s), self._gap_s)
            consented = [session for session in revision.added if session.consented]
            since = profiles.starts(connection, {session.visitor for session in consented})
        # A view that only prolongs the newest session leaves the history as it is.
        outdated = {session.visitor for session in consented if session.began != since.get(session.visitor)}

        def effect(connection: Connection) -> None:
            STORE.apply(connection, revision)
            stale.PROFILES.mark(connection, outdated)

        return effect

    def _screen_ad_events(self, events: list[AdStep]) -> Effect:
        clicks = [
            (event.visitor, event.at)
            for event in self._screened(events)
            if event.kind == Kind.CLICK and event.consented and event.visitor is not None
        ]
        with self.database.read() as connection:
            since = profiles.starts(connection, {visitor for visitor, _ in clicks})
        outdated = {visitor for visitor, at in clicks if at < since.get(visitor, -math.inf)}
        return lambda connection: stale.PROFILES.mark(connection, outdated)

    def _mend_sessions(self, visitors: list[int]) -> Effect:
        who = set(visitors)
        with self.database.read() as connection:
            marked = stale.SESSIONS.log.end(connection)
            views = STORE.consented_events(connection, who, self.name)
            revision = STORE.replacing(connection, who, page_sessions_of(views, self._gap_s))

        def effect(connection: Connection) -> None:
            STORE.apply(connection, revision)
            stale.SESSIONS.clear(connection, who, marked)
            stale.PROFILES.mark(connection, who)

        return effect

    def _make_profiles(self, visitors: list[int]) -> Effect:
        who = set(visitors)
        with self.database.read() as connection:
            marked = stale.PROFILES.log.end(connection)
            starts = sessions.starts(connection, who)
            returning = [visitor for visitor, (oldest, newest) in starts.items() if oldest < newest]
            events = profiles.sources(connection, returning, self.name)  # the others have no history yet
        made = {
            visitor: build_profile(events.get(visitor, ()), since, self.settings.model, self._gap_s)
            for visitor, (_, since) in starts.items()
        }

        def effect(connection: Connection) -> None:
            profiles.delete(connection, who)
            profiles.save(connection, made)
            stale.PROFILES.clear(connection, who, marked)

        return effect

    # Sensitive pages. Detaching commits ahead of the cursor, in small steps: doing it twice does no harm.

    def _screened(self, events: list[E]) -> list[E]:
        """Detach the consented events on sensitive pages, and return the others."""
        linked = {(e.visitor, e.page) for e in events if e.consented and e.visitor is not None}
        sensitive = self._sensitive({page for _, page in linked})
        if not sensitive:
            return events
        self._detach([(visitor, page) for visitor, page in linked if page in sensitive])
        return [event for event in events if not (event.consented and event.page in sensitive)]

    def _screen_pages(self, changed: list[int]) -> Effect:
        ids = set(changed)
        with self.database.read() as connection:
            ids |= {alias for alias, page in documents.aliases(connection).items() if page in ids}
        self._withdraw(ids)
        return lambda connection: None

    def _withdraw(self, ids: Collection[int]) -> None:
        """Detach every stored reading of those of the pages that are sensitive."""
        sensitive = self._sensitive(ids)
        with self.database.read() as connection:
            readings = detachment.readings_of(connection, sensitive)
        self._detach(readings)

    def _sensitive(self, ids: Collection[int]) -> set[int]:
        if not ids:
            return set()
        with self.database.read() as connection:
            flagged = documents.sensitive_among(connection, ids)
            if not self.settings.privacy.sensitive_urls:
                return flagged
            aliases = documents.aliases(connection)
            urls = pages.urls_of(connection, {*ids, *(aliases[page] for page in ids if page in aliases)})
        listed = {page for page, url in urls.items() if self._listed(url)}
        return flagged | {page for page in ids if page in listed or aliases.get(page) in listed}

    def _detach(self, readings: Collection[detachment.Reading]) -> None:
        for some in chunked(sorted(readings), VISITORS_AT_ONCE):
            with self.database.write() as connection:
                detachment.detach(connection, some)
        if readings:
            self.announce(News.AD_EVENTS)  # P1 has sessions to mend

    # Retention.

    def _expire(self) -> bool:
        if time.monotonic() - self._expired_at < clock.ADVANCE_EVERY_S:
            return False
        with self.database.write() as connection:
            now, timed_at = time.time(), time.monotonic()
            earliest, latest = sorted((now, clock.advance(connection, timed_at - self._timed_at, now)))
            traffic.expire(connection, earliest, latest)
            layouts.expire(connection, earliest, latest)
        self._timed_at, kept_s = timed_at, self.settings.privacy.retention_days * 86_400
        if retention.expire(self.database, earliest - kept_s, latest + STEP_S):
            return True
        self._expired_at = time.monotonic()
        return False

    @classmethod
    def backlog(cls, connection: Connection) -> int:
        events: list[Log[Any]] = [page_views.LOG, ad_events.LOG]
        logs = [*events, detachment.CHANGED_PAGES, stale.SESSIONS.log, stale.PROFILES.log]
        return sum(log.backlog(connection, cls.name) for log in logs)

    @classmethod
    def describe(cls, connection: Connection) -> dict[str, Any]:
        return {"sessions": STORE.count(connection), "profiles": profiles.count(connection)}
