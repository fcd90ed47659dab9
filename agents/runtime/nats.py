"""The bus of several machines: NATS, on a thread of its own."""

import asyncio
import logging
import os
import select
import ssl
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec
from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from agents.runtime.envelopes import Envelopes
from agents.runtime.messages import Message
from core.common.connection_urls import without_secrets
from core.common.errors import UserError
from core.common.ids import stable_id

RETRY_S = 0.5

_LAST_WORDS_S = 0.05
_MOST_WAITING = 1000  # messages, each way
_FAILURES = errors.Error, OSError, TimeoutError


logging.getLogger("asyncio").setLevel(logging.ERROR)  # it warns whenever this client ends a TLS connection


class Unreachable(UserError):
    """The broker may only be down."""


def _options(url: str) -> dict[str, Any]:
    parts = urlsplit(url)
    login, _, hosts = parts.netloc.rpartition("@")
    user, has_password, password = map(unquote, login.partition(":"))
    options: dict[str, Any] = {
        "servers": [
            f"{parts.scheme}://{host if ':' in host else f'{host}:4222'}" for host in hosts.split(",")
        ],
        "name": "smarttarget",
        "ping_interval": 5,
        "reconnect_time_wait": 0,
        "max_reconnect_attempts": 1,
        "allow_reconnect": False,  # it would keep what is published meanwhile, and give up on some errors
        **({"user": user, "password": password} if has_password else {"token": user or None}),
    }
    files = dict(parse_qsl(parts.query))
    if files.keys() - {"ca", "cert", "key"}:
        raise UserError("The broker's address takes only the parameters ca, cert and key.")
    if files or parts.scheme == "tls":
        try:
            options["tls"] = ssl.create_default_context(cafile=files.get("ca"))
            if "cert" in files:
                options["tls"].load_cert_chain(files["cert"], files.get("key"))
        except OSError as error:
            raise UserError(f"The broker's ca, cert or key can't be read: {error.strerror}.") from None
    return options


def _error(broker: str, cause: Exception) -> UserError:
    if isinstance(cause, BrokenPipeError | ConnectionResetError):  # before its reason could be read
        return UserError(f"The broker {broker} hung up. Authorization may have failed.")
    is_down = isinstance(cause, OSError) and not isinstance(cause, ssl.SSLError)
    said = str(cause).removeprefix("nats: ") or "it does not answer"
    return (Unreachable if is_down else UserError)(f"The broker {broker} can't be used: {said}")


async def _connect(url: str, closed: asyncio.Event) -> Client:
    client, failures = Client(), list[Exception]()

    async def note(error: Exception) -> None:
        failures[:] = [error]

    async def on_close() -> None:
        closed.set()

    try:
        await client.connect(**_options(url), error_cb=note, closed_cb=on_close)
    except (*_FAILURES, ValueError) as error:
        with suppress(*_FAILURES, AssertionError):
            await client.close()
        raise _error(without_secrets(url), failures[0] if failures else error) from None
    return client


def check(url: str) -> None:
    async def connect_once() -> None:
        await (await _connect(url, asyncio.Event())).close()

    asyncio.run(connect_once())


class NatsBus:
    def __init__(self, url: str, key: bytes, subjects: Iterable[str]) -> None:
        """Only buses with the same `key` hear each other, so installations can share a broker."""
        self.trouble: str | None = None
        self._url, self._subjects, self._envelopes = url, list(subjects), Envelopes(key)
        self._prefix = f"smarttarget.{stable_id('bus', key=key):x}."
        self._decoder: msgspec.msgpack.Decoder[Message] = msgspec.msgpack.Decoder(Message)
        self._inbox: deque[bytes] = deque()
        self._doorbell, self._doorbell_end = os.pipe()  # holds a byte for each message in the inbox
        self._outbox: asyncio.Queue[tuple[str, bytes]] = asyncio.Queue(_MOST_WAITING)
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._stay_connected())
        self._thread = threading.Thread(target=self._run, name="bus", daemon=True)
        self._thread.start()

    def publish(self, subject: str, message: Message) -> None:
        with suppress(RuntimeError):  # it has been closed
            self._loop.call_soon_threadsafe(self._queue, subject, msgspec.msgpack.encode(message))

    def receive(self, timeout: float, alarms: Iterable[int] = ()) -> Message | None:
        poller = select.poll()
        for each in (self._doorbell, *alarms):
            poller.register(each, select.POLLIN)
        if self._doorbell not in dict(poller.poll(max(0, timeout * 1000))):
            return None
        os.read(self._doorbell, 1)
        try:
            return self._decoder.decode(self._inbox.popleft())
        except msgspec.DecodeError:  # from a node of another release
            return None

    def close(self) -> None:
        self._loop.call_soon_threadsafe(lambda: self._loop.call_later(_LAST_WORDS_S, self._task.cancel))
        self._thread.join(1)

    def _run(self) -> None:
        with suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._task)
        self._loop.close()

    def _queue(self, subject: str, data: bytes) -> None:
        if not (self.trouble or self._outbox.full()):
            self._outbox.put_nowait((self._prefix + subject, data))

    async def _take(self, part: Msg) -> None:
        data = self._envelopes.open(part.subject, part.data)
        if data and len(self._inbox) < _MOST_WAITING:
            self._inbox.append(data)
            os.write(self._doorbell_end, b"1")

    async def _stay_connected(self) -> None:
        while True:
            try:
                await self._converse(await _connect(self._url, closed := asyncio.Event()), closed)
            except UserError as error:
                self.trouble = str(error)
            except _FAILURES:
                pass  # the next attempt gives the cause
            while not self._outbox.empty():
                self._outbox.get_nowait()
            await asyncio.sleep(RETRY_S)

    async def _converse(self, client: Client, closed: asyncio.Event) -> None:
        async def send() -> None:
            with suppress(*_FAILURES):
                while True:
                    subject, data = await self._outbox.get()
                    for part in self._envelopes.seal(subject, data, client.max_payload):
                        await client.publish(subject, part)
            closed.set()

        sending = asyncio.create_task(send())
        try:
            for subject in self._subjects:
                await client.subscribe(self._prefix + subject, cb=self._take)
            self.trouble = None
            await closed.wait()
        finally:
            sending.cancel()
            await client.close()
