from datetime import UTC, datetime

import pytest

from core.delivery.offers import Offer
from core.delivery.rules import Rules
from core.events import AdEvent, Kind
from core.settings import BillingSettings
from storage import ledger, months, offers, rules

OFFER = Offer(advertiser="A", campaign="a", name="ad", url="https://shop.example")


def at(day):
    return datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(("final", "billed"), [(False, {"2031-01": 2}), (True, {"2031-01": 1, "2031-03": 1})])
def test_a_closing_is_undone_only_until_it_is_final(database, final, billed):
    with database.write() as connection:
        rules.add(connection, rules.Version(1, Rules()), rules.Change("owner", "apply", {}), at("2031-01-01"))
        offers.add(connection, [OFFER])
        for now in map(at, ("2031-01-05", "2031-03-05")):
            books = ledger.Books(connection, ["a"], now, "UTC")
            books.bill(AdEvent(Kind.IMPRESSION, now, OFFER.ad, offer=OFFER.id), OFFER)
            books.close()
            months.settle(connection, now, BillingSettings())
        if final:
            months.make_final(connection, "2031-01")
        months.settle(connection, at("2031-01-06"), BillingSettings())
        assert list(months.closings(connection)) == ["2031-01"] * final
        assert {
            month: line["impressions"]
            for month in ("2031-01", "2031-02", "2031-03")
            for line in ledger.statement_lines(connection, "A", month)
        } == billed
