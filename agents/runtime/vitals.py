"""A child's tie to the supervisor. It doesn't use the broker, whose death must not look like a hang."""

import asyncio
import mmap
import os
import select
import signal
import struct
import time

RESTART = 75  # the exit status of a child that was asked to restart
WORN = 76  # and of one that makes way for a fresh fork, to give its memory back
PULSE_S = 4.0  # for a process with nothing to do: most of an idle daemon's cost is waking up

_SIGN = struct.Struct("d?")  # when, and whether from a standby


def signal_pipe() -> tuple[int, int]:
    """A pipe that gets a byte for each signal that this process handles, so that a wait can end on one."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    return reading, writing


class Pulse:
    """The time of a child's last sign of life, in memory shared across the fork."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _SIGN.size)

    def beat(self, *, standby: bool = False) -> None:
        _SIGN.pack_into(self._memory, 0, time.monotonic(), standby)

    def last(self) -> float | None:
        """None until the child is ready."""
        return float(_SIGN.unpack_from(self._memory)[0]) or None

    def is_standby(self) -> bool:
        return bool(_SIGN.unpack_from(self._memory)[1])


class Vitals:
    """The child's side. It beats once it is ready, then at least every few seconds, until told to stop."""

    def __init__(self, pulse: Pulse, lifeline: int, stays_until: float = 0.0) -> None:
        self.beat = pulse.beat
        self.stays_until = stays_until  # by the monotonic clock, however worn it is
        # Files that turn readable for good: on SIGTERM, and when the supervisor dies.
        self.alarms = signal_pipe()[0], lifeline
        signal.signal(signal.SIGTERM, lambda *_: None)
        self._watch = select.poll()
        for alarm in self.alarms:
            self._watch.register(alarm, select.POLLIN)

    def should_stop(self, within_s: float = 0) -> bool:
        return bool(self._watch.poll(within_s * 1000))

    async def rest(self, seconds: float) -> None:
        """Sleep, but no longer than until the process should stop."""
        loop, alarmed = asyncio.get_running_loop(), asyncio.Event()
        for alarm in self.alarms:
            loop.add_reader(alarm, alarmed.set)
        timer = loop.call_later(seconds, alarmed.set)
        try:
            await alarmed.wait()
        finally:
            timer.cancel()
            for alarm in self.alarms:
                loop.remove_reader(alarm)
