"""The asking side of the bus, for code that runs in an event loop."""

import asyncio
import os
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import msgspec

from agents.runtime.bus import Connect
from agents.runtime.calls import Call, may_be_stored
from agents.runtime.messages import HEARTBEATS, Heartbeat, Reply, Request
from core.common.errors import UserError
from storage.admin import calls
from storage.db.database import Database, Unavailable

SILENT_AFTER_S = 45  # longer than the supervisor takes to replace an agent that hangs
BROKER_DOWN_S = 15
UNHEARD_S = 7  # even an idle agent beats more often
UNACKNOWLEDGED_S = 1.5  # an agent beats whenever a call that it is working on is repeated

_POLL_S = 0.1


class Caller:
    """Sends calls until they are answered, and keeps each instance's last heartbeat.

    A call that the broker does not seem to carry goes through the database too.
    """

    def __init__(self, connect: Connect, database: Database) -> None:
        self._database = database
        self._courier = ThreadPoolExecutor(1, "courier")  # one, so a call is posted before it is withdrawn
        self.heartbeats: dict[str, Heartbeat] = {}
        self._heard_at: dict[str, float] = {}
        self._began_at = time.monotonic()
        self._inbox = f"reply.{secrets.token_hex(8)}"
        self._bus = connect([self._inbox, HEARTBEATS])
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[str, asyncio.Future[Reply]] = {}
        self._closing = False
        self._alarm, self._alarm_end = os.pipe()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    @property
    def trouble(self) -> str | None:
        return self._bus.trouble

    def silence_s(self, subject: str) -> float:
        """Since an agent's or an instance's last heartbeat, or since this began to listen."""
        return time.monotonic() - self._heard_at.get(subject, self._began_at)

    async def ask(self, agent: str, call: Call, instance: str = "") -> Any:
        """The answer of that instance or of any, however long the job, while it shows signs of life."""
        subject = instance or agent
        request = Request(secrets.token_hex(8), self._inbox, call)
        answer = self._waiting[request.id] = self._loop.create_future()
        alive_at, patience = time.monotonic(), 0.25  # longer than a piece of a log takes
        detour: asyncio.Task[None] | None = None

        def note_life() -> None:
            nonlocal alive_at
            alive_at = time.monotonic()

        try:
            while not answer.done():
                silence_s = min(time.monotonic() - alive_at, unheard_s := self.silence_s(subject))
                is_lost = self.trouble or unheard_s > UNHEARD_S or silence_s > UNACKNOWLEDGED_S
                if is_lost and not detour and may_be_stored(call):
                    detour = asyncio.create_task(self._through_database(subject, request, note_life))
                if self.trouble and not detour and silence_s > BROKER_DOWN_S:
                    raise UserError(
                        f"{self.trouble}. This needs the broker, since its data may not be stored."
                    )
                if silence_s > SILENT_AFTER_S:
                    raise UserError(
                        f"Agent {agent} does not answer, but may yet do this. Run: smarttarget status"
                    )
                self._bus.publish(subject, request)
                await asyncio.wait([answer], timeout=patience)
                patience = min(1.0, patience * 2)
        finally:
            del self._waiting[request.id]
            if detour:
                detour.cancel()
                self._courier.submit(self._withdraw, request.id)
        reply = answer.result()
        if reply.error is not None:
            raise UserError(reply.error)
        return reply.result

    async def _through_database(self, subject: str, request: Request, note_life: Callable[[], None]) -> None:
        post_at, seen = 0.0, 0

        def look() -> tuple[int, bytes | None]:
            nonlocal post_at
            if time.monotonic() >= post_at:
                with self._database.write() as connection:
                    calls.post(connection, request.id, subject, msgspec.msgpack.encode(request))
                post_at = time.monotonic() + calls.LAPSES_AFTER_S / 3
            with self._database.glance() as connection:
                return calls.progress(connection, request.id)

        while True:
            with suppress(Unavailable):
                beats, reply = await self._loop.run_in_executor(self._courier, look)
                if reply:
                    return self._deliver(msgspec.msgpack.decode(reply, type=Reply))
                if seen != (seen := beats):
                    note_life()
            await asyncio.sleep(_POLL_S)

    def _withdraw(self, id: str) -> None:
        with suppress(Unavailable), self._database.write() as connection:  # it lapses anyway
            calls.withdraw(connection, id)

    def close(self) -> None:
        self._closing = True
        os.close(self._alarm_end)
        self._listener.join()
        os.close(self._alarm)
        self._bus.close()
        self._courier.shutdown(wait=False)

    def _listen(self) -> None:
        while not self._closing:
            match self._bus.receive(SILENT_AFTER_S, [self._alarm]):
                case Heartbeat() as heartbeat:  # no need to wake the loop
                    self.heartbeats[heartbeat.instance] = heartbeat
                    self._heard_at[heartbeat.agent] = self._heard_at[heartbeat.instance] = time.monotonic()
                case Reply() as reply:
                    self._loop.call_soon_threadsafe(self._deliver, reply)

    def _deliver(self, reply: Reply) -> None:
        if (answer := self._waiting.get(reply.id)) and not answer.done():
            answer.set_result(reply)
