"""Agent D1."""

import time
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import count
from typing import Any

import msgspec

from agents.runtime.agent import Context, Effect
from agents.runtime.memory import release_freed_memory
from agents.runtime.messages import News
from agents.usage_miner import UsageMiner
from core.common.clock import SKEW_S, apart
from core.common.events import AdEvent, Kind
from core.content.space import ContentModel
from core.learning.examples import placed
from core.learning.model import PRIOR
from core.learning.trainer import Settled, Trainer
from core.usage.growth import enough_clicking
from core.usage.pairing import with_pages_read
from core.usage.patterns import Patterns
from core.usage.response import measure_response
from core.usage.sessions import AdSession
from storage.content import documents
from storage.db import clock
from storage.db.blobs import Published
from storage.db.database import Connection
from storage.events import ad_events
from storage.models import clicks
from storage.models.clicks import CLICK_MODEL, SETTLED, ClickTraining
from storage.models.concepts import CONTENT
from storage.models.patterns import CLUSTERING, RESPONSE, last_run
from storage.visitors import ad_sessions, sessions

MAX_SESSIONS = 1_000_000  # the newest
EVENTS_AT_ONCE = 10_000
REST_S, PATIENCE_S = 10, 600  # the least time between trainings, and the most while there is news
REST_RATIO = 30  # to the CPU time of the last training, so that heavy traffic doesn't keep a core busy


