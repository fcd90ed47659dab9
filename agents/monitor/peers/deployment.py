"""How an instance of M is deployed: alone, among peers on one machine, or in a cluster of machines."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from agents.monitor.peers.leases import PeerLeaseholder
from agents.monitor.peers.recorder import PeerRecorder
from agents.monitor.peers.visitors import RoamingVisitors
from agents.monitor.tracking.funding import Leaseholder
from agents.monitor.tracking.live_visitors import LiveVisitor, LiveVisitors, TermsById
from agents.monitor.tracking.recorder import Recorder
from agents.runtime.agent import Agent
from core.billing.budget_guard import BudgetGuard
from core.billing.leases import VALID_FOR_S
from core.common.clock import apart
from storage.admin import worker_ids

FROZEN_S = 3  # between ticks, by the wall clock, since the monotonic one stands still in a suspended machine
CATCH_UP_S = 2  # the longest that a decision waits
MOST_RENEWALS = 8  # that a decision waits for, while those before it use each lease up


class Deployment:
    """The interface, and what it does for an instance that is alone."""

    worker_id: int | None = None

    def __init__(self, agent: Agent, guard: BudgetGuard, terms: TermsById) -> None:
        self._agent, self.visitors = agent, LiveVisitors(agent.database, agent.settings, terms)
        self.recorder = Recorder(agent, guard, self.visitors, Leaseholder(guard, agent.settings.billing))

    async def admit(self, key: int | None, is_recorded: Callable[[], bool]) -> LiveVisitor | None:
        """Wait until a request may be decided, and give its visitor."""
        return None if key is None else await self.visitors.get(key)

    def must_hold_back(self) -> bool:
        return self._agent.paused

    def is_cut_off(self) -> bool:
        """From a database that other nodes may still reach."""
        return False

    def tick(self) -> None:
        """Called each second, so that a freeze shows."""

    def confirm(self, step_began: float) -> None:
        """The actor has loaded all that was stored by then."""


class AmongPeers(Deployment):
    recorder: PeerRecorder

    def __init__(self, agent: Agent, guard: BudgetGuard, terms: TermsById) -> None:
        with agent.database.write() as connection:
            self.worker_id = worker_ids.take(connection, time.time())
        self._agent, self._guard = agent, guard
        self._leases = PeerLeaseholder(guard, agent.settings.billing, self.worker_id)
        self.visitors = RoamingVisitors(agent.database, agent.settings, terms)
        self.recorder = PeerRecorder(agent, guard, self.visitors, self._leases)

    async def admit(self, key: int | None, is_recorded: Callable[[], bool]) -> LiveVisitor | None:
        """A slot is not left empty for want of a lease that the next commit would bring."""
        for _ in range(MOST_RENEWALS):
            await self._get_ready()
            live = await self._enrolled(key, is_recorded)
            if not (self._guard.dry and self._guard.can_record):
                break
        return live

    async def _enrolled(self, key: int | None, is_recorded: Callable[[], bool]) -> LiveVisitor | None:
        """The peers must know of a visitor before the first page view that is recorded as theirs."""
        live = await self.visitors.get(key) if key is not None and self._guard.can_record else None
        if live is None or live.enrolled or not is_recorded():
            return live
        await self.recorder.enrol_first(live)
        if not live.enrolled and self._guard.can_record:
            live = await self.visitors.get(live.key)
        return live if live and live.enrolled else None

    async def _get_ready(self) -> None:
        guard, leases = self._guard, self._leases
        leases.asked_at = now = time.time()
        if (guard.dry or (leases.has_yielded and guard.any_limited)) and guard.can_record:
            await self.recorder.next_commit()
        elif leases.is_eager(now):
            self.recorder.hurry()


class InCluster(AmongPeers):
    """After a freeze or an outage it may have missed another node's change. It is then behind, until a step
    of the actor that began afterwards has ended."""

    def __init__(self, agent: Agent, guard: BudgetGuard, terms: TermsById) -> None:
        super().__init__(agent, guard, terms)
        self._ticked_at, self._lapsed_at = time.time(), 0.0
        self._is_behind, self._caught_up = False, asyncio.Event()

    async def _get_ready(self) -> None:
        self.tick()
        await super()._get_ready()
        if self._is_behind and self._guard.can_record and not self._agent.paused:
            self._agent.wake()
            with suppress(TimeoutError):
                async with asyncio.timeout(CATCH_UP_S):
                    await self._caught_up.wait()

    def must_hold_back(self) -> bool:
        """With no database to catch up with, free ads go on."""
        agent = self._agent
        return agent.paused or (self._is_behind and (self._guard.can_record or agent.database.is_deposed()))

    def is_cut_off(self) -> bool:
        """An idle instance commits too."""
        return not self._guard.can_record or time.time() - self._guard.leased_until > VALID_FOR_S

    def tick(self) -> None:
        now = time.time()
        if not self._guard.can_record or apart(self._ticked_at, now) > FROZEN_S:
            self._is_behind, self._lapsed_at = True, time.monotonic()
            self._caught_up.clear()
        self._ticked_at = now

    def confirm(self, step_began: float) -> None:
        if step_began > self._lapsed_at:
            self._is_behind = False
            self._caught_up.set()


def deploy(agent: Agent, guard: BudgetGuard, terms: TermsById) -> Deployment:
    kind = InCluster if agent.database.is_shared else AmongPeers if agent.context.has_peers else Deployment
    return kind(agent, guard, terms)
