"""Publish and subscribe through a broker. Delivery is at most once."""

from collections.abc import Callable, Iterable
from typing import Protocol

from agents.runtime.messages import Message


class Bus(Protocol):
    trouble: str | None  # why the broker can't be reached, where that is known

    def publish(self, subject: str, message: Message) -> None:
        """Never blocks, and may be called from any thread."""

    def receive(self, timeout: float, alarms: Iterable[int] = ()) -> Message | None:
        """The next message on a subscribed subject. Only one thread may call this.

        It gives up early if one of the `alarms`, which are file descriptors, is readable or closed.
        """

    def close(self) -> None: ...


Connect = Callable[[Iterable[str]], Bus]  # takes the subjects to subscribe to
