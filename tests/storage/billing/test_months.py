from datetime import UTC, datetime

import pytest

from core.campaigns.rules import Rules
from core.campaigns.terms import BillingTerms
from core.common.events import AdEvent, Kind
from core.common.settings import BillingSettings
from storage.billing import billing_terms, ledger, months
from storage.campaigns import rules

TERMS = BillingTerms(advertiser="A", campaign="a", name="ad", url="https://shop.example")


def at(day):
    return datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(("final", "billed"), [(False, {"2031-01": 2}), (True, {"2031-01": 1, "2031-03": 1})])
def test_a_closing_is_undone_only_until_it_is_final(database, final, billed):
    with database.write() as connection:
        rules.add(connection, rules.Version(1, Rules()), rules.Change("owner", "apply", {}), at("2031-01-01"))
        billing_terms.add(connection, [TERMS])
        for now in map(at, ("2031-01-05", "2031-03-05")):
            transaction = ledger.LedgerTransaction(connection, ["a"], now, "UTC")
            transaction.bill(AdEvent(Kind.IMPRESSION, now, TERMS.ad, terms_id=TERMS.id), TERMS)
            transaction.close()
            months.settle(connection, now, BillingSettings())
        if final:
            months.make_final(connection, "2031-01")
        months.settle(connection, at("2031-01-06"), BillingSettings())
        assert list(months.closings(connection)) == ["2031-01"] * final
        assert {
            month: line.impressions
            for month in ("2031-01", "2031-02", "2031-03")
            for line in ledger.lines(connection, month)["A"]
        } == billed
