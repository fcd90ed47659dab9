"""Sharing budgets with peers: an instance gives up the leases that it isn't using."""

from agents.monitor.tracking.funding import Funds, Leaseholder, Renewal
from core.billing.budget_guard import BudgetGuard
from core.billing.leases import RENEW_EVERY_S, VALID_FOR_S, is_single
from core.common.clock import apart
from core.common.settings import BillingSettings
from storage.admin import worker_ids
from storage.db.database import Connection

IDLE_AFTER_S = 3  # with no call for ads. It then leaves the budgets to its peers
# One that goes this long without using its last event of a campaign lets a peer try for this long.
SINGLE_KEPT_S, SINGLE_CEDED_S = 5, 3
# Near the end of a goal, what each has stored is soon out of date, and keeps the rest from the others. So one
# that has lately run low renews this often, while it has calls.
EAGER_EVERY_S = 0.02


class PeerLeaseholder(Leaseholder):
    _is_alone = False

    def __init__(self, guard: BudgetGuard, billing: BillingSettings, worker_id: int) -> None:
        super().__init__(guard, billing)
        self._worker_id, self.asked_at = worker_id, 0.0
        self._single_since: dict[str, float] = {}  # by campaign
        self.has_yielded = False  # its leases are not stored, so it must renew them before it decides
        self._low_at = 0.0

    def is_eager(self, now: float) -> bool:
        is_contended = apart(self._low_at, now) < RENEW_EVERY_S and self.asked_at > self._renewed_at
        return is_contended and now - self._renewed_at >= EAGER_EVERY_S

    def _is_due(self, now: float) -> bool:
        if self._guard.running_low:
            self._low_at = now
        return super()._is_due(now) or self.is_eager(now)

    def due(self, now: float, *, review: bool = False) -> Renewal | None:
        is_idle = apart(self.asked_at, now) > IDLE_AFTER_S
        if not (renewal := super().due(now, review=review or (self.has_yielded and not is_idle))):
            return None
        self.has_yielded |= is_idle
        lasts_s = 0 if is_idle else SINGLE_KEPT_S + SINGLE_CEDED_S
        self._single_since = {id: at for id, at in self._single_since.items() if apart(at, now) < lasts_s}
        ceded = {id for id, since in self._single_since.items() if now - since >= SINGLE_KEPT_S}
        return renewal._replace(unshown=self._guard.unshown(), ceded=ceded, is_idle=is_idle)

    def renew(self, connection: Connection, renewal: Renewal, now: float) -> Funds:
        if renewal.is_review:
            worker_ids.keep(connection, self._worker_id, now)
        return super().renew(connection, renewal, now)

    def take(self, funds: Funds) -> None:
        super().take(funds)
        self.has_yielded, catalogue = funds.renewal.is_idle, funds.renewal.catalogue
        for id, lease in funds.leases.items():
            if is_single(lease, catalogue.terms[catalogue.places[id]]):
                self._single_since.setdefault(id, funds.until - VALID_FOR_S)
            elif id not in funds.renewal.ceded:
                self._single_since.pop(id, None)
