"""Recording for peers to read: a visitor's next request may go to any of them, so it can't wait."""

import asyncio

from agents.monitor.tracking.live_visitors import LiveVisitor
from agents.monitor.tracking.recorder import MAX_WAITING, Actual, Batch, Recorder
from core.common.events import PageView
from storage.db.database import Connection
from storage.visitors import visitors

DECISION_TIMEOUT_S = 2  # for one that must wait for a commit


class PeerRecorder(Recorder):
    def view(self, view: PageView, visitor: LiveVisitor | None) -> None:
        if visitor and len(self._views) < MAX_WAITING:
            visitor.bookmark.own_views.add(view.at)
            self.hurry()
        super().view(view, visitor)

    def enrol(self, visitor: LiveVisitor) -> None:
        """`enrol_first` has done it, and doing it again could undo a peer's forgetting."""

    def _enrol_again(self, failed: Batch) -> None:
        """Their next request will."""

    async def enrol_first(self, visitor: LiveVisitor) -> None:
        """Before their first ad, since any peer may get its impression."""
        self._batch.enrolling[visitor.key] = visitor.surrogate
        await self.next_commit()

    async def next_commit(self) -> None:
        """Return when it has been made, has failed or is overdue."""
        batch = self._batch
        if batch.ended is None:
            batch.ended = asyncio.Event()
            asyncio.get_running_loop().call_later(DECISION_TIMEOUT_S, self._overdue, batch.ended)
            self._due.set()
        await batch.ended.wait()

    def _overdue(self, ended: asyncio.Event) -> None:
        if not ended.is_set():
            self._guard.can_record = False
            ended.set()

    def _add_urgent(self, batch: Batch) -> None:
        batch.views, self._views = batch.views + self._views, []
        batch.urgent_views = len(batch.views)

    def _actual_surrogates(self, connection: Connection, batch: Batch, enrolled: dict[int, int]) -> Actual:
        existing = visitors.existing(connection, {view.visitor for view in batch.views if view.visitor})
        return super()._actual_surrogates(connection, batch, enrolled) | {id: id for id in existing}
