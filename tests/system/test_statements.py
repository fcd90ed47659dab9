"""Money stays what it was through a new currency, a reused id, a wrong clock and a restore."""

import json
import shutil
import sqlite3
import zipfile
import zlib
from contextlib import closing
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from alembic import command
from sqlalchemy import MetaData

from core.billing.tokens import Signer, TrackingToken
from core.common.errors import UserError
from core.common.ids import ad_id, stable_id
from storage.db import keys
from storage.db.engines import open_database
from storage.db.migrate import alembic_config
from tests.support import until
from tests.support.clock import Clock
from tests.support.daemon import Daemon, request
from tests.support.dashboard import Dashboard
from tests.support.magazine import campaign, priced

YEAR_S = 365 * 86_400


def show(daemon, times):
    return [until(daemon.show) for _ in range(times)]


def statement(daemon, id, month=None):
    return daemon.api.get("statement", advertiser=f"{id} shop", month=month)


def standing(daemon, id):
    return daemon.api.get("campaign", campaign=id)


def clock_at(folder, moment):
    clock = Clock(folder)
    clock.set(moment)
    return clock


def filed_months(daemon):
    return sorted(file.name[:7] for file in (daemon.home.path / "statements").glob("*.json"))


def test_amounts_keep_their_currency_when_the_setting_changes(tmp_path):
    clock = clock_at(tmp_path, "2031-01-20T12:00:00+00:00")
    daemon = Daemon(tmp_path / "home", clock=clock)
    trial = priced("trial", "cpi", 1, budget={"total": 4})
    with daemon:
        daemon.apply(trial)
        show(daemon, 2)
        handed_out = daemon.ad()
    clock.step(60)  # past the budget's reservation for that ad
    daemon.home.settings_file.write_text('[billing]\ncurrency = "EUR"')
    with daemon:
        assert daemon.get(handed_out["impression_url"]).outcome == "counted"
        assert daemon.apply(trial)["warnings"] == [
            "trial: its price and budget are in USD. To bill in EUR, give it a new id."
        ]
        show(daemon, 1)
        assert daemon.ad() is None
        assert [standing(daemon, "trial")[key] for key in ("spend", "currency")] == [4, "USD"]
        with pytest.raises(UserError, match="has delivered in USD"):
            daemon.apply(trial | {"currency": "EUR"})

        daemon.apply(trial | {"id": "real"})
        show(daemon, 3)
        report = daemon.api.get("report")
        assert report["currency"] == "EUR"
        assert [(r["campaign"], r["spend"], r["other_spend"]) for r in report["rows"]] == [
            ("real", 3, {"USD": 0}),
            ("trial", 0, {"USD": 4}),
        ]
        assert [report["totals"][key] for key in ("impressions", "spend", "ecpm")] == [7, 3, 1000]
        for asked in ({"currency": "USD"}, {"campaign": "trial"}):
            in_dollars = daemon.api.get("report", **asked)
            assert (in_dollars["currency"], in_dollars["totals"]["spend"]) == ("USD", 4)
        assert sum(row["spend"] for row in daemon.api.get("report/minutes")["rows"]) == 3
        link = daemon.api.post("links/create", advertiser="trial shop")["url"]
        assert "3.00 EUR and 4.00 USD" in request(link).body.decode()

        clock.set("2031-02-01T00:01:00+00:00")
        january = statement(daemon, "trial", "2031-01")
        assert (january["closed"], january["totals"]) == (True, {"EUR": 3, "USD": 4})
        assert [(line["spend"], line["currency"]) for line in january["lines"]] == [(3, "EUR"), (4, "USD")]


def test_an_id_that_has_delivered_goes_to_no_other_advertiser(daemon):
    first = priced("handed-on", "cpi", 1, budget={"total": 3})
    other = campaign("handed-on", url="https://other.example/", advertiser="Other")
    daemon.apply(first)
    show(daemon, 2)
    with pytest.raises(UserError, match="has delivered for 'handed-on shop'"):
        daemon.apply(other)

    link = daemon.api.post("links/create", advertiser="handed-on shop")["url"]
    corrected = first | {"advertiser": "Handed On Ltd"}
    assert "taken as a correction" in daemon.apply(corrected)["warnings"][0]
    assert not daemon.apply(corrected)["changes"]
    assert daemon.show()["advertiser"] == "Handed On Ltd"
    assert "Handed On Ltd" in request(link).body.decode()
    by_name = daemon.api.get("statement", advertiser="Handed On Ltd")
    assert (by_name, by_name["payable"]) == (statement(daemon, "handed-on"), 3)
    assert daemon.api.get("report", advertiser="Handed On Ltd")["totals"]["spend"] == 3
    assert (daemon.ad(), standing(daemon, "handed-on")["spend"]) == (None, 3)

    version = daemon.apply()["version"]
    for reuse in (other, first | {"advertiser": "Other"}):
        with pytest.raises(UserError, match="new id"):
            daemon.apply(reuse)
    with pytest.raises(UserError, match="new id"):
        daemon.api.post("rules/save", written=other, edited_from=version)
    daemon.api.post("rules/rollback", version=version - 1)
    assert standing(daemon, "handed-on")["spend"] == 3


