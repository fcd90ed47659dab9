"""The main thread of an agent's process. It carries messages between the bus and the actor, and never waits
for the actor, so heartbeats and pauses get through while the agent is deep in a job."""

import logging
import os
import queue
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pykka

from agents.runtime.agent import Agent, Context
from agents.runtime.bus import Bus, Connect
from agents.runtime.calls import Pause, Restart
from agents.runtime.mailbox import Mailbox
from agents.runtime.memory import Wear, keep_no_large_blocks, release_freed_memory, share_one_heap
from agents.runtime.messages import HEARTBEATS, Heartbeat, Reply, Request, Wake, instance_of
from agents.runtime.supervisor import START_WITHIN_S
from agents.runtime.vitals import PULSE_S, RESTART, WORN, Vitals
from agents.runtime.zeromq import start_broker
from core.common.settings import Settings
from storage.db.database import Database, Unavailable

HEARTBEAT_S = 1.0
ALERT_S = 10.0  # after the last message or change. Then the process tidies up, and wakes only to poll
REPEAT_S = 4.5  # of a heartbeat that says nothing new
LOCK_HELD_TOO_LONG_S = 20
DRAIN_S = 6
STANDBY_S = 1.0  # between a standby's attempts to take over

_REMEMBERED_REPLIES = 32


@dataclass(frozen=True)
class Wiring:
    """How a node's processes reach the others. Each opens its own connections, after the fork."""

    node: str
    settings: Settings
    open_database: Callable[[], Database]
    connect: Connect
    home: Path


def run_broker(vitals: Vitals) -> int:
    proxy = start_broker()
    while proxy.is_alive():
        vitals.beat()
        if vitals.should_stop(within_s=PULSE_S):
            break
    return 0


def run_agent(
    kind: type[Agent], name: str, wiring: Wiring, listener: socket.socket | None, vitals: Vitals
) -> int:
    os.nice(kind.niceness)
    if listener is None:
        share_one_heap()
        if sys.platform == "linux":  # on waking, it doesn't take a core from a request
            with suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    else:  # requests must not wait for another thread's turn at the heap
        keep_no_large_blocks()
    database, wear = wiring.open_database(), Wear()
    database.attach()
    stood_by = _stand_by(kind, database, vitals)
    if vitals.should_stop():
        return 0
    if database.is_deposed():
        return RESTART
    instance = instance_of(wiring.node, name)
    bus = wiring.connect([kind.name, instance, *kind.wakes_on])
    has_peers = database.is_shared or wiring.settings.cluster.workers > 1
    ready: queue.SimpleQueue[Agent] = queue.SimpleQueue()
    actor = kind.start(
        Context(wiring.settings, database, bus.publish, listener, ready.put, has_peers, wiring.home)
    )
    deadline = time.monotonic() + START_WITHIN_S
    while actor.is_alive() and not vitals.should_stop() and time.monotonic() < deadline:
        with suppress(queue.Empty):
            return _Host(ready.get(timeout=0.1), instance, bus, vitals, wear).run()
        if stood_by:
            vitals.beat(standby=True)
    return 1


def _stand_by(kind: type[Agent], database: Database, vitals: Vitals) -> bool:
    """Wait for the database and for the agent's lock, and say whether that took any time.

    Waiting here, and not by failing, spares a node the supervisor's back-off when its database returns.
    """
    stood_by, trouble = False, ""
    while database.is_shared and not vitals.should_stop(within_s=STANDBY_S * stood_by):
        try:
            if not kind.works_alone:
                with database.read():
                    break
            if database.lead(kind.name):
                break
        except Unavailable as error:
            if trouble != (trouble := str(error)):
                logging.getLogger(kind.name).error("%s", trouble)
            if database.is_deposed():
                break
        vitals.beat(standby=(stood_by := True))
    return stood_by


