"""Whether an instance of M may have missed a change that another node made."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from core.common.clock import apart

FROZEN_S = 3  # between ticks, by the wall clock, since the monotonic one stands still in a suspended machine
CATCH_UP_S = 2  # the longest that a decision waits


class Freshness:
    """After a freeze or an outage it is behind, until a step of the actor that began afterwards has ended."""

    def __init__(self, wake_actor: Callable[[], None]) -> None:
        self.is_behind = False
        self._wake_actor = wake_actor
        self._ticked_at, self._lapsed_at = time.time(), 0.0
        self._caught_up = asyncio.Event()

    def tick(self, *, in_touch: bool) -> None:
        now = time.time()
        if not in_touch or apart(self._ticked_at, now) > FROZEN_S:
            self.is_behind, self._lapsed_at = True, time.monotonic()
            self._caught_up.clear()
        self._ticked_at = now

    def confirm(self, step_began: float) -> None:
        if step_began > self._lapsed_at:
            self.is_behind = False
            self._caught_up.set()

    async def catch_up(self) -> None:
        self._wake_actor()
        with suppress(TimeoutError):
            async with asyncio.timeout(CATCH_UP_S):
                await self._caught_up.wait()
