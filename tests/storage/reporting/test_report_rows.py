"""Reports, against sums taken straight from the events."""

import random
from collections import Counter
from contextlib import closing
from datetime import UTC, date, datetime

import pytest
from alembic import command
from hypothesis import given
from hypothesis import strategies as st
from msgspec import convert
from msgspec.structs import replace
from sqlalchemy import MetaData, Table

from agents.ad_sessions import AdSessions
from console.admin.reports import Query, Reading
from core.campaigns.rules import Rules
from core.campaigns.terms import BillingTerms, PriceModel
from core.common.events import AdEvent, Kind
from core.common.settings import BillingSettings
from core.reporting.shares import shares
from storage.billing import billing_terms
from storage.campaigns import rules
from storage.db.engines.postgres import Postgres
from storage.db.engines.sqlite import Sqlite
from storage.db.migrate import alembic_config, migrate
from storage.reporting import month_sums, rollups
from tests.support import unstarted
from tests.support.usage import read, store

START, DAY = datetime(2020, 1, 20, tzinfo=UTC).timestamp(), 86_400
SPLITS = ("ad", "ad,placement", "site", "placement", "topic", "pattern", "country", "device", "hour")


def terms(campaign, ad, model=PriceModel.CPT, currency="USD"):
    return BillingTerms(
        advertiser="acme",
        campaign=campaign,
        name=ad,
        url="https://shop.example/",
        model=model,
        price=1,
        tracks_conversions=False,
        currency=currency,
    )


def event(kind, sold, day=0.0, **fields):
    return AdEvent(kind, START + day * DAY, sold.ad, terms_id=sold.id, **fields)


def count(database, sold, events):
    with database.write() as connection:
        billing_terms.add(connection, sold)
    store(database, events)
    unstarted(AdSessions, database).catch_up()


def rows(database, by, **query):
    with database.read() as connection:
        return list(Reading(connection, Query(by=by, **query), BillingSettings()).rows())


def spend(database, by, **query):
    return {getattr(row, by): row.spend_millionths for row in rows(database, by, **query)}


@given(
    st.integers(-(10**15), 10**15), st.dictionaries(st.text(max_size=2), st.integers(1, 10**9), min_size=1)
)
def test_shares_add_up_and_are_each_within_a_millionth(amount, weights):
    parts, total = shares(amount, weights), sum(weights.values())
    assert sum(parts.values()) == amount
    assert all(abs(parts[key] * total - amount * weight) < total for key, weight in weights.items())


def test_a_days_price_follows_the_impressions_and_a_later_credit_takes_back_alike(database):
    a, b = terms("sponsor", "a"), terms("sponsor", "b")
    top = event(
        Kind.IMPRESSION, a, site="s", placement="top", country="DE", device="mobile", topic=1, pattern=2
    )
    side = replace(top, terms_id=b.id, placement="side", country="AT")
    count(database, [a, b], [top, event(Kind.TIME, a, cost=100)])
    assert spend(database, "placement") == {"top": 100}
    count(database, [], [side, side])
    assert spend(database, "placement") == {"top": 33, "side": 67}
    assert spend(database, "country", campaign="sponsor") == {"DE": 33, "AT": 67}
    assert spend(database, "ad") == {"a": 33, "b": 67}
    count(database, [], [event(Kind.TIME, a, day=3, cost=-10)])
    assert spend(database, "placement") == {"top": 30, "side": 60}
    for by in SPLITS:
        found = rows(database, by)
        assert sum(row.spend_millionths for row in found) == 90
        assert all(getattr(row, name) for row in found for name in by.split(","))


