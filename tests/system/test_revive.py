"""Two accounts that were entered into Revive, from a real database to the ads that are eligible."""

import gzip
import hashlib
import json
from collections import defaultdict
from datetime import datetime
from itertools import product
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa

from storage.revive import read_account
from tests.support.clock import Clock
from tests.support.daemon import Daemon, request
from tests.support.servers import MariaDbServer

DRAFTS = {"1": {1, 2, 5, 8}, "2": {1, 3, 5, 7, 9}}
SLOTS = (
    ("/sport/a", "DE", {"ressort": "freizeit"}),
    ("/kultur/a", "US", {"abonnent": "ja", "tags": "voyage"}),
    ("/necrologie/recettes/a", "BR", {}),
)


@pytest.fixture(scope="module")
def mariadb(real_data):
    with MariaDbServer() as server:
        for name in DRAFTS:
            server.load(
                f"revive{name}",
                gzip.decompress((real_data / f"revive-accounts/{name}/dump.sql.gz").read_bytes()),
            )
        yield server


@pytest.fixture(scope="module")
def clock(tmp_path_factory):
    return Clock(tmp_path_factory.mktemp("clock"))


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, clock):
    with Daemon(tmp_path_factory.mktemp("home"), clock=clock) as daemon:
        yield daemon


def passes(rules, url, country, values, at):
    runs = []
    for rule in rules:
        value = rule["value"]
        holds = {
            "Geo:Country": lambda value: country in value,
            "Site:Pageurl": lambda value: value in url,
            "Site:Variable": lambda value: values.get(value[0]) == value[1],
            "Time:Day": lambda value: f"{at:%w}" in value,
            "Time:Hour": lambda value: str(at.hour) in value,
        }[rule["type"]](value) != rule["comparison"].startswith("!")
        runs += [holds] if rule["logical"] == "or" or not runs else [runs.pop() and holds]
    return any(runs or [True])


@pytest.mark.parametrize("name", DRAFTS)
def test_an_account_migrates_applies_and_serves_as_it_did(name, real_data, mariadb, daemon, clock, tmp_path):
    folder, file = real_data / "revive-accounts" / name, tmp_path / "rules.yaml"
    expected = json.loads((folder / "expected.json").read_text())
    zone = ZoneInfo(expected["timezone"])
    clock.set(f"{expected['as_of']}T12:00:00+00:00")
    file.write_text("# my own edits")
    answer = daemon.json(
        "migrate", "revive", mariadb.url(f"revive{name}"), "--images", folder / "images", "--out", file
    )
    assert [each.read_text() for each in tmp_path.glob("rules.yaml.*")] == ["# my own edits"]
    assert [each["name"] for each in answer["zones"]] == [each["name"] for each in expected["zones"]]
    assert all(each["id"] in each["tag"] for each in answer["zones"])
    for ours, theirs in zip(answer["zones"], expected["zones"], strict=True):
        assert ("/v1/email/image" if theirs["type"] == "email" else "/tag.js") in ours["tag"]
    daemon.apply()
    made = {
        c["id"]: c
        for c in daemon.api.get("rules", version=daemon.json("rules", "apply", file)["version"])["campaigns"]
    }
    ads = {int(ad["id"].partition("-")[0]): ad for c in made.values() for ad in c["ads"]}

    for campaign in expected["campaigns"]:
        ours = made[f"revive-{campaign['id']}"]
        assert (ours["name"], ours.get("start"), ours.get("end")) == (
            campaign["name"],
            campaign["start"],
            campaign["end"],
        )
        assert float(ours.get("pricing", {}).get("price", 0)) == (campaign["price"] or 0)
        left = {
            unit: max(1, goal - campaign[unit])
            for unit, goal in (campaign["goal"] or {}).items()
            if unit in campaign
        }
        assert ours.get("goal", {}) == left
        assert ours.get("draft", False) == (campaign["id"] in DRAFTS[name])
        if ours.get("draft") and campaign["status"] == "running":
            assert any(campaign["name"] in problem for problem in answer["problems"])
    for banner in (each for each in expected["banners"] if "sha256" in each):
        image = request(f"{daemon.url}/v1/images/{ads[banner['id']]['image']}").body
        assert hashlib.sha256(image).hexdigest() == banner["sha256"]

    for id in DRAFTS[name] & {c["id"] for c in expected["campaigns"] if c["status"] == "running"}:
        daemon.api.post("rules/launch", campaign=f"revive-{id}")  # even so it must serve no more widely
    campaigns, seen = {each["id"]: each for each in expected["campaigns"]}, defaultdict(set)
    for moment in ("2027-01-02T07:30", "2027-01-04T07:30", "2027-01-09T05:30"):
        at = datetime.fromisoformat(moment).replace(tzinfo=zone)
        clock.set(at.isoformat())
        for slot, (path, country, values) in product(expected["zones"], SLOTS):
            url = expected["website"]["url"].rstrip("/") + path
            ranked = daemon.api.post(
                "explain", url=url, placement=f"zone-{slot['id']}", country=country, values=values
            )
            ruled_out = ("target.", "ad.", "size", "channel", "draft", "start", "end")
            ours = {
                int(ad["id"].partition("-")[0])
                for ad in ranked["ads"]
                if not any(key.startswith(ruled_out) for key in ad["excluded_by"])
            }
            theirs = {
                banner["id"]: banner["campaign_id"]
                for banner in expected["banners"]
                if slot["id"] in banner["zones"]
                and banner["status"] == campaigns[banner["campaign_id"]]["status"] == "running"
                and passes(banner["rules"], url, country, values, at)
            }
            assert {id for id in theirs if theirs[id] not in DRAFTS[name]} <= ours <= theirs.keys()
            seen[slot["id"]] |= ours
    assert all(seen[slot["id"]] for slot in expected["zones"])


