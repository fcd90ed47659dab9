"""What Agents D1 and D2 share: each remakes a model from the newest sessions, by volume and on a schedule."""

import time
from collections.abc import Callable
from typing import Any, ClassVar

from agents.runtime.agent import Agent, Context, Effect
from agents.runtime.memory import release_freed_memory
from core.common.clock import apart
from core.common.ids import stable_id
from core.usage.growth import Growth, rested_at
from storage.db.database import Connection
from storage.models.patterns import MiningRun, last_run, save_run
from storage.visitors.session_store import SessionStore


class UsageMiner(Agent):
    store: ClassVar[SessionStore[Any, Any]]  # whose growth makes a run due
    patience_s: ClassVar[float]  # the longest between runs under a flow that never goes quiet
    rest_s = 1.0
    niceness = 10

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._added = 0
        self._added_at = time.monotonic()
        self._checked_at = 0.0
        self._rested_at = float("-inf")

    # What a subclass provides.

    @classmethod
    def generation(cls, connection: Connection) -> int:
        """The version of the model that this one builds on. A new one makes a run due at once."""
        return 0

    def other_inputs(self, connection: Connection) -> object:
        """Whatever else the model depends on, as a value with a stable `repr`."""
        raise NotImplementedError

    def mine(self, note_run: Callable[[int], Effect]) -> None:
        """Make the model, and publish it in one transaction with `note_run` of the sessions that it read."""
        raise NotImplementedError

    # When to run.

    @classmethod
    def _growth(cls, connection: Connection, last: MiningRun) -> Growth:
        added = cls.store.log.count_after(connection, last.position)
        if cls.generation(connection) != last.generation:
            return Growth(0, max(added, 1))
        return Growth(last.sessions, added)

    @classmethod
    def backlog(cls, connection: Connection) -> int:
        growth = cls._growth(connection, last_run(connection, cls.name))
        return growth.added if growth.real else 0

    def work(self) -> bool:
        with self.database.read() as connection:
            last = last_run(connection, self.name)
            growth = self._growth(connection, last)
        now = time.monotonic()
        if growth.added != self._added:
            self._added, self._added_at = growth.added, now
        waited_s = apart(self._checked_at or last.at, time.time())
        scheduled = last.at > 0 and waited_s >= self.settings.usage.refresh_s
        due = scheduled or growth.due(now - self._added_at, waited_s, self.patience_s)
        if due and now >= self._rested_at:
            began = time.thread_time()
            self.refresh()
            self._rested_at = rested_at(self._rested_at, now, time.thread_time() - began)
        return False

    def catch_up(self) -> None:
        self.refresh()

    def refresh(self) -> None:
        # What arrives between this look and the miner's own is mined now and again next time: never missed.
        at = time.time()
        with self.database.read() as connection:
            last = last_run(connection, self.name)
            position, generation = self.store.log.end(connection), self.generation(connection)
            inputs = position, self.store.count(connection), generation, self.other_inputs(connection)
        fingerprint = stable_id(repr(inputs))

        def note_run(sessions: int) -> Effect:
            run = MiningRun(at, position, sessions, generation, fingerprint)
            return lambda connection: save_run(connection, self.name, run)

        if fingerprint != last.fingerprint:
            self.mine(note_run)
            release_freed_memory()
        self._checked_at = at