class _Host:
    def __init__(self, agent: Agent, instance: str, bus: Bus, vitals: Vitals, wear: Wear) -> None:
        self._agent = agent
        self._instance = instance
        self._bus = bus
        self._vitals = vitals
        self._mailbox = Mailbox(agent.database, (agent.name, instance), bus)
        self._open: dict[str, tuple[str, pykka.Future[Reply | None]]] = {}
        self._replies: dict[str, Reply] = {}
        self._woken_at = self._wake_at = self._beat_at = self._alert_until = self._published_at = 0.0
        self._leaving_with = 0  # an exit status
        self._wear = wear
        self._heartbeat: Heartbeat | None = None
        self._repeats = 0

    def run(self) -> int:
        agent, actor = self._agent, self._agent.actor_ref
        while actor.is_alive() and not self._vitals.should_stop() and not self._leaving_with:
            self._turn()
            if agent.database.is_deposed():
                agent.log.warning("has lost its lock, or the database has been restored. It starts afresh")
                return RESTART
        failed = not actor.is_alive()
        agent.stopping.set()
        try:
            actor.stop(timeout=DRAIN_S)
        except pykka.Timeout:
            agent.log.warning("stopped in the middle of a job, which will be taken up again")
        self._bus.close()
        return 1 if failed else self._leaving_with

    def _turn(self) -> None:
        agent, now = self._agent, time.monotonic()
        if agent.responsive() and agent.database.seconds_locked() < LOCK_HELD_TOO_LONG_S:
            self._vitals.beat()
        if now >= self._beat_at:
            self._beat_at = now + HEARTBEAT_S
            self._beat(now)
            if self._is_worn(now):
                self._leaving_with = WORN
                return
        if now >= self._wake_at:
            self._woken_at, self._wake_at = now, now + agent.poll_s
            agent.wake()
        self._send_replies()
        if self._alert_until and now >= self._alert_until:
            self._alert_until = 0.0
            release_freed_memory()
        until = min(self._wake_at, self._beat_at) if self._alert_until else self._wake_at
        alarms = *self._vitals.alarms, self._mailbox.doorbell
        message = self._mailbox.receive() or self._bus.receive(0.005 if self._open else until - now, alarms)
        if message:
            self._alert_until = time.monotonic() + ALERT_S
        match message:
            case Wake():
                self._wake_at = min(self._wake_at, self._woken_at + agent.rest_s)
            case Request() as request:
                self._accept(request)

    def _is_worn(self, now: float) -> bool:
        """An agent with errors to show stays, so that `inspect` has them."""
        agent = self._agent
        if not (agent.is_replaceable() and self._wear.is_due(now)) or now < self._vitals.stays_until:
            return False
        return not (self._open or agent.step_began or agent.woken.is_set() or agent.errors)

    def _beat(self, now: float) -> None:
        agent = self._agent
        busy = agent.step_began is not None
        heartbeat = Heartbeat(
            agent.name,
            self._instance,
            os.getpid(),
            busy,
            agent.complaint(),
            list(agent.errors),
            agent.gauges(),
        )
        self._repeats = self._repeats + 1 if heartbeat == self._heartbeat else 0
        self._heartbeat = heartbeat
        if busy or not self._repeats:
            self._alert_until = now + ALERT_S
        if self._repeats < 3 or now - self._published_at >= REPEAT_S:
            self._published_at = now
            self._bus.publish(HEARTBEATS, heartbeat)

    def _accept(self, request: Request) -> None:
        if request.id in self._open:
            if self._heartbeat:  # so the caller knows that the broker has carried it
                self._bus.publish(HEARTBEATS, self._heartbeat)
            return
        match request.call:
            case _ if request.id in self._replies:
                self._reply(request.reply_to, self._replies[request.id])
            case Pause(paused=paused):
                self._agent.paused, self._wake_at = paused, 0.0
                self._reply(request.reply_to, Reply(request.id))
            case Restart(pid=pid) if pid == os.getpid():
                self._leaving_with = RESTART
            case Restart():  # only the successor answers, so the caller waits for it
                self._reply(request.reply_to, Reply(request.id))
            case _:
                self._open[request.id] = request.reply_to, self._agent.actor_ref.ask(request, block=False)

    def _send_replies(self) -> None:
        for id, (reply_to, future) in list(self._open.items()):
            try:
                reply = future.get(timeout=0)
            except pykka.Timeout:
                continue
            del self._open[id]
            if reply:
                self._reply(reply_to, reply)

    def _reply(self, subject: str, reply: Reply) -> None:
        self._bus.publish(subject, reply)
        self._mailbox.send(reply)
        self._replies[reply.id] = reply
        if len(self._replies) > _REMEMBERED_REPLIES:
            del self._replies[next(iter(self._replies))]
