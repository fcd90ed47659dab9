"""Agent P1."""

import time
from collections.abc import Sequence
from itertools import chain
from typing import Any
from zoneinfo import ZoneInfo

from agents.runtime.agent import Agent, Context, Effect
from agents.runtime.messages import News
from core.campaigns.schedule import day_at
from core.common.events import AdEvent
from core.reporting.tallies import quarter_of
from core.usage.sessions import ad_sessions_of
from storage.billing import months
from storage.db.database import Connection
from storage.db.schema import chunked
from storage.events import ad_events
from storage.reporting import experiments, fees, month_sums, rollups, tallies
from storage.visitors import stale
from storage.visitors.ad_sessions import STORE

EVENTS_AT_ONCE = 8000
TALLIES_AT_ONCE = 10
VISITORS_AT_ONCE = 200
COMPACT_EVERY = 50_000  # events; each adds up to two bytes to the sketches of reach that it touches
SKETCHES_AT_ONCE = 500
MOST_DAYS_AHEAD = 3  # with totals for more future days than this, it is the clock that has fallen behind


class AdSessions(Agent):
    name = "P1"
    job = "Turns ad events into sessions and report totals"
    wakes_on = (News.AD_EVENTS,)
    poll_s = 3.0  # reports stay under 5 s behind even while the broker is down
    rest_s = 3.0  # the cost of a batch is mostly in the totals that it touches, however often

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._uncompacted = 0
        self._days: set[str] = set()  # that those events touched
        self._dates_checked: tuple[int, str] | None = None  # in which quarter of an hour, up to which day
        self._has_divided = False
        self._unsummed: list[tuple[str, str]] = []  # months and dimensions
        self._months_checked: int | None = None  # in which quarter of an hour

    def work(self) -> bool:
        with self.database.read() as connection:
            waiting = tallies.LOG.count_after(connection, 0)
        events = self.consume(ad_events.NUMBERED, self._add, EVENTS_AT_ONCE)
        if waiting and not events:  # which would have taken them along
            effect = self._add([])
            with self.database.mining() as connection:
                effect(connection)
        self._mend_dates(time.time())
        self._tidy_past(time.time())
        self._uncompacted += events
        if self._uncompacted >= COMPACT_EVERY:
            self._compact()
        mended = self.consume(stale.AD_SESSIONS.log, self._mend, VISITORS_AT_ONCE)
        if events or mended:
            self.announce(News.AD_SESSIONS)
        return events == EVENTS_AT_ONCE or waiting > TALLIES_AT_ONCE or mended == VISITORS_AT_ONCE

    def _add(self, events: Sequence[AdEvent]) -> Effect:
        gap_s = self.settings.usage.session_gap_s
        with self.database.read() as connection:
            revision = STORE.adding(connection, ad_sessions_of(events, gap_s), gap_s)
            tallied, through = tallies.LOG.read(connection, 0, TALLIES_AT_ONCE)
            sums = rollups.additions(connection, events, chain(*tallied), self.settings.billing.timezone)
        self._days |= rollups.days_of(sums)

        def effect(connection: Connection) -> None:
            STORE.apply(connection, revision)
            rollups.add(connection, sums)
            fees.divide_after(connection, sums)
            tallies.discard(connection, through)
            experiments.add_events(connection, events, self.settings.billing)

        return effect

    def _mend_dates(self, now: float) -> None:
        """What was counted while the clock ran far ahead belongs to the day that it has come back to."""
        checking, timezone = (quarter_of(now), max(self._days, default="")), self.settings.billing.timezone
        if checking == self._dates_checked:
            return
        horizon = day_at(now + months.FAR_AHEAD_S, ZoneInfo(timezone))
        with self.database.read() as connection:
            ran_ahead = 0 < rollups.count_days_after(connection, horizon) <= MOST_DAYS_AHEAD
            ran_ahead = ran_ahead and months.has_come_back(connection, now, timezone)
        if ran_ahead:
            with self.database.write() as connection:
                rollups.move_days_after(connection, horizon, now, timezone)
            self._days = {day for day in self._days if day <= horizon.isoformat()}
        self._dates_checked = None if ran_ahead else checking

    def _tidy_past(self, now: float) -> None:
        """Months are summed one step at a time, so that new events never wait for long."""
        if not self._has_divided:
            with self.database.read() as connection:
                days = fees.days_undivided(connection)
            for day in days:
                with self.database.mining() as connection:
                    fees.divide_day(connection, day)
            self._has_divided = True
        if self._months_checked != quarter_of(now):
            today = day_at(now, ZoneInfo(self.settings.billing.timezone))
            with self.database.read() as connection:
                self._unsummed = month_sums.due(connection, f"{today:%Y-%m}")
            self._months_checked = quarter_of(now)
        if self._unsummed:
            month_sums.make(self.database, *self._unsummed.pop())

    def _compact(self) -> None:
        with self.database.read() as connection:
            rows = rollups.compactions(connection, self._days)
        for some in chunked(rows, SKETCHES_AT_ONCE):
            with self.database.mining() as connection:
                rollups.compact(connection, some)
        self._uncompacted, self._days = 0, set()

    def _mend(self, visitors: list[int]) -> Effect:
        who = set(visitors)
        with self.database.read() as connection:
            marked = stale.AD_SESSIONS.log.end(connection)
            events = STORE.consented_events(connection, who, self.name)
            rebuilt = ad_sessions_of(events, self.settings.usage.session_gap_s)
            revision = STORE.replacing(connection, who, rebuilt)

        def effect(connection: Connection) -> None:
            STORE.apply(connection, revision)
            stale.AD_SESSIONS.clear(connection, who, marked)

        return effect

    @classmethod
    def backlog(cls, connection: Connection) -> int:
        return sum(
            log.backlog(connection, cls.name) for log in (ad_events.LOG, stale.AD_SESSIONS.log, tallies.LOG)
        )

    @classmethod
    def describe(cls, connection: Connection) -> dict[str, Any]:
        return {"sessions": STORE.count(connection)}