class AdPatterns(UsageMiner):
    name = "D1"
    job = "Measures how each visiting pattern responds to ads, and trains the click model"
    wakes_on = (News.AD_SESSIONS, News.PATTERNS)
    store = ad_sessions.STORE
    patience_s = 180.0  # longer than D2's, whose new patterns bring a run anyway

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._trained_at = self._followed_at = time.time()
        self._rest_s: float = REST_S
        self._content: Published[ContentModel] | None = None  # held only while imported events are read
        self._generations: tuple[int, int] | None = None
        self._reread = False

    @classmethod
    def generation(cls, connection: Connection) -> int:
        return CLUSTERING.version(connection)

    def other_inputs(self, connection: Connection) -> object:
        return sessions.STORE.log.end(connection), sessions.STORE.count(connection)

    def work(self) -> bool:
        if self._follow():
            return True
        now, trainer = time.time(), self._trainer
        ripe_before, waited_s = now - self.settings.model.click_wait_s, apart(self._trained_at, now)
        if waited_s >= PATIENCE_S or (waited_s >= self._rest_s and trainer.is_due(ripe_before)):
            self._train(ripe_before)
        return super().work()

    def catch_up(self) -> None:
        self.refresh()
        self.repeat(self._follow)
        self._train(float("inf"))

    @classmethod
    def backlog(cls, connection: Connection) -> int:
        return super().backlog(connection) + ad_events.LOG.backlog(connection, cls.name)

    # The click model.

    @cached_property
    def _trainer(self) -> Trainer:
        """Its window is only in memory: after a restart, the log is read again from where that began."""
        settled, model = SETTLED.load(self.database), CLICK_MODEL.load(self.database)
        with self.database.read() as connection:
            position = clicks.last_training(connection).position
        return Trainer(settled.value if settled else Settled(), model.value if model else PRIOR, position)

    def _follow(self) -> bool:
        """Hand the trainer the next events, and say whether there may be more."""
        self._notice_new_models()
        now = time.time()
        if now < self._followed_at - SKEW_S:  # or impressions that are dated ahead would hold up the rest
            self._read_again()
        log, trainer, self._followed_at = ad_events.NUMBERED, self._trainer, now
        with self.database.read() as connection:
            rows = log.rows(connection, trainer.read_through, EVENTS_AT_ONCE)
            cursor = log.position(connection, self.name)
        if rows:
            trainer.add(self._placed({event.id: event for event in rows}), now)
            if trainer.is_overfull(ripe_before := now - self.settings.model.click_wait_s):
                trainer.settle(self._for_ageing(now), ripe_before)
                release_freed_memory()
        if trainer.read_through > cursor:
            with self.database.mining() as connection:
                log.advance(connection, self.name, trainer.read_through)
        if len(rows) < EVENTS_AT_ONCE:
            self._content = None
        return len(rows) == EVENTS_AT_ONCE

    def _notice_new_models(self) -> None:
        """A log is often imported before its pages and patterns are mined, so it is read again afterwards."""
        with self.database.read() as connection:
            generations = CONTENT.version(connection), CLUSTERING.version(connection)
        if self._generations not in (None, generations) and self._trainer.window().imported.any():
            self._read_again()
        self._generations = generations

    def _read_again(self) -> None:
        old, self._reread = self._trainer, True
        self._trainer = Trainer(old.settled, old.model, old.trained_through)

    def _for_ageing(self, now: float) -> float:
        """What has faded with age doesn't come back when the clock does."""
        with self.database.read() as connection:
            return clock.no_later_than_trusted(connection, now)

    def _placed(self, events: dict[int, AdEvent]) -> list[tuple[int, AdEvent]]:
        imported = {
            at: event for at, event in events.items() if event.imported and event.kind is Kind.IMPRESSION
        }
        if imported:
            self._content = CONTENT.refresh(self.database, self._content)
            content = self._content.value if self._content else None
            events.update(
                zip(imported, placed(list(imported.values()), content, self._patterns()), strict=True)
            )
        return list(events.items())

    def _train(self, ripe_before: float) -> None:
        trainer, self._trained_at = self._trainer, time.time()
        began = time.thread_time()
        trainer.train(self._for_ageing(self._trained_at), ripe_before, again=self._reread)
        self._rest_s = max(REST_S, REST_RATIO * (time.thread_time() - began))
        self._reread = False
        release_freed_memory()
        with self.database.read() as connection:
            last = clicks.last_training(connection)
        if trainer.settled.position > last.settled:
            SETTLED.publish(self.database, trainer.settled)
        training = ClickTraining(
            self._trained_at,
            trainer.trained_through,
            trainer.settled.position,
            trainer.model.version,
            trainer.check or last.check,
        )
        if training.version > last.version:
            CLICK_MODEL.publish(self.database, trainer.model, lambda c: clicks.note_training(c, training))
            self.announce(News.RESPONSE)
        elif (training.position, training.settled) != (last.position, last.settled):
            with self.database.mining() as connection:
                clicks.note_training(connection, training)

    # The patterns' response.

    def _patterns(self) -> Patterns:
        clustering = CLUSTERING.load(self.database)
        return clustering.value.patterns if clustering else Patterns.empty()

    def mine(self, note_run: Callable[[int], Effect]) -> None:
        patterns, counter = self._patterns(), count()
        with self.database.read() as connection:
            newest = enough_clicking(self._sessions(connection))
            counted = (session for session, _ in zip(newest, counter, strict=False))
            response = measure_response(patterns, counted, documents.aliases(connection))
        RESPONSE.publish(self.database, response, note_run(next(counter)))
        self.announce(News.RESPONSE)

    def _sessions(self, connection: Connection) -> Iterator[AdSession]:
        for who in ad_sessions.newest_visitors(connection, MAX_SESSIONS):
            yield from with_pages_read(
                ad_sessions.STORE.of_visitors(connection, who).values(),
                sessions.STORE.of_visitors(connection, who).values(),
                self.settings.usage.session_gap_s,
            )

    @classmethod
    def describe(cls, connection: Connection) -> dict[str, Any]:
        run, training = last_run(connection, cls.name), clicks.last_training(connection)
        return {
            "version": RESPONSE.version(connection),
            "patterns_version": run.generation,
            "ad_sessions": run.sessions,
            "mined_at": RESPONSE.stored_at(connection),
            "click_model": training.version,
            "trained_at": training.at or None,
            "held_out": msgspec.to_builtins(training.check),
        }
