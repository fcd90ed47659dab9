from datetime import UTC, datetime

import msgspec
import pytest

from agents.monitor.tracking.day_charges import DayCharges
from core.campaigns.catalogue import Catalogue
from core.campaigns.rules import Rules
from core.common.events import AdEvent, Kind
from core.common.money import MILLION
from storage.billing import billing_terms
from storage.billing.ledger import LedgerTransaction
from tests.support.magazine import priced


@pytest.mark.parametrize(
    ("shown_on", "weekdays", "paused", "billed"),
    [
        ({1, 2}, [], [], [25, 50, 50, 100, 100]),
        ({1, 2, 3, 4}, [], [], [25, 50, 75, 100, 100]),
        ({1}, ["mon", "wed"], [], [50, 50, 100, 100, 100]),
        ({1}, [], ["a"], [25] * 5),
        ((), [], [], [0] * 5),
    ],
)
def test_a_flat_fee_is_billed_in_full_though_no_reader_comes_on_its_last_day(
    database, shown_on, weekdays, paused, billed
):
    sold = priced("a", "flat", 100, start="2027-03-01", end="2027-03-04", target={"days": weekdays})
    catalogue = Catalogue(msgspec.convert({"campaigns": [sold], "paused": paused}, Rules), "UTC")
    charges, [terms], spent = DayCharges(), catalogue.terms, []
    charges.adopt(catalogue)
    with database.write() as connection:
        billing_terms.add(connection, [terms])
        for day in range(1, 6):
            now = datetime(2027, 3, day, 12, tzinfo=UTC).timestamp()
            transaction = LedgerTransaction(connection, {"a"}, now, "UTC")
            if day in shown_on:
                transaction.bill(AdEvent(kind=Kind.IMPRESSION, at=now, ad=terms.ad, terms_id=terms.id), terms)
            for _ in range(2):
                charges.charge(transaction, now)
            spent.append(transaction.account("a").spend / MILLION)
            transaction.close()
    assert spent == billed
