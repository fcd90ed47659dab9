"""Counting, orders, roll-ups and statements together, on a real database and a simulated clock."""

import shutil
import tempfile
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.ad_sessions import AdSessions
from agents.monitor.requests import Client
from agents.monitor.tracking.counting import Beacon, Counter
from agents.monitor.tracking.sketches import Sketches
from console.admin.statements import drawn_up
from core.billing.orders import OrderReport
from core.billing.tokens import ClickId, TrackingToken
from core.campaigns.limits import Limits
from core.campaigns.terms import BillingTerms, PriceModel
from core.common.errors import UserError
from core.common.events import Kind
from core.common.settings import BillingSettings
from core.reporting.tallies import Reason, no_tallies
from storage.billing import billing_terms, ledger, months, orders
from storage.db.engines.sqlite import Sqlite
from storage.events import ad_events
from storage.reporting import rollups
from tests.support import unstarted

BILLING = BillingSettings()
NEW_YEARS_EVE = datetime(2026, 12, 31, 12, tzinfo=UTC).timestamp()
PRICES = {"cpm": 1_237_000, "cpi": 3, "cpc": 400_001, "cpa": 700_000, "cps": 123_457}
ALL_TERMS = [
    BillingTerms(
        advertiser="A",
        campaign=model,
        name="ad",
        url="https://shop.example",
        model=PriceModel(model),
        price=price,
    )
    for model, price in PRICES.items()
]


def open_accounts(database, limits):
    with database.write() as connection:
        billing_terms.add(connection, ALL_TERMS)
        ledger.set_limits(connection, dict.fromkeys(PRICES, limits))


def fire(database, serial, kinds, now):
    terms = ALL_TERMS[serial % len(ALL_TERMS)]
    token = TrackingToken(
        serial, now, terms.id, 0, None, "site", f"slot {serial % 2}", serial % 3, None, False, b""
    )
    with database.write() as connection:
        beacons = [Beacon(kind, token, terms, Client()) for kind in kinds]
        return Counter(BILLING, Sketches()).count(connection, beacons, no_tallies(), now).verdicts


def order(database, serial, now, clicked_at=None, **report):
    click = ClickId(serial, ALL_TERMS[serial % len(ALL_TERMS)].id, clicked_at or now)
    with database.write() as connection:
        return orders.record(connection, OrderReport(click=click, **report), BILLING, now).reason


beacons = st.lists(st.sampled_from([Kind.IMPRESSION, Kind.CLICK]), min_size=1, max_size=3)
reports = st.fixed_dictionaries(
    {"order_id": st.sampled_from("abcd"), "value": st.none() | st.integers(0, 10**7)}
    | {"verified": st.just(True), "refund": st.booleans()}
) | st.fixed_dictionaries({"order_id": st.sampled_from("abcd"), "verified": st.just(False)})
steps = st.lists(
    st.tuples(st.integers(1, 10), beacons | reports, st.sampled_from([0, 1, 30_000])), min_size=25
)
limits = st.builds(
    Limits,
    total=st.none() | st.integers(0, 2_000_000),
    daily=st.none() | st.integers(0, 1_000_000),
    impressions=st.none() | st.integers(1, 3),
    clicks=st.none() | st.integers(1, 2),
)


