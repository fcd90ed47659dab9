"""Starts the daemon's processes, and replaces any that dies or hangs.

Children are forked from this process, which has imported their code and has no threads or connections. So
they share most of their memory, and a replacement is running within milliseconds.
"""

import logging
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, NoReturn

from agents.runtime.memory import prepare_to_fork
from agents.runtime.vitals import RESTART, WORN, Pulse, Vitals, signal_pipe
from core.common.errors import UserError
from storage.admin.nodes import Process

HUNG_AFTER_S = 15
START_WITHIN_S = 120
STOP_WITHIN_S = 10
CRASH_LOOP_S = 2  # a child that fails sooner than this after its start waits longer each time
MAX_BACK_OFF_S = 30
CRASHES_KEPT_S = 3600
WORN_SOON_S = 30  # after it was first free to leave
MAX_STAY_S = 3600

_HANDLED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD)

log = logging.getLogger("supervisor")


@dataclass(frozen=True)
class Role:
    name: str
    main: Callable[[Vitals], int]
    listener: socket.socket | None = None  # stays open here, so that clients wait through a restart


@dataclass
class _Child:
    role: Role
    pid: int | None = None
    pulse: Pulse = field(default_factory=Pulse)
    since: float = 0.0  # when it started, or when it is next to start
    restarts: int = 0
    quick_failures: int = 0
    quick_renewals: int = 0  # how many processes in a row were worn soon
    crashes: list[float] = field(default_factory=list)  # when it lately ended without being asked to

    @property
    def stays_until(self) -> float:
        return self.since + stay_s(self.quick_renewals)

    def state(self) -> Process:
        if self.pid is None:
            return Process(self.role.name, "restarting", None, self.restarts)
        if not self.pulse.last():
            return Process(self.role.name, "starting", self.pid, self.restarts)
        return Process(
            self.role.name, "standby" if self.pulse.is_standby() else "running", self.pid, self.restarts
        )


def name_process(name: str) -> None:
    """As `ps` shows it. On macOS, setproctitle loads system libraries that crash any process forked later."""
    if sys.platform != "darwin":
        from setproctitle import setproctitle

        setproctitle(f"smarttarget {name}")


def back_off_s(quick_failures: int) -> float:
    """Nothing at first, so that a few kills in a row cost no time."""
    return 0.0 if quick_failures < 3 else min(MAX_BACK_OFF_S, 0.25 * 2.0 ** min(quick_failures - 3, 10))


def stay_s(quick_renewals: int) -> float:
    """If each fresh process grows again at once, that memory is what its work needs. Replacing it would only
    make the next one load the same again."""
    return 0.0 if quick_renewals < 3 else min(MAX_STAY_S, 120 * 4.0 ** min(quick_renewals - 3, 10))


class Supervisor:
    def __init__(self, roles: Sequence[Role], private: Sequence[IO[str]] = ()) -> None:
        """`private` files, such as a lock that stands for this process, are closed in the children."""
        self._children = [_Child(role) for role in roles]
        self._private = private
        self._lifeline, self._lifeline_end = os.pipe()
        self._stopping = False

    def run(self, observe: Callable[[list[Process], dict[str, int]], None]) -> None:
        """Supervise until SIGTERM, SIGINT or SIGHUP.

        At least once a second, `observe` is given each child's state, and the last hour's crashes by name.
        """
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
                signal.signal(number, self._request_stop)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._signals = signal_pipe()
        prepare_to_fork()
        ever_up = False
        awake_since = looked_at = time.monotonic()
        try:
            while not self._stopping:
                now = time.monotonic()
                if now - looked_at > HUNG_AFTER_S / 3:  # all were suspended together, and nobody hung
                    awake_since = now
                looked_at = now
                for child in self._children:
                    self._tend(child, now, awake_since)
                    if not ever_up and child.quick_failures >= 3:
                        raise UserError(f"{child.role.name} can't start. The log gives the cause.")
                states = [child.state() for child in self._children]
                observe(
                    states, {each.role.name: len(each.crashes) for each in self._children if each.crashes}
                )
                settled = all(state.is_up for state in states)
                ever_up |= settled
                self._rest(1.0 if settled else 0.02)
        finally:
            self._stop_all()

    def _rest(self, seconds: float) -> None:
        """A signal ends it, such as that of a child's death."""
        if select.select([self._signals[0]], [], [], seconds)[0]:
            os.read(self._signals[0], 4096)

    def _request_stop(self, *_: object) -> None:
        self._stopping = True

    def _tend(self, child: _Child, now: float, awake_since: float) -> None:
        child.crashes = [at for at in child.crashes if now - at < CRASHES_KEPT_S]
        status = None if child.pid is None else _reap(child)
        if status == WORN:  # its successor takes over its pulse, and so the agent never shows as down
            child.quick_renewals = child.quick_renewals + 1 if now < child.stays_until + WORN_SOON_S else 0
            child.since = now
            self._fork(child)
        elif status is not None:
            pulsed = child.pulse.last()
            failed_quickly = status != RESTART and (pulsed is None or now - child.since < CRASH_LOOP_S)
            child.quick_failures = child.quick_failures + 1 if failed_quickly else 0
            child.restarts += 1
            if status != RESTART:
                child.crashes.append(now)
            child.since = now + back_off_s(child.quick_failures)
            log.warning("%s ended with status %d and will be restarted", child.role.name, status)
        if child.pid is None:
            if now >= child.since:
                child.pulse, child.since = Pulse(), now
                self._fork(child)
            return
        pulsed = child.pulse.last()
        if now - max(pulsed or child.since, awake_since) > (HUNG_AFTER_S if pulsed else START_WITHIN_S):
            log.warning("%s hangs, and is being killed", child.role.name)
            os.kill(child.pid, signal.SIGKILL)

    def _fork(self, child: _Child) -> None:
        with suppress(OSError):  # it may be a file on a full disk
            sys.stdout.flush()
        held = signal.pthread_sigmask(signal.SIG_BLOCK, _HANDLED)  # until the child has its own handlers
        try:
            child.pid = os.fork()
            if child.pid == 0:
                self._become(child)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, held)

    def _become(self, child: _Child) -> NoReturn:
        status = 1
        try:
            vitals = Vitals(child.pulse, self._lifeline, child.stays_until)
            for number in (signal.SIGINT, signal.SIGHUP):  # the supervisor stops the children in order
                signal.signal(number, signal.SIG_IGN)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _HANDLED)
            for descriptor in (self._lifeline_end, *self._signals):
                os.close(descriptor)
            for file in self._private:
                file.close()
            for other in self._children:
                if other.role.listener and other.role.listener is not child.role.listener:
                    other.role.listener.close()
            name_process(child.role.name)
            status = child.role.main(vitals)
        except BaseException:
            log.exception("%s failed", child.role.name)
        finally:
            os._exit(status)

    def _stop_all(self) -> None:
        for child in self._children:
            if child.role.listener:
                child.role.listener.close()
            if child.pid is not None:
                os.kill(child.pid, signal.SIGTERM)
        deadline = time.monotonic() + STOP_WITHIN_S
        for child in self._children:
            while child.pid is not None and _reap(child) is None:
                if time.monotonic() > deadline:
                    log.warning("%s did not stop, and is being killed", child.role.name)
                    os.kill(child.pid, signal.SIGKILL)
                time.sleep(0.02)


def _reap(child: _Child) -> int | None:
    """The exit status, if the child has ended."""
    assert child.pid is not None
    pid, status = os.waitpid(child.pid, os.WNOHANG)
    if pid == 0:
        return None
    child.pid = None
    return os.waitstatus_to_exitcode(status)
