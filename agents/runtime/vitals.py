"""A child's tie to the supervisor. It doesn't use the broker, whose death must not look like a hang."""

import mmap
import select
import signal
import struct
import time

RESTART = 75  # the exit status of a child that was asked to restart

_TIME = struct.Struct("d")


class Pulse:
    """The time of a child's last sign of life, in memory shared across the fork."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _TIME.size)

    def beat(self) -> None:
        _TIME.pack_into(self._memory, 0, time.monotonic())

    def last(self) -> float | None:
        """None until the child is ready."""
        return float(_TIME.unpack_from(self._memory)[0]) or None


class Vitals:
    """The child's side. It beats once it is ready, then at least every few seconds, until told to stop."""

    def __init__(self, pulse: Pulse, lifeline: int) -> None:
        self.beat = pulse.beat
        self._lifeline = select.poll()
        self._lifeline.register(lifeline, select.POLLIN)  # a pipe that closes when the supervisor dies
        self._terminated = False
        signal.signal(signal.SIGTERM, self._terminate)

    def _terminate(self, *_: object) -> None:
        self._terminated = True

    def should_stop(self) -> bool:
        return self._terminated or bool(self._lifeline.poll(0))
