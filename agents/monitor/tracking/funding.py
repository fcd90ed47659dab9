"""M's leases: when it renews them, and the transaction that does. That also charges the day to campaigns
that are priced by time."""

import secrets
from collections.abc import Mapping, Set
from typing import NamedTuple

from agents.monitor.tracking.day_charges import DayCharges
from core.billing.accounts import Account, Amounts
from core.billing.budget_guard import BudgetGuard
from core.billing.leases import RENEW_EVERY_S, VALID_FOR_S, Lease, grant
from core.campaigns.catalogue import Catalogue
from core.common.clock import SKEW_S, apart
from core.common.settings import BillingSettings
from storage.billing import leases
from storage.billing.ledger import LedgerTransaction
from storage.db.database import Connection
from storage.events import ad_events

REVIEW_EVERY_S = 30  # the leases that are far from running out


class Renewal(NamedTuple):
    catalogue: Catalogue
    campaigns: list[str]  # those to look at afresh
    reserved: Mapping[str, Amounts]
    held: Mapping[str, Amounts]  # the others' leases are prolonged as they are
    is_review: bool
    unshown: Mapping[int, str] = {}  # reservations whose impressions a peer may have counted
    ceded: Set[str] = frozenset()  # campaigns to take no lease on
    is_idle: bool = False  # store only the reservations


class Funds(NamedTuple):
    renewal: Renewal
    accounts: dict[str, Account]
    leases: dict[str, Lease]
    until: float
    shown: set[int]  # of `unshown`
    charged: bool


class Leaseholder:
    """`due` and `take` are for the event loop, and the rest for the thread that writes."""

    _is_alone = True

    def __init__(self, guard: BudgetGuard, billing: BillingSettings) -> None:
        self._guard, self._billing = guard, billing
        self._name = secrets.token_hex(8)
        self._day_charges = DayCharges()
        self._renewed_at = self._reviewed_at = 0.0

    def _is_due(self, now: float) -> bool:
        return self._guard.running_low or apart(self._renewed_at, now) >= RENEW_EVERY_S

    def due(self, now: float, *, review: bool = False) -> Renewal | None:
        guard = self._guard
        review |= not guard.can_record or now > guard.leased_until
        review |= not 0 <= now - self._reviewed_at < REVIEW_EVERY_S
        if not (self._is_due(now) or review):
            return None
        self._renewed_at, self._reviewed_at = now, now if review else self._reviewed_at
        guard.release_overdue(now)
        campaigns = list(guard.catalogue.places if review else guard.watched)
        return Renewal(guard.catalogue, campaigns, guard.reserved(), {} if review else guard.leased(), review)

    def renew(self, connection: Connection, renewal: Renewal, now: float) -> Funds:
        catalogue, campaigns, reserved, held, _, unshown, ceded, is_idle = renewal
        shown = {serial for serial, _ in ad_events.counted(connection, unshown)}
        self._day_charges.adopt(catalogue)
        looked_at = {*campaigns, *self._day_charges.campaigns, *map(unshown.__getitem__, shown)}
        transaction = LedgerTransaction(connection, looked_at, now, self._billing.timezone)
        self._day_charges.charge(transaction, now)
        leases.drop_beyond(connection, now + VALID_FOR_S + self._billing.reservation_s + SKEW_S)
        others = leases.of_others(connection, self._name, now) if campaigns else {}
        granted = {}
        for id in campaigns:
            terms = catalogue.terms[place := catalogue.places[id]]
            if id in ceded:
                granted[id] = Lease(reserved.get(id, Amounts()), more=False)
            elif catalogue.limited[place]:
                claims = others.get(id, ()), reserved.get(id, Amounts())
                granted[id] = grant(transaction.account(id), terms, *claims, now, alone=self._is_alone)
        transaction.close()
        amounts = reserved if is_idle else {**held, **{id: lease.amounts for id, lease in granted.items()}}
        self.hold(connection, amounts, now, VALID_FOR_S)
        accounts = {id: transaction.account(id) for id in looked_at}
        return Funds(renewal, accounts, granted, now + VALID_FOR_S, shown, bool(transaction.events))

    def hold(self, connection: Connection, amounts: Mapping[str, Amounts], now: float, for_s: float) -> None:
        """The last ad chosen under a lease may be shown a whole reservation later."""
        leases.hold(connection, self._name, amounts, now, now + for_s + self._billing.reservation_s)

    def take(self, funds: Funds) -> None:
        guard, renewed = self._guard, set(funds.renewal.campaigns)
        guard.settle({id: each for id, each in funds.accounts.items() if id not in renewed})
        for serial in funds.shown:
            guard.release(serial)
        guard.renew({id: funds.accounts[id] for id in renewed}, funds.leases, funds.until)
