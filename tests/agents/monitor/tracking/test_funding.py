import msgspec
import pytest

from agents.monitor.peers.leases import IDLE_AFTER_S, PeerLeaseholder
from agents.monitor.tracking.funding import REVIEW_EVERY_S, Leaseholder
from core.billing.budget_guard import BudgetGuard
from core.billing.leases import VALID_FOR_S
from core.campaigns.catalogue import Catalogue
from core.campaigns.limits import Limits
from core.campaigns.rules import Rules
from core.common.settings import BillingSettings
from storage.billing import leases, ledger
from tests.support.magazine import campaign

NOW = 1.8e9
GOALS = {"large": 1_000_000, "small": 200}


class Holder:
    def __init__(self, database, worker_id=None):
        campaigns = [campaign(id, goal={"impressions": goal}) for id, goal in GOALS.items()]
        catalogue = Catalogue(msgspec.convert({"campaigns": campaigns}, Rules), "UTC")
        self.database, self.guard = database, BudgetGuard(10)
        self.guard.adopt(catalogue)
        given = self.guard, BillingSettings()
        self.leaseholder = Leaseholder(*given) if worker_id is None else PeerLeaseholder(*given, worker_id)
        with database.write() as connection:
            ledger.set_limits(connection, {each.id: Limits.of(each, "UTC") for each in catalogue.campaigns})

    def renew(self, now):
        renewal = self.leaseholder.due(now)
        with self.database.write() as connection:
            self.leaseholder.take(self.leaseholder.renew(connection, renewal, now))
        return sorted(renewal.campaigns)


@pytest.fixture
def holder(database):
    holder = Holder(database)
    holder.renew(NOW)
    return holder


def held(database, now):
    with database.read() as connection:
        return {
            id: [a.impressions for a in some] for id, some in leases.of_others(connection, "", now).items()
        }


def test_only_leases_near_their_end_are_granted_afresh_and_the_others_are_prolonged(database, holder):
    for second in range(2, REVIEW_EVERY_S, 2):
        assert holder.renew(NOW + second) == ["small"]
    assert held(database, NOW + REVIEW_EVERY_S) == {"large": [500_000], "small": [100]}
    assert holder.renew(NOW + 30) == ["large", "small"]


def test_leases_that_ran_out_are_all_granted_afresh(holder):
    assert holder.renew(NOW + VALID_FOR_S + 1) == ["large", "small"]


def test_an_idle_peer_leaves_the_budgets_to_the_others_until_it_is_asked_again(database):
    peer = Holder(database, worker_id=0)
    peer.leaseholder.asked_at = NOW
    peer.renew(NOW)
    assert held(database, NOW) == {"large": [500_000], "small": [100]}
    peer.renew(NOW + IDLE_AFTER_S + 1)
    assert (held(database, NOW), peer.leaseholder.has_yielded) == ({}, True)
    peer.leaseholder.asked_at = NOW + IDLE_AFTER_S + 1
    assert peer.renew(NOW + IDLE_AFTER_S + 1) == ["large", "small"]
    assert (held(database, NOW)["small"], peer.leaseholder.has_yielded) == ([100], False)


def test_busy_peers_take_turns_with_a_last_event_that_neither_uses(database, monkeypatch):
    monkeypatch.setitem(GOALS, "small", 1)
    peers, holders = [Holder(database, worker_id) for worker_id in range(2)], set()
    for second in range(0, 20, 2):
        for place, peer in enumerate(peers):
            peer.leaseholder.asked_at = NOW + second
            peer.renew(NOW + second)
            holders |= {place} if peer.guard.leased()["small"].impressions else set()
        assert sum(held(database, NOW + second)["small"]) <= 1
    assert holders == {0, 1}