@settings(max_examples=15)
@given(steps, limits)
def test_reported_spend_is_the_sum_of_billed_events_and_within_every_limit(migrated_file, steps, limits):
    with tempfile.TemporaryDirectory() as folder, closing(Sqlite(Path(folder))) as database:
        shutil.copy(migrated_file, folder)
        open_accounts(database, limits)
        now, roller = NEW_YEARS_EVE, unstarted(AdSessions, database)
        for serial, step, pause in steps:
            now += pause
            with suppress(UserError):
                fire(database, serial, step, now) if isinstance(step, list) else order(
                    database, serial, now, **step
                )
            if pause:
                roller.catch_up()
        roller.catch_up()
        with database.read() as connection:
            events, _ = ad_events.LOG.read(connection, 0, 10_000)
            billed = sum(event.cost for event in events)
            for by in ([], ["advertiser"], ["day"], *([dimension] for dimension in rollups.DIMENSIONS)):
                assert sum(row["spend"] for row in rollups.totals(connection, by).values()) == billed
            lines = [
                line for month in ("2026-12", "2027-01") for line in ledger.lines(connection, month)["A"]
            ]
            assert sum(line.spend for line in lines) == billed
            stated = [
                each
                for month in ("2026-12", "2027-01")
                for each in drawn_up(connection, month, "2027-01", BILLING)
            ]
            assert sum(round(each.total * 10**6) for each in stated) == billed
            assert all(abs(each.payable - each.total) < 0.005001 for each in stated)
            assert sum(line.refunded for line in lines) == -sum(min(0, event.cost) for event in events)
            for row in rollups.totals(connection, ["campaign"]).values():
                for measure, limit in (
                    ("spend", limits.total),
                    ("impressions", limits.impressions),
                    ("clicks", limits.clicks),
                ):
                    assert 0 <= row[measure] <= (row[measure] if limit is None else limit)
            days = rollups.totals(connection, ["campaign", "day"]).items()
            served = [row["spend"] for (campaign, _), row in days if campaign not in ("cpa", "cps")]
            assert limits.daily is None or max(served, default=0) <= limits.daily


def test_a_closed_month_never_changes_even_if_the_clock_goes_back_or_an_order_is_refunded(database):
    open_accounts(database, Limits())
    fire(database, 3, [Kind.IMPRESSION, Kind.CLICK], NEW_YEARS_EVE)
    order(database, 3, NEW_YEARS_EVE, order_id="a", verified=True)
    with database.write() as connection:
        months.settle(connection, NEW_YEARS_EVE + 86_400, BILLING)
        closed = ledger.lines(connection, "2026-12")["A"]
    order(database, 3, NEW_YEARS_EVE, order_id="a", verified=True, refund=True)
    with database.read() as connection:
        assert ledger.lines(connection, "2026-12")["A"] == closed
        assert [line.spend for line in ledger.lines(connection, "2027-01")["A"]] == [-700_000]


def test_an_order_needs_a_counted_click_within_the_window(database):
    open_accounts(database, Limits())
    report = {"order_id": "a", "verified": True, "clicked_at": NEW_YEARS_EVE}
    assert order(database, 3, NEW_YEARS_EVE, **report) is Reason.NO_CLICK
    fire(database, 3, [Kind.CLICK, Kind.IMPRESSION], NEW_YEARS_EVE)
    assert order(database, 3, NEW_YEARS_EVE + 31 * 86_400, **report) is Reason.EXPIRED
    assert order(database, 3, NEW_YEARS_EVE + 31 * 86_400, **report, ordered_at=NEW_YEARS_EVE) is None


def test_a_replayed_click_buys_no_more_time_and_a_sale_needs_its_value(database):
    open_accounts(database, Limits())
    for serial in (3, 4):
        fire(database, serial, [Kind.IMPRESSION, Kind.CLICK], NEW_YEARS_EVE)
    assert order(database, 3, NEW_YEARS_EVE + 31 * 86_400, order_id="a", verified=True) is Reason.EXPIRED
    with pytest.raises(UserError, match="before its click"):
        order(database, 3, NEW_YEARS_EVE, order_id="a", verified=True, ordered_at=1e9)
    with pytest.raises(UserError, match="no `value`"):
        order(database, 4, NEW_YEARS_EVE, order_id="b", verified=True)


def test_a_click_long_before_its_impression_stays_uncounted(database):
    open_accounts(database, Limits())
    assert fire(database, 2, [Kind.CLICK], NEW_YEARS_EVE) == [Reason.NO_IMPRESSION]
    fire(database, 2, [Kind.IMPRESSION], NEW_YEARS_EVE + 61)
    with database.read() as connection:
        assert ledger.load_accounts(connection)["cpc"].billed == (0, 1, 0)
