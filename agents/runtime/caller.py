"""The asking side of the bus, for code that runs in an event loop."""

import asyncio
import os
import secrets
import threading
import time
from typing import Any

from agents.runtime.bus import Connect
from agents.runtime.calls import Call
from agents.runtime.messages import HEARTBEATS, Heartbeat, Reply, Request
from core.errors import Refusal

SILENT_AFTER_S = 45  # longer than the supervisor takes to replace an agent that hangs
BROKER_DOWN_S = 15


class Caller:
    """Sends calls until they are answered, and keeps each instance's last heartbeat."""

    def __init__(self, connect: Connect) -> None:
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
        asked_at, patience = time.monotonic(), 0.25  # longer than a piece of a log takes
        try:
            while not answer.done():
                silence_s = min(time.monotonic() - asked_at, self.silence_s(subject))
                if silence_s > (BROKER_DOWN_S if self.trouble else SILENT_AFTER_S):
                    raise Refusal(self.trouble or f"Agent {agent} does not answer. Run: smarttarget status")
                self._bus.publish(subject, request)
                await asyncio.wait([answer], timeout=patience)
                patience = min(1.0, patience * 2)
        finally:
            del self._waiting[request.id]
        reply = answer.result()
        if reply.refusal is not None:
            raise Refusal(reply.refusal)
        return reply.result

    def close(self) -> None:
        self._closing = True
        os.close(self._alarm_end)
        self._listener.join()
        os.close(self._alarm)
        self._bus.close()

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