def test_pages_and_sorts_agree_with_the_events_whether_or_not_months_are_summed(database):
    rng = random.Random(1)
    sold = [terms(c, ad, PriceModel.CPC, "EUR" if c == "Z" else "USD") for c in "aZé" for ad in ("x", "x y")]
    drawn = [(rng.choice(sold), rng.choice(["top", "Side", ""]), rng.uniform(0, 80)) for _ in range(150)]
    events = [
        event(
            rng.choice([Kind.IMPRESSION, Kind.CLICK]),
            each,
            day,
            placement=placement,
            cost=rng.randrange(9),
            visitor=rng.getrandbits(60),
        )
        for each, placement, day in drawn
    ]
    days = {"first": date(2020, 1, 25), "last": date(2020, 4, 2)}  # the 5th to the 73rd
    expected = Counter(
        (each.campaign, each.name, placement)
        for (each, placement, day), happened in zip(drawn, events, strict=True)
        if happened.kind is Kind.CLICK and 5 <= day < 74
    )
    count(database, sold, events)
    by_days = rows(database, "ad,placement", **days)
    assert +Counter({(row.campaign, row.ad, row.placement): row.clicks for row in by_days}) == expected

    for month in ("2020-01", "2020-02", "2020-03", "2020-04"):
        month_sums.make(database, month, "ad_placement")
    assert rows(database, "ad,placement", **days) == by_days
    for sort in (None, "clicks", "ctr", "spend", "reach"):
        pages = (rows(database, "ad,placement", sort=sort, offset=n, limit=7, **days) for n in (0, 7, 14, 21))
        in_order = sorted(by_days, key=lambda row: -(getattr(row, sort) or 0) if sort else 0)
        assert [row for page in pages for row in page] == in_order

    count(database, [], [event(Kind.CLICK, sold[0], 20, placement="top")])  # late, for a month that is summed
    assert sum(row.clicks for row in rows(database, "ad,placement", **days)) == expected.total() + 1
    assert ("2020-02", "ad_placement") in read(database, month_sums.due, "2020-05")


def test_a_page_has_one_row_for_a_renamed_advertisers_campaign_and_one_for_an_idle_booking(database):
    sold = [terms("a", "x"), replace(terms("a", "x"), advertiser="Acme"), terms("c", "x")]
    count(database, sold, [event(Kind.IMPRESSION, each, day) for each in sold for day in (0, 1, 1)])
    ad = {"id": "x", "title": "X", "url": "https://shop.example/"}
    idle = {
        "id": "b",
        "advertiser": "acme",
        "goal": {"impressions": 5},
        "start": "2020-01-01",
        "end": "2020-01-30",
        "ads": [ad],
    }
    with database.write() as connection:
        rules.add(
            connection, rules.Version(1, convert({"campaigns": [idle]}, Rules)), rules.Change("", "", {}), 0
        )
    found = rows(database, "ad,day", sort="impressions", limit=9)
    assert [(row.campaign, row.impressions) for row in found] == [
        ("a", 4),
        ("a", 2),
        ("c", 2),
        ("c", 1),
        ("b", 0),
    ]
    for by in ("ad,day", "campaign", "advertiser,day"):
        assert rows(database, by, limit=9) == rows(database, by)


@pytest.fixture(params=["sqlite", "postgres"])
def released(request, tmp_path):
    """A database from before reports had these splits."""
    server = request.getfixturevalue("postgres_server") if request.param == "postgres" else None
    with closing(Postgres(server.url(server.new_database())) if server else Sqlite(tmp_path)) as database:
        with database.overhaul() as connection:
            command.upgrade(alembic_config(connection), "0013")
        yield database


def test_days_from_before_the_upgrade_add_up_under_every_split(released):
    seen = {"impressions": 3, "reach": b"\x11\x00"}, {"impressions": 1, "reach": b"\x21\x00"}
    charge, both = {"spend": 100}, {"impressions": 4, "spend": 100, "reach": b"\x11\x00\x21\x00"}
    old = {
        "site": {"one": seen[0], "two": seen[1], "": charge},
        "placement": {"top": seen[0], "side": seen[1], "": charge},
        "topic": {"7": seen[0], "": seen[1] | charge},
        "pattern": {"": both},
        "hour": {"2020-01-20T00:00+00:00": both},
        "ad": {"a": both},
    }
    with released.write() as connection:
        offers, sold = Table("offers", MetaData(), autoload_with=connection), terms("sponsor", "a")
        connection.execute(offers.insert(), {each.name: getattr(sold, each.name) for each in offers.c})
        table = Table("rollups", MetaData(), autoload_with=connection)
        blank = dict.fromkeys(table.c.keys(), 0) | {"reach": b""}
        for dimension, values in old.items():
            for scope in [("yes", "acme", "sponsor"), ("no", "", "")][: 1 if dimension == "ad" else 2]:
                for value, sums in values.items():
                    key = scope[0], dimension, "2020-01-20", *scope[1:], value, "USD"
                    connection.execute(
                        table.insert(), blank | dict(zip(rollups.KEY, key, strict=True)) | sums
                    )
    migrate(released)
    unstarted(AdSessions, released).catch_up()
    assert spend(released, "placement") == {"top": 75, "side": 25}
    for by in SPLITS:
        for only in ({}, {"campaign": "sponsor"}):
            found = rows(released, by, **only)
            assert [
                sum(getattr(row, name) for row in found)
                for name in ("impressions", "spend_millionths", "reach")
            ] == [4, 100, 2]
    assert spend(released, "country") == spend(released, "device") == {"": 100}