def test_a_flat_fee_is_forecast_and_planned_and_ending_it_bills_what_was_delivered(daemon):
    sold = priced(
        "lump",
        "flat",
        2000,
        goal={"impressions": 3},
        end=str(datetime.now(UTC).date() + timedelta(7)),
        pacing="asap",
    )
    draft = json.dumps({"campaigns": [sold]}).encode()
    assert daemon.api.post("forecast", name="draft.json", data=draft)["campaigns"]
    daemon.apply(sold)
    show(daemon, 1)
    assert [(each["id"], each["goal"]) for each in daemon.json("plan")["campaigns"]] == [("lump", 3)]
    daemon.api.post("rules/end", campaign="lump")
    assert daemon.ad() is None
    assert "Total payable: 666.67 USD" in daemon.run("statement", "lump shop").stdout
    assert "lump shop" in daemon.run("advertiser", "list").stdout
    assert "666.67" in daemon.run("statement").stdout
    for amount, problem in (("0.001", "too fine"), ("-5", "above 0"), ("NaN", "above 0")):
        assert problem in daemon.run("credit", "add", "--reason", "Slip", "--", "lump shop", amount).stderr


def test_a_credit_beyond_the_bill_is_pointed_out_and_reports_say_that_they_leave_it_out(daemon):
    daemon.apply(priced("overpaid", "cpi", 1))
    until(daemon.show)
    whose, dashboard = {"advertiser": "overpaid shop"}, Dashboard(daemon)
    assert "Credits" not in str(daemon.api.get("report", **whose)["notes"])
    said = daemon.run("credit", "add", "overpaid shop", "1500", "--reason", "Slip").stdout
    assert "you owe them 1,499.00 USD" in " ".join(said.split())
    assert "you owe them 1,499.00 USD" in dashboard.get("/advertisers/show", **whose).text
    assert "in your favour −1,499.00 USD" in dashboard.get("/statements/show", **whose).text
    assert dashboard.get("/statements/show", **whose, month="May").status == 400
    assert "Credits" in str(daemon.api.get("report", **whose)["notes"])
    assert "Credits" not in str(daemon.api.get("report", **whose, last="2020-01-01")["notes"])
    typed = {"amount": "1,000.50", "reason": "As we print it"}
    assert (
        "2,499.50 USD"
        in dashboard.press(dashboard.get("/advertisers/show", **whose), "Give credit", typed).text
    )
    by_cpm = {"id": "dear", "cost.model": "cpm", "cost.price": "1,250"}
    assert "cost.price" in dashboard.press(dashboard.get("/placements/edit"), "Save", by_cpm).mistakes()


def test_an_id_that_never_delivered_is_handed_on_without_its_pause(daemon):
    version = daemon.apply(priced("unused", "cpi", 1))["version"]
    daemon.api.post("rules/pause", campaign="unused", paused=True)
    daemon.apply()
    daemon.apply(priced("unused", "cpi", 1, url="https://other.example/", advertiser="Other"))
    assert daemon.show()
    with pytest.raises(UserError, match="has delivered for 'Other'"):
        daemon.api.post("rules/rollback", version=version)


def test_a_clock_that_runs_ahead_closes_no_month_for_good(tmp_path):
    clock = clock_at(tmp_path, "2031-01-20T12:00:00+00:00")
    daemon = Daemon(tmp_path / "home", clock=clock)

    def state(month):
        found = statement(daemon, "a", month)
        return found["closed"], found["total"]

    with daemon:
        daemon.apply(priced("a", "cpi", 1))
        show(daemon, 2)
        clock.step(YEAR_S)
        show(daemon, 1)
        assert state("2031-01") == (True, 2)
        clock.step(-YEAR_S)
        show(daemon, 1)
        assert [state(month) for month in ("2031-01", "2031-02", "2032-01")] == [
            (False, 4),
            (False, 0),
            (False, 0),
        ]
        assert filed_months(daemon) == []
        days = daemon.api.get("report", by="day")["rows"]
        assert [(row["day"], row["spend"]) for row in days] == [("2031-01-20", 4)]
        clock.set("2031-01-30T12:00:00+00:00")
        show(daemon, 1)

    clock.set("2031-02-10T12:00:00+00:00")
    with daemon:
        until(lambda: filed_months(daemon) == ["2031-01"])
        for behind in ("2031-01-25T12:00:00+00:00", "2030-02-10T12:00:00+00:00"):
            clock.set(behind)
            show(daemon, 1)
            assert state("2031-01") == (True, 5)
        clock.set("2031-02-10T12:05:00+00:00")
        assert state("2031-02") == (False, 2)


