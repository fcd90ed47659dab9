import random
from collections import Counter
from contextlib import suppress

import pytest
from msgspec.structs import replace

from core.billing.orders import OrderOutcome, OrderReport
from core.billing.tokens import ClickId
from core.campaigns.limits import Limits
from core.campaigns.terms import BillingTerms, PriceModel
from core.common.errors import UserError
from core.common.events import AdEvent, Kind
from core.common.ids import stable_id
from core.common.settings import BillingSettings
from core.reporting.tallies import Reason, measures_of
from storage.billing import billing_terms, ledger, orders
from storage.db import keys
from storage.db.codec import pack
from storage.events import ad_events

NOW = 1_800_000_000.0
SHARE = BillingTerms(
    advertiser="A", campaign="c", name="ad", url="https://shop.example", model=PriceModel.CPS, price=100_000
)
CLICK = AdEvent(Kind.CLICK, NOW, SHARE.ad, serial=1, terms_id=SHARE.id)


def open_accounts(connection, terms=SHARE, total=None):
    billing_terms.add(connection, [terms])
    ledger.set_limits(connection, {"c": Limits(total=total)})
    ad_events.append(connection, [replace(CLICK, terms_id=terms.id)], NOW)


def report(connection, order_id, value, terms=SHARE, **rest):
    order = OrderReport(
        click=ClickId(1, terms.id, NOW), order_id=order_id, value=value, verified=True, **rest
    )
    return orders.record(connection, order, BillingSettings(), NOW)


def billed(connection):
    sums = Counter()
    for event in ad_events.LOG.read(connection, 0, 10_000)[0]:
        sums.update(measures_of(event))
    return sums["conversions"], sums["order_value"], sums["spend"]


def test_orders_that_were_stored_with_no_click_or_balance_are_still_known(database):
    sale = replace(CLICK, kind=Kind.VERIFIED, serial=None, value=400, cost=25)  # cut to a daily budget
    stored = {"000123": sale, "5.41235E+12": sale, "R": replace(sale, kind=Kind.REFUND, value=-400, cost=-25)}
    with database.write() as connection:
        open_accounts(connection)
        for id, event in stored.items():
            key = stable_id("order", "A", id, key=keys.hashing_key(connection))
            connection.execute(orders.orders.insert().values(key=key, event=pack(event)))
        assert [report(connection, id, 400) for id in stored] == [OrderOutcome(Reason.DUPLICATE)] * 3
        assert report(connection, "R", 400, refund=True) == OrderOutcome(Reason.DUPLICATE)
        for respelt in ("123", "123.0", "'000123", "#123"):
            assert "likely a repeat" in report(connection, respelt, 400).problem
        assert billed(connection) == (0, 0, 0)
        assert report(connection, "123", 300, refund=True) == OrderOutcome()
        assert billed(connection) == (0, -300, -15)


def test_a_fixed_price_is_owed_until_all_of_the_order_is_refunded(database):
    fixed = replace(SHARE, model=PriceModel.CPA, price=7)
    with database.write() as connection:
        open_accounts(connection, fixed)
        report(connection, "a", 40, fixed)
        report(connection, "a", 20, fixed, refund=True, ordered_at=NOW - 86_400)
        assert billed(connection) == (1, 20, 7)
        report(connection, "a", 20, fixed, refund=True, ordered_at=NOW)
        assert billed(connection) == (0, 0, 0)


def test_after_any_reports_a_larger_budget_bills_exactly_the_share_of_what_was_kept(database):
    chance, values = random.Random(13), {f"o{n}": 100 * n for n in range(1, 21)}
    kept = {}
    with database.write() as connection:
        open_accounts(connection, total=333)
        for _ in range(200):
            id, part = chance.choice(list(values)), chance.choice([None, None, 30, 70, 250])
            if part is None:
                if report(connection, id, values[id]).reason is None:
                    kept.setdefault(id, values[id])
            else:
                with suppress(UserError):
                    if report(connection, id, part, refund=True).reason is None:
                        kept[id] -= part
            assert 0 <= ledger.load_accounts(connection)["c"].spend <= 333
        ledger.set_limits(connection, {"c": Limits()})
        for id in kept:
            report(connection, id, values[id])
        total = sum(kept.values())
        assert total // 10 > 333
        assert billed(connection) == (sum(map(bool, kept.values())), total, total // 10)


def test_an_order_is_in_the_currency_that_its_click_was_sold_in(database):
    euros = replace(SHARE, currency="EUR")
    with database.write() as connection:
        open_accounts(connection, euros)
        with pytest.raises(UserError, match="prices are in EUR"):
            report(connection, "a", 40, euros, currency_marks=(BillingSettings().currency,))
        report(connection, "a", 40, euros, currency_marks=("€",))
        assert billed(connection) == (1, 40, 4)
