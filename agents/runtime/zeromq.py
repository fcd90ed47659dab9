"""The bus of one machine: ZeroMQ's stock proxy, on Unix sockets."""

import math
import threading
from collections.abc import Iterable

import msgspec
import zmq

from agents.runtime.messages import Message

# Relative to the home folder, where the daemon's processes run: a socket's path is limited to about
# 100 bytes, and the home's own path may be longer. Only the owner can enter that folder.
_INBOUND = "ipc://broker-in.sock"
_OUTBOUND = "ipc://broker-out.sock"


def _frame(subject: str) -> bytes:
    return subject.encode() + b"\0"  # ZeroMQ matches prefixes


class ZeroMqBus:
    trouble: str | None = None  # the supervisor knows, since the broker is its child

    def __init__(self, subjects: Iterable[str]) -> None:
        self._context = zmq.Context()
        self._out = self._context.socket(zmq.PUB)
        self._out.connect(_INBOUND)
        self._in = self._context.socket(zmq.SUB)
        for subject in subjects:
            self._in.subscribe(_frame(subject))
        self._in.connect(_OUTBOUND)
        self._sending = threading.Lock()
        self._decoder: msgspec.msgpack.Decoder[Message] = msgspec.msgpack.Decoder(Message)

    def publish(self, subject: str, message: Message) -> None:
        data = msgspec.msgpack.encode(message)
        with self._sending:
            if not self._out.closed:
                self._out.send_multipart([_frame(subject), data])

    def receive(self, timeout: float, alarms: Iterable[int] = ()) -> Message | None:
        poller = zmq.Poller()
        for each in (self._in, *alarms):
            poller.register(each, zmq.POLLIN)
        if self._in not in dict(poller.poll(max(0, math.ceil(timeout * 1000)))):
            return None
        return self._decoder.decode(self._in.recv_multipart()[1])

    def close(self) -> None:
        with self._sending:
            self._context.destroy(linger=200)


def start_broker() -> threading.Thread:
    """Run ZeroMQ's stock proxy for as long as this process lives."""
    context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
    inbound, outbound = context.socket(zmq.XSUB), context.socket(zmq.XPUB)
    inbound.bind(_INBOUND)
    outbound.bind(_OUTBOUND)
    thread = threading.Thread(target=zmq.proxy, args=(inbound, outbound), daemon=True)
    thread.start()
    return thread