def write_released_home(database, at):
    """In euros. December was closed while the setting said USD, and January by a clock a year ahead."""
    sold = "a shop", "a", "a-0", "https://shop.example/", "cpi", 1_000_000, False
    terms = stable_id("offer", *map(str, sold))
    rules = zlib.compress(json.dumps({"campaigns": [priced("a", "cpi", 1)]}).encode())
    with database.overhaul() as connection:
        command.upgrade(alembic_config(connection), "0002")
        tables = MetaData()
        tables.reflect(connection)

        def add(table, *values):
            row = dict(zip(tables.tables[table].c.keys(), values, strict=True))
            connection.execute(tables.tables[table].insert(), row)

        add("site_settings", {"billing.currency": "EUR"})
        add("rule_versions", 1, at - 60 * 86_400, "owner", "apply", {"added": ["a"]}, rules)
        add("offers", terms, ad_id("a", "a-0"), *sold)
        for month, count in {"2030-12": 7, "2031-01": 2, "2031-02": 3, "2032-01": 1}.items():
            add("ledger", month, terms, count, 0, 0, 0, count * 1_000_000)
        for month, currency in {"2030-12": "USD", "2031-01": "EUR"}.items():
            add("closed_months", month, {"currency": currency, "timezone": "UTC"})
        rollups = tables.tables["rollups"]
        for day, count in {"2030-12-05": 7, "2031-01-05": 6}.items():
            key = {"per_campaign": "no", "dimension": "site", "day": day, "reach": b""}
            blank = {column.name: "" if column.primary_key else 0 for column in rollups.c}
            connection.execute(rollups.insert().values(blank | key | {"spend": count * 1_000_000}))
        keys.create_missing(connection)
        signer = Signer(keys.signing_keys(connection))
    return signer, terms


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    """Of an empty database, or None for the home's own."""
    if request.param == "sqlite":
        return None
    server = request.getfixturevalue("postgres_server")
    return server.url(server.new_database())


def daemon_on(url, folder, clock, settings=""):
    return Daemon(folder / "home", settings=settings, options=("--database", url or "sqlite"), clock=clock)


def test_a_released_home_keeps_its_currencies_and_links_and_recovers_its_month(tmp_path, url):
    clock = clock_at(tmp_path, "2031-01-20T12:00:00+00:00")
    daemon = daemon_on(url, tmp_path, clock, '[billing]\ncurrency = "CHF"')
    with closing(open_database(daemon.home.path, url or "")) as database:
        signer, terms = write_released_home(database, clock.now())
    token = TrackingToken(1, clock.now(), terms, 0, None, "example.org", "side", None, None, False, b"")
    with daemon:
        assert (
            request(f"{daemon.url}/v1/impression/{signer.sign(token, 'impression')[0]}").outcome == "counted"
        )
        show(daemon, 1)
        found = [statement(daemon, "a", month) for month in ("2030-12", "2031-01", "2031-02", "2032-01")]
        assert [(each["closed"], each["totals"]) for each in found] == [
            (True, {"USD": 7}),
            (False, {"EUR": 8}),
            (False, {}),
            (False, {}),
        ]
        report = daemon.api.get("report", by="day")
        assert (report["currency"], report["totals"]["spend"]) == ("EUR", 8)
        assert report["totals"]["other_spend"] == {"USD": 7}


def send_order(daemon, click):
    [click_id] = parse_qs(urlsplit(click.headers["Location"]).query)["click_id"]
    data = f"click_id,order_id\n{click_id},first\n".encode()
    return daemon.api.post("conversions", name="orders.csv", data=data)["orders"]


