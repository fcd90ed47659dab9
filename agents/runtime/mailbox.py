"""An agent's end of the calls that come through the database, when the broker can't be heard."""

import os
import threading
import time
from collections import deque
from collections.abc import Collection
from contextlib import suppress

import msgspec

from agents.runtime.bus import Bus
from agents.runtime.messages import Reply, Request
from storage.admin import calls
from storage.db.database import Database, Unavailable

IDLE_POLL_S, ALERT_POLL_S = 2.0, 0.2
ALERT_S = 30  # after a call has come this way
BEAT_S = 5


class Mailbox:
    """It has a thread of its own, since a database that hangs must not stop the process's pulse."""

    def __init__(self, database: Database, subjects: Collection[str], bus: Bus) -> None:
        self._database, self._subjects, self._bus = database, subjects, bus
        self._requests: deque[Request] = deque()
        self._replies: deque[Reply] = deque()
        self._taken: set[str] = set()
        self._beat_at = self._alert_until = 0.0
        self._due = threading.Event()
        self.doorbell, self._doorbell_end = os.pipe()  # holds a byte for each request
        threading.Thread(target=self._run, name="mailbox", daemon=True).start()

    def receive(self) -> Request | None:
        if not self._requests:
            return None
        os.read(self.doorbell, 1)
        return self._requests.popleft()

    def send(self, reply: Reply) -> None:
        """It is stored only if its call came this way."""
        if reply.id in self._taken:
            self._replies.append(reply)
            self._due.set()

    def _run(self) -> None:
        while True:
            with suppress(Unavailable):
                self._store_replies()
                self._collect()
            is_alert = self._bus.trouble or time.monotonic() < self._alert_until
            self._due.wait(ALERT_POLL_S if is_alert else IDLE_POLL_S)
            self._due.clear()

    def _store_replies(self) -> None:
        while self._replies:
            reply = self._replies[0]
            with self._database.write() as connection:
                calls.answer(connection, reply.id, msgspec.msgpack.encode(reply))
            self._replies.popleft()

    def _collect(self) -> None:
        with self._database.glance() as connection:
            found = calls.waiting(connection, self._subjects)
        requests = []
        for data in found:
            with suppress(msgspec.DecodeError):  # from a node of another release
                requests.append(msgspec.msgpack.decode(data, type=Request))
        now, before, self._taken = time.monotonic(), self._taken, {request.id for request in requests}
        for request in requests:
            if request.id not in before:
                self._requests.append(request)
                os.write(self._doorbell_end, b"1")
                self._alert_until = now + ALERT_S
        if not before:
            self._beat_at = now + BEAT_S
        elif self._taken and now >= self._beat_at:
            self._beat_at = now + BEAT_S
            with self._database.write() as connection:
                calls.beat(connection, self._taken)
