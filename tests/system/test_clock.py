"""Time-priced campaigns, and clocks that are wrong for a while."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import msgspec
import pytest
from alembic import command
from sqlalchemy import column, table

from core.common.events import Kind
from core.common.ids import stable_id
from core.common.money import MILLION
from storage.db.engines.sqlite import FILE, Sqlite
from storage.db.migrate import alembic_config
from tests.support import until
from tests.support.clock import Clock
from tests.support.daemon import Daemon, request
from tests.support.magazine import campaign, priced

DAY, YEAR = 86_400, 365 * 86_400
MONDAY = "2031-03-03T12:00:00+00:00"


@pytest.fixture(scope="module")
def clock(tmp_path_factory):
    clock = Clock(tmp_path_factory.mktemp("clock"))
    clock.set(MONDAY)
    return clock


@pytest.fixture(scope="module")
def running(tmp_path_factory, site, clock):
    with Daemon(tmp_path_factory.mktemp("home"), site.url, clock=clock) as daemon:
        daemon.learn()
        yield daemon


@pytest.fixture
def daemon(running, clock):
    clock.set(MONDAY)
    return running


def step(daemon, clock, seconds):
    """A report waits for M to renew its leases, which a step ends."""
    clock.step(seconds)
    daemon.totals()


def shown(daemon, slots=20, **options):
    return sum(daemon.show(**options) is not None for _ in range(slots))


def spend(daemon, id):
    return daemon.totals(id)["spend"]


def stored(daemon, query):
    [file] = daemon.home.path.rglob(FILE)
    with closing(sqlite3.connect(f"file:{file}?mode=ro", uri=True)) as connection:
        return connection.execute(query).fetchall()


def put(connection, name, /, **row):
    connection.execute(table(name, *map(column, row)).insert().values(row))


def test_a_paid_day_is_served_to_its_end_and_no_moment_of_the_next_is_free(daemon, clock):
    daemon.apply(priced("spent", "cpt", 20, budget={"total": 30}))
    assert shown(daemon) == 20
    clock.set("2031-03-03T23:59:57+00:00")
    daemon.totals()
    late = daemon.ad()
    assert shown(daemon, 3) == 3
    until(lambda: clock.now() % DAY < 60, interval=0.001)
    assert daemon.ad() is None
    assert request(late["impression_url"]).outcome == "counted"
    assert shown(daemon, 399) == 0
    daemon.kill("M")
    assert (shown(daemon), spend(daemon, "spent")) == (0, 20)
    assert daemon.api.get("campaign", campaign="spent")["state"] == "complete"


@pytest.mark.parametrize("budget", ["total", "daily"])
def test_a_budget_smaller_than_a_day_buys_nothing(daemon, budget):
    applied = daemon.apply(priced(f"short-{budget}", "cpt", 20, budget={budget: 19}))
    assert "its price is above its budget" in applied["warnings"][0]
    assert shown(daemon) == 0


def test_a_day_is_charged_even_if_its_only_impression_is_its_last_moment(daemon, clock):
    daemon.apply(priced("last", "cpt", 20, end="2031-03-03"))
    daemon.show()
    clock.step(DAY)
    assert spend(daemon, "last") == 20


def test_a_day_costs_what_it_did_when_the_ad_was_chosen(daemon, clock):
    daemon.apply(priced("dearer", "cpt", 20, budget={"total": 45}))
    chosen = daemon.ad()
    daemon.apply(priced("dearer", "cpt", 50, budget={"total": 45}))
    assert daemon.ad() is None
    request(chosen["impression_url"])
    assert (spend(daemon, "dearer"), shown(daemon)) == (20, 20)
    step(daemon, clock, DAY)
    assert shown(daemon) == 0

    daemon.apply(priced("archived", "cpt", 20))
    chosen = daemon.ad()
    daemon.apply(campaign("successor"))
    request(chosen["impression_url"])
    assert spend(daemon, "archived") == 20


def test_a_month_of_weekends_bills_the_months_price(daemon, clock):
    pricing = {"model": "cpt", "price": 2800, "per": "month"}
    weekends = {"days": ["sat", "sun"], "hours": "22:00-06:00"}
    clock.set("2031-03-01T23:00:00+00:00")
    daemon.apply(campaign("weekends", pricing=pricing, target=weekends, budget={"total": 2800}))
    days = 0
    for _ in range(31):
        days += shown(daemon, 1)
        step(daemon, clock, DAY * (datetime.fromtimestamp(clock.now(), UTC).day < 31))
    assert (days, spend(daemon, "weekends")) == (10, 2800)


@pytest.mark.parametrize("error", [YEAR, -YEAR, 3 * DAY, -DAY])
def test_a_wrong_clock_neither_stops_the_charges_nor_doubles_one(daemon, clock, error):
    id = f"timed{error}"
    daemon.apply(priced(id, "cpt", 20, budget={"total": 60}))
    assert shown(daemon, 2) == 2
    for seconds in (error, -error):
        step(daemon, clock, seconds)
        assert shown(daemon, 2) == 2
    assert spend(daemon, id) == 20
    for slots, total in ((2, 40), (2, 60), (0, 60)):
        step(daemon, clock, DAY)
        assert (shown(daemon, 2), spend(daemon, id)) == (slots, total)


@pytest.mark.parametrize(("error", "killed"), [(YEAR, False), (YEAR, True), (-YEAR, False)])
def test_a_wrong_clock_neither_kills_a_daily_budget_nor_gives_it_twice(daemon, clock, error, killed):
    daemon.apply(priced(f"daily{error}{killed}", "cpi", 1, budget={"daily": 5}))
    assert shown(daemon, 2) == 2
    step(daemon, clock, error)
    assert shown(daemon, 2) == 2
    assert daemon.ad()  # its reservation and its lease are dated by the wrong clock
    if killed:
        daemon.kill("M")
    step(daemon, clock, -error)
    assert shown(daemon) == 3
    step(daemon, clock, DAY)
    assert shown(daemon) == 5


def test_caps_pacing_and_logins_recover(daemon, clock):
    goal = {"goal": {"impressions": 1_000_000}, "end": "2032-12-31"}
    daemon.apply(campaign("paced", caps={"per_day": 2, "per_session": 2}, **goal))
    step(daemon, clock, YEAR)
    daemon.api.post("mine")
    assert shown(daemon, 4, visitor="traveller") == 2
    link = daemon.api.post("login")["url"]
    step(daemon, clock, -YEAR)
    until(daemon.ad, timeout=10)
    assert shown(daemon, 4, visitor="traveller") == 2
    assert [request(each).status for each in (link, daemon.api.post("login")["url"])] == [401, 303]


def test_the_crawler_does_not_wait_for_the_date_of_a_wrong_clock(daemon, clock):
    step(daemon, clock, YEAR)
    daemon.api.post("crawl")
    clock.step(-YEAR)
    back_at = clock.now()
    daemon.api.post("crawl")
    [(first, last, due)] = stored(
        daemon, "SELECT min(tried_at), max(tried_at), max(due_at) FROM pages WHERE state = 'held'"
    )
    assert back_at <= first <= last <= clock.now()
    assert due <= clock.now() + DAY


def test_nothing_is_deleted_because_of_a_wrong_clock(daemon, clock):
    def kept():
        daemon.api.post("mine")
        tables = "ad_events", "page_views", "visitors", "profiles", "view_kinds"
        return [stored(daemon, f"SELECT count(*) FROM {table}")[0][0] for table in tables]

    daemon.apply(priced("orders", "cpa", 7))
    location = request(daemon.show(visitor="buyer")["click_url"]).headers["Location"]
    step(daemon, clock, -YEAR)
    daemon.show(visitor="early bird")
    daemon.totals()
    step(daemon, clock, YEAR)
    assert stored(daemon, f"SELECT count(*) FROM ad_events WHERE at < {clock.now() - 300 * DAY}") != [(0,)]
    events = stored(daemon, "SELECT count(*) FROM ad_events")[0][0]
    before = kept()
    assert all(before)
    assert before[0] == events
    clock.step(YEAR)
    assert kept() == before
    daemon.stop()
    daemon.start()
    assert kept() == before
    step(daemon, clock, -YEAR)
    key = daemon.json("advertiser", "key", "orders shop")["key"]
    order = {"click_id": parse_qs(urlsplit(location).query)["click_id"][0], "order_id": "A-1"}
    request(f"{daemon.url}/v1/convert", order, headers={"Authorization": f"Bearer {key}"})
    assert spend(daemon, "orders") == 7


def test_accounts_that_the_first_release_left_in_the_future_recover(tmp_path):
    clock = Clock(tmp_path)
    clock.set(MONDAY)
    daemon = Daemon(tmp_path / "home", clock=clock)
    daemon.home.create()
    timed, daily = priced("timed", "cpt", 20), priced("daily", "cpi", 1, budget={"daily": 5})
    future = {"day": "2032-03-02", "shown_day": "2032-03-02", "in_arrears": False}
    with closing(Sqlite(daemon.home.path)) as database, database.overhaul() as connection:
        command.upgrade(alembic_config(connection), "0002")
        for sold, kind, cost, paid_day in (
            (timed, Kind.TIME, 20, "2032-03-02"),
            (daily, Kind.IMPRESSION, 2, None),
        ):
            terms = stable_id(sold["id"])
            account = future | {
                "limits": {"timezone": "UTC"},
                "day_spend": 20 * MILLION,
                "paid_day": paid_day,
            }
            row = {"advertiser": "A", "campaign": sold["id"], "name": "a", "url": "https://shop.example/"}
            put(connection, "offers", id=terms, ad=1, price=0, tracks_conversions=False, **row)
            put(connection, "accounts", campaign=sold["id"], account=msgspec.msgpack.encode(account))
            blank = dict.fromkeys(("page", "visit", "consented", "imported", "value"), 0)
            blank |= {"site": "", "placement": "", "evidence": b"", "stored_at": clock.now()}
            charge = {"kind": kind.value, "at": clock.now(), "ad": 1, "offer": terms, "cost": cost * MILLION}
            put(connection, "ad_events", **blank, **charge)
    with daemon:
        for slots, charged in ((3, 20), (5, 40)):
            daemon.apply(daily)
            assert shown(daemon) == slots
            daemon.apply(timed)
            assert (shown(daemon, 2), spend(daemon, "timed")) == (2, charged)
            step(daemon, clock, DAY)
