"""How fast one host is asked."""

import asyncio
import time

from agents.crawler.client import Unfetched
from core.crawl.page import State

PATIENCE_S = 30  # a longer pause isn't waited out: the host's pages are put off instead
MAX_PAUSE_S = 86_400


class Pace:
    def __init__(self, least_delay_s: float) -> None:
        self._least_delay_s = least_delay_s
        self.crawl_delay_s = 0.0
        self.failures = 0  # in a row
        self._last_at = float("-inf")
        self._paused_until = 0.0
        self._complaints = 0  # in a row
        self._urgent_waiting = 0
        self._urgent_went_last = False

    async def turn(self, urgent: bool) -> None:
        """Wait until a request may start. Urgent ones get every other turn, so that neither kind starves."""
        self._urgent_waiting += urgent
        try:
            while (wait := self._wait_s(urgent)) > 0:
                await asyncio.sleep(wait)
        finally:
            self._urgent_waiting -= urgent
        self._last_at, self._urgent_went_last = time.monotonic(), urgent

    def _wait_s(self, urgent: bool) -> float:
        now = time.monotonic()
        if self._paused_until - now > PATIENCE_S:
            not_before = time.time() + self._paused_until - now
            raise Unfetched(State.FAILED, "is on a server that asked for a pause", not_before)
        delay = max(self._least_delay_s, self.crawl_delay_s)
        yields = urgent if self._urgent_went_last else self._urgent_waiting > 0 and not urgent
        return max(self._last_at + delay * (1.25 if yields else 1), self._paused_until) - now

    def pause(self, retry_after_s: float) -> None:
        """The server says that it is asked too much. Each time in a row doubles the least pause."""
        now = time.monotonic()
        self._complaints += now >= self._paused_until  # requests that were under way complain together
        pause_s = min(max(retry_after_s, 2.0 ** min(self._complaints - 2, 12)), MAX_PAUSE_S)
        self._paused_until = max(self._paused_until, now + pause_s)

    def answered(self) -> None:
        self.failures = self._complaints = 0
