"""The base of all agents: a Pykka actor that works through the database in short steps."""

import logging
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec
import pykka

from agents.runtime.calls import Call, CatchUp
from agents.runtime.messages import Message, News, Reply, Request, Wake
from core.common.errors import UserError
from core.common.settings import Settings
from storage.admin import pauses
from storage.db.database import Connection, Database, Unavailable
from storage.db.work_queue import Log

T = TypeVar("T")

Effect = Callable[[Connection], None]

ATTEMPTS = 3  # at one record, before it is set aside
STALLED_AFTER_S = 900  # for one step; the longest is a clustering


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    publish: Callable[[str, Message], None]
    listener: socket.socket | None = None  # the public port, for M
    on_ready: Callable[["Agent"], None] = lambda agent: None  # Pykka's `start` returns even on failure
    has_peers: bool = False  # other instances of M may be serving
    home: Path | None = None


class Stopping(Exception):
    """The process is shutting down. Whoever asked will ask its successor."""


class Agent(pykka.ThreadingActor):
    """Subclasses implement `work`, and usually `backlog` and `describe`. Tests can call those directly."""

    name: ClassVar[str]
    job: ClassVar[str]
    wakes_on: ClassVar[tuple[News, ...]] = ()
    poll_s: ClassVar[float] = 5.0  # covers a lost wake-up, and drives scheduled work and an idle pulse
    rest_s: ClassVar[float] = 0.1  # the least time between wake-ups, so that steady traffic comes in batches
    niceness: ClassVar[int] = 5
    works_alone: ClassVar[bool] = True  # of all its instances, one is active and the others stand by

    use_daemon_thread = True

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self.settings = context.settings
        self.database = context.database
        self.log = logging.getLogger(self.name)
        self.woken = threading.Event()  # a `Wake` is in the inbox, so another would add nothing
        self.stopping = threading.Event()
        self.paused = False
        self.trouble: str | None = None
        self.errors: deque[str] = deque(maxlen=10)
        self.step_began: float | None = None

    # What a subclass provides.

    def prepare(self) -> None:
        """Get ready, on the actor's thread. The agent counts as running only afterwards."""

    def work(self) -> bool:
        """Do one bounded step of whatever is due, and say whether more is waiting."""
        raise NotImplementedError

    def catch_up(self) -> None:
        """Do all that is waiting, due or not. Miners that wait for volume override this."""
        self.repeat(self.work)

    def answer(self, call: Call) -> object:
        """Serve a call, on the actor's thread. Raise `UserError` to say no."""
        if not isinstance(call, CatchUp):
            raise TypeError(f"{self.name} does not take {type(call).__name__}")
        self.catch_up()
        return None

    @classmethod
    def backlog(cls, connection: Connection) -> int:
        """How much is waiting. The admin server asks, so the answer comes even from a busy or dead agent."""
        return 0

    @classmethod
    def advice(cls, connection: Connection) -> str | None:
        """What the operator should know although nothing has failed, for `status`."""
        return None

    @classmethod
    def describe(cls, connection: Connection) -> dict[str, Any]:
        """Facts from the database for `inspect`, as plain JSON values. Times have names that end in `_at`."""
        return {}

    def gauges(self) -> dict[str, Any]:
        """Facts from memory for `inspect`. Another thread calls this often: it must not block."""
        return {}

    def complaint(self) -> str | None:
        """Why the agent's work is failing now, for `status`."""
        return self.trouble

    def is_replaceable(self) -> bool:
        """Whether a new process could go on from here at no cost. After a large job, one then does."""
        return False

    def responsive(self) -> bool:
        """While this is false the process stops its pulse, and the supervisor soon replaces it."""
        began = self.step_began
        return began is None or time.monotonic() - began < STALLED_AFTER_S

    # What a subclass uses.

    def announce(self, *news: News) -> None:
        for subject in news:
            self.context.publish(subject, Wake())

    def repeat(self, step: Callable[[], bool]) -> None:
        """Take steps until one returns False. Long jobs do this, so that they can be stopped."""
        while step():
            if self.stopping.is_set():
                raise Stopping
            if self.paused:
                raise UserError(f"Agent {self.name} was paused. Run: smarttarget agent resume {self.name}")
            self.step_began = time.monotonic()

    def consume(self, log: Log[T], handle: Callable[[list[T]], Effect], batch: int = 1000) -> int:
        """Apply a log's next records exactly once, and return how many there were.

        `handle` does the slow part outside the write lock, and returns the effect to commit with the cursor.
        That is a `mining` write.
        """
        with self.database.read() as connection:
            rows = log.rows(connection, log.position(connection, self.name), batch)

        def apply(some: list[Any], attempts_left: int) -> None:
            try:
                effect = handle(log.records(some))
                with self.database.mining() as connection:
                    effect(connection)
                    log.advance(connection, self.name, some[-1].id)
            except Unavailable:
                raise
            except Exception as error:
                if len(some) > 1:  # halving finds the record at fault in a few commits
                    apply(some[: len(some) // 2], ATTEMPTS)
                    apply(some[len(some) // 2 :], ATTEMPTS)
                elif attempts_left > 1:
                    apply(some, attempts_left - 1)
                else:
                    with self.database.mining() as connection:
                        log.skip(connection, self.name, some[0].id, self.record(error))

        if rows:
            apply(rows, ATTEMPTS)
        return len(rows)

    def record(self, error: Exception) -> str:
        """Log an error, keep it for `inspect`, and return its wording."""
        expected = isinstance(error, UserError)
        wording = str(error) if expected else f"{type(error).__name__}: {error}"
        if wording != self.trouble:
            self.log.error("%s", wording, exc_info=None if expected else error)
            self.errors.append(f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} {wording}")
        return wording

    # The actor. An exception that escaped from here would stop it for good.

    def on_start(self) -> None:
        self._read_pause()
        self.prepare()
        self.context.on_ready(self)

    def _read_pause(self) -> None:
        with self.database.glance() as connection:
            self.paused = self.name in pauses.paused(connection)

    def on_receive(self, message: Wake | Request) -> Reply | None:
        self.step_began = time.monotonic()
        try:
            return self._serve(message) if isinstance(message, Request) else self._step()
        finally:
            self.step_began = None

    def wake(self) -> None:
        if not self.woken.is_set():
            self.woken.set()
            self.actor_ref.tell(Wake())

    def _step(self) -> Reply | None:
        self.woken.clear()
        try:
            if self.database.is_shared:  # this node may have been cut off when the word came
                self._read_pause()
            if self.paused or self.stopping.is_set():
                return None
            if self.work():
                self.wake()  # behind any request that came meanwhile
            self.trouble = None
        except Stopping:
            pass
        except Exception as error:
            self.trouble = self.record(error)
        return None

    def _serve(self, request: Request) -> Reply | None:
        try:
            if self.stopping.is_set():
                return None
            return Reply(request.id, msgspec.to_builtins(self.answer(request.call)))
        except Stopping:
            return None
        except UserError as error:
            return Reply(request.id, error=str(error))
        except Exception as error:
            return Reply(request.id, error=f"Agent {self.name} failed: {self.record(error)}")
