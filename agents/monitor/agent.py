"""The actor behind the ad server. It prepares snapshots and takes calls, and is never on a request's path."""

import asyncio
import gc
import sys
import threading
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

import uvloop

from agents.loading.snapshots import SnapshotLoader
from agents.monitor.http.api import Endpoints
from agents.monitor.http.server import listen
from agents.monitor.serving.ad_server import AdServer
from agents.monitor.serving.explain import explain
from agents.monitor.serving.yielding import giving_way
from agents.runtime.agent import Agent
from agents.runtime.calls import Call, Explain, Forget
from agents.runtime.memory import release_freed_memory
from agents.runtime.messages import News
from core.common.errors import UserError
from storage.visitors import predictions

T = TypeVar("T")

_WAIT_S = 30
_LOOP_STALLED_S = 3
_PREDICTIONS_AT_ONCE = 1000
# Young collections stay under a millisecond. A full one walks every live visitor, and M makes few cycles.
_COLLECTIONS = 500, 2, 12_000


class Monitor(Agent):
    name = "M"
    job = "Follows live sessions, decides ads, records events"
    wakes_on = (News.RULES, News.DOCUMENTS, News.TOPICS, News.RESPONSE)
    poll_s = 1.0  # rules must arrive quickly even with the broker down
    rest_s = 0.25
    niceness = 0
    works_alone = False

    def prepare(self) -> None:
        assert self.context.listener is not None
        self._loader = SnapshotLoader(self.database, self.settings)
        self._loader.refresh()
        self._loop = uvloop.new_event_loop()
        sys.setswitchinterval(0.0005)  # the longest that a request waits for the recorder's thread
        gc.set_threshold(*_COLLECTIONS)
        self._ticked_at = time.monotonic()
        threading.Thread(target=self._loop.run_forever, name="ad server", daemon=True).start()
        with self.database.read() as connection:
            self._predicted = predictions.LOG.end(connection)
        self._server = AdServer(self, self._loader.latest)
        self._run(self._server.start())
        self._endpoints = Endpoints(self._server)
        self._runner = self._run(listen(self._endpoints.routes(), self.context.listener))
        self._loop.call_soon_threadsafe(self._tick)

    def work(self) -> bool:
        with giving_way(self._server.is_busy):
            changed = self._loader.refresh()
        if changed:
            self._run(self._server.adopt(self._loader.latest))
            release_freed_memory()
        if self.step_began:
            self._loop.call_soon_threadsafe(self._server.deployment.confirm, self.step_began)
        if self._server.recorder.has_erased:
            self._purge()
        return self._follow_predictions()

    def _follow_predictions(self) -> bool:
        with self.database.read() as connection:
            changed, position = predictions.LOG.read(connection, self._predicted, _PREDICTIONS_AT_ONCE)
        if changed:
            self._run(self._server.visitors.revise(changed))
        self._predicted = position
        return len(changed) == _PREDICTIONS_AT_ONCE

    def catch_up(self) -> None:
        self.repeat(self.work)
        self._run(self._server.recorder.flush(renew=True))

    def answer(self, call: Call) -> object:
        match call:
            case Explain():
                self.work()
                return self._run(explain(self._server, call))
            case Forget(key=key):
                known = self._run(self._server.erase(key))
                self._purge()
                return {"forgotten": True, "was_known": known}
        return super().answer(call)

    def gauges(self) -> dict[str, Any]:
        return self._server.gauges()

    def complaint(self) -> str | None:
        return self._server.recorder.trouble or self.trouble

    def responsive(self) -> bool:
        return super().responsive() and time.monotonic() - self._ticked_at < _LOOP_STALLED_S

    def on_stop(self) -> None:
        self._run(self._runner.cleanup())
        self._run(self._server.recorder.close())

    def _purge(self) -> None:
        recorder = self._server.recorder
        recorder.has_erased = False
        if not self.database.purge_journal():
            recorder.has_erased = True

    def _tick(self) -> None:
        self._ticked_at = time.monotonic()
        self._endpoints.tidy()
        self._loop.call_later(1, self._tick)

    def _run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Everything that requests touch belongs to the event loop's thread."""
        try:
            return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(_WAIT_S)
        except TimeoutError:
            raise UserError("Agent M is waiting for the database. Run: smarttarget status") from None