def test_postgresql_gives_the_same_account(mariadb, postgres_server):
    url, tables = postgres_server.url(postgres_server.new_database()), sa.MetaData()
    source = sa.create_engine(mariadb.url("revive2").replace("mysql", "mysql+pymysql"), poolclass=sa.NullPool)
    target = sa.create_engine(url.replace("postgresql", "postgresql+psycopg"), poolclass=sa.NullPool)
    kinds = {int: sa.BigInteger, str: sa.Text, bytes: sa.LargeBinary, datetime: sa.DateTime}
    names = "clients campaigns banners zones acls acls_channel ad_zone_assoc images data_summary_ad_hourly"
    with source.connect() as reading, target.begin() as writing:
        for name in (*names.split(), "preferences", "account_preference_assoc", "accounts", "agency"):
            theirs = sa.Table(f"ox_{name}", sa.MetaData(), autoload_with=reading)
            columns = (
                sa.Column(c.name, kinds.get(c.type.python_type, c.type.as_generic())) for c in theirs.c
            )
            (ours := sa.Table(theirs.name, tables, *columns)).create(writing)
            for row in reading.execute(sa.select(theirs)).mappings():
                writing.execute(
                    ours.insert(), {k: None if str(v).startswith("0000-") else v for k, v in row.items()}
                )
    assert read_account(url) == read_account(mariadb.url("revive2"))


def test_text_that_was_sent_as_latin_1_and_a_suspended_manager_are_read(mariadb, real_data):
    changes = b"""update ox_agency set status = 1;
        update ox_clients set clientname = convert(cast(clientname as binary) using latin1);"""
    mariadb.load(
        "older", gzip.decompress((real_data / "revive-accounts/2/dump.sql.gz").read_bytes()) + changes
    )
    older, clean = (read_account(mariadb.url(name)).clients for name in ("older", "revive2"))
    assert [(c.clientname, c.suspended) for c in older] == [(c.clientname, True) for c in clean]


def test_a_wrong_address_is_explained_without_its_password(mariadb, daemon, tmp_path):
    address = mariadb.url("nothing").replace("root", "root:s3cr3t")
    for url, said in (
        (address, "Unknown database"),
        (f"ftp{address[5:]}", "like mysql://"),
        (address.replace(":s3", ":@s3"), "%40"),
    ):
        result = daemon.run("migrate", "revive", url, "--out", tmp_path / "rules.yaml")
        assert said in result.stderr
        assert "s3cr3t" not in result.stderr
    assert not (tmp_path / "rules.yaml").exists()
