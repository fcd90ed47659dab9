import msgspec
import pytest

from agents.monitor.funding import Renewal, renew
from core.delivery.accounts import Limits
from core.delivery.allowances import Allowances
from core.delivery.catalogue import Catalogue
from core.delivery.leases import VALID_FOR_S
from core.delivery.rules import Rules
from core.settings import BillingSettings
from storage import leases, ledger
from tests.support.magazine import campaign

NOW = 1.8e9
GOALS = {"large": 1_000_000, "small": 200}


class Holder:
    def __init__(self, database, name):
        campaigns = [campaign(id, goal={"impressions": goal}) for id, goal in GOALS.items()]
        catalogue = Catalogue(msgspec.convert({"campaigns": campaigns}, Rules), "UTC")
        self.database, self.name, self.allowances = database, name, Allowances(10)
        self.allowances.adopt(catalogue, {})
        with database.write() as connection:
            ledger.set_limits(connection, {each.id: Limits.of(each, "UTC") for each in catalogue.campaigns})

    def renew(self, now, everything=False):
        renewal = Renewal.of(self.allowances, now, everything=everything)
        with self.database.write() as connection:
            funds = renew(connection, self.name, renewal, BillingSettings(), now)
        self.allowances.renew(funds.accounts, funds.leases, funds.until)
        return sorted(renewal.campaigns)


@pytest.fixture
def holder(database):
    holder = Holder(database, "first")
    holder.renew(NOW)
    return holder


def held(database, now):
    with database.read() as connection:
        return {
            id: [a.impressions for a in some] for id, some in leases.of_others(connection, "", now).items()
        }


def test_only_leases_near_their_end_are_granted_afresh_and_the_others_are_prolonged(database, holder):
    for second in range(2, 40, 2):
        assert holder.renew(NOW + second) == ["small"]
    assert held(database, NOW + 40) == {"large": [500_000], "small": [100]}


def test_leases_that_ran_out_are_all_granted_afresh(holder):
    assert holder.renew(NOW + VALID_FOR_S + 1) == ["large", "small"]