def test_a_restore_keeps_the_newer_ledger(tmp_path, url):
    clock = clock_at(tmp_path, "2031-01-31T23:50:00+00:00")
    daemon, file = daemon_on(url, tmp_path, clock), tmp_path / "old.zip"
    with daemon:
        daemon.apply(priced("a", "cpi", 1, budget={"total": 11}))
        show(daemon, 2)
        daemon.json("backup", file, *daemon.options)
        show(daemon, 8)
        daemon.api.post("credits/add", advertiser="a shop", amount=2, reason="Late start")
        clock.set("2031-02-01T00:01:00+00:00")
        [last] = show(daemon, 1)
        daemon.api.post("credits/add", advertiser="a shop", amount=0.25, reason="Wrong link")
        daemon.apply(priced("b", "cpa", 5))
        click = request(daemon.show()["click_url"])
        assert send_order(daemon, click) == 1
        january = statement(daemon, "a", "2031-01")

    restored = daemon.json("restore", file, *daemon.options)
    assert restored["kept"] == {"ledger": True, "events": 12, "statements": ["2031-01"]}
    assert [(loss["what"], loss["versions"][0]["version"]) for loss in restored["lost"]] == [("rules", 2)]
    with daemon:
        assert (statement(daemon, "a", "2031-01"), january["total"]) == (january, 10)
        assert daemon.ad() is None
        assert daemon.get(last["impression_url"]).outcome == "duplicate"
        assert send_order(daemon, click) == 0
        assert [statement(daemon, id)["total"] for id in "ab"] == [1, 5]
        assert (january["payable"], statement(daemon, "a")["payable"]) == (8, 0.75)
        assert daemon.totals()["spend"] == 16


def test_a_restore_keeps_the_newer_pauses(tmp_path):
    daemon, file = Daemon(tmp_path / "home"), tmp_path / "old.zip"
    with daemon:
        daemon.apply(priced("stopped", "cpi", 9), priced("resumed", "cpi", 1))
        daemon.json("backup", file)
        for id, paused in (("stopped", True), ("resumed", True), ("resumed", False)):
            daemon.api.post("rules/pause", campaign=id, paused=paused)
        daemon.api.post("agent/pause", agent="W1", paused=True)

    restored = daemon.json("restore", file)
    assert restored["paused"] == {"campaigns": ["stopped"], "agents": ["W1"]}
    assert [each["action"] for each in restored["lost"][0]["versions"]] == ["pause resumed", "resume resumed"]
    (daemon.home.path / "central.db").write_bytes(b"ruined" * 1000)
    shutil.rmtree(restored["previous_data"])
    assert "Kept: the newer pauses of these campaigns: stopped." in daemon.run("restore", file).stdout
    with daemon:
        assert daemon.api.get("rules")["paused"] == ["stopped"]
        assert daemon.show()["campaign"] == "resumed"


def ruin_table(file, table):
    with closing(sqlite3.connect(file)) as database:
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
        [(size,)] = database.execute("PRAGMA page_size")
    with file.open("r+b") as opened:
        opened.seek((page - 1) * size)
        opened.write(b"\xff" * size)


def test_closed_statements_outlive_a_ruined_database_and_the_loss_is_named(tmp_path):
    clock = clock_at(tmp_path, "2031-01-31T23:50:00+00:00")
    daemon, file = Daemon(tmp_path / "home", clock=clock), tmp_path / "old.zip"
    with daemon:
        daemon.apply(priced("a", "cpi", 1, budget={"total": 14}))
        show(daemon, 2)
        daemon.json("backup", file)
        show(daemon, 8)
        daemon.api.post("credits/add", advertiser="a shop", amount=2, reason="Late start")
        clock.set("2031-02-01T00:01:00+00:00")
        show(daemon, 3)
        january = statement(daemon, "a", "2031-01")

    partly = Daemon(tmp_path / "copy", clock=clock)
    shutil.copytree(daemon.home.path, partly.home.path, ignore=shutil.ignore_patterns("*.sock"))
    ruin_table(partly.home.path / "central.db", "ledger")
    lost = {loss["what"]: loss for loss in partly.json("restore", file)["lost"]}
    assert lost.keys() == {"ledger", "spend"}
    assert lost["spend"]["message"] == "3.00 USD that the campaign a has spent is on no statement."

    (daemon.home.path / "central.db").write_bytes(b"ruined" * 1000)
    said = " ".join(daemon.run("restore", file).stdout.split())
    assert "made on 2031-01-31 at 23:5" in said
    assert "Lost: Anything that was counted or billed after the backup, but for the statements of" in said
    with daemon:
        assert statement(daemon, "a", "2031-01") == january
        show(daemon, 4)
        assert daemon.ad() is None
        daemon.json("backup", tmp_path / "new.zip")
    with zipfile.ZipFile(tmp_path / "new.zip") as archive:
        assert [name for name in archive.namelist() if name.startswith("statements/2031-01")]
