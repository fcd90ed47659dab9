"""Placements and bought space, through the daemon and its dashboard."""

from contextlib import closing

import pytest

from agents.monitor.serving.placements import NEW_KINDS_PER_ADDRESS, NEW_PER_ADDRESS
from storage.db.engines import open_database
from storage.reporting import traffic
from tests.support.daemon import request
from tests.support.dashboard import Dashboard
from tests.support.magazine import campaign

THERE = "https://www.partner.example/story"


@pytest.fixture(autouse=True)
def unlisted_afterwards(daemon):
    yield
    daemon.apply(placements=[])


def cpm(id, price, **terms):
    return campaign(id, pricing={"model": "cpm", "price": price}, **terms)


def listed(daemon):
    return {each["id"]: each for each in daemon.api.get("placements")["placements"]}


def test_a_slot_is_listed_under_its_id_and_takes_the_floor_and_sizes_that_are_saved_for_it(daemon):
    daemon.apply(cpm("leader", 2, ad={"html": "<p>A", "size": "728x90"}))
    slots, dashboard = [{"id": "Masthead"}], Dashboard(daemon)
    daemon.show(slots=[{"id": "Masthead", "sizes": ["728x90"]}])
    row = listed(daemon)["masthead"]
    assert (row["listed"], row["sizes"], row["impressions"], row["fill_rate"]) == (False, ["728x90"], 1, 1)
    assert daemon.run("placements", "--tag", "masthead").stdout.strip() == row["tag"]

    def save(typed):
        return dashboard.press(dashboard.get("/placements/edit", placement="masthead"), "Save", typed)

    assert save({"sizes": "big", "cost.model": "cpm"}).mistakes() == {"cost.price": "Fill this in."}
    assert "Top <b>" in save({"name": "Top <b>", "floor": "3"}).text
    assert daemon.ad(slots=slots) is None
    [explained] = daemon.api.post("explain", url=daemon.site, placement="masthead")["slots"]
    assert (explained["floor"], explained["winner"]) == (3, None)
    stale = dashboard.get("/placements/edit", placement="masthead")
    save({"floor": "1", "sizes": "300x250"})
    assert dashboard.press(stale, "Save", {"name": "Mine"}).status == 409
    assert daemon.ad(slots=slots) is None
    assert daemon.ad(slots=[{"id": "masthead", "sizes": ["728x90"]}])
    assert daemon.ad(slots=[{"id": "masthead", "sizes": ["728x90"], "floor": 2.5}]) is None
    assert all("Top <b>" in dashboard.get(path).text for path in ("/placements", "/calendar"))
    dashboard.press(dashboard.get("/placements/show", placement="masthead"), "Remove")
    assert not listed(daemon)["masthead"]["listed"]
    assert daemon.ad(slots=slots)


def test_space_on_another_site_is_counted_billed_and_owed_for(daemon):
    by_cpm = {"model": "cpm", "price": 2, "owner": "Partner Ltd", "site": "partner.example"}
    spaces = [
        {"id": "by-cpm", "cost": by_cpm},
        {"id": "by-share", "cost": by_cpm | {"model": "share", "price": 0.3}},
        {"id": "by-fee", "cost": {"model": "flat", "price": 50}},
    ]
    [warning] = daemon.apply(cpm("arbitrage", 5), placements=spaces)["warnings"]
    assert warning.startswith("by-fee: its ads count only on the sites in the settings")
    for id in ("by-cpm", "by-cpm", "by-share"):
        assert daemon.show(THERE, slots=[{"id": id}], headers={"Origin": "https://www.partner.example"})
    assert daemon.ad(THERE, slots=[{"id": "side"}, {"id": "by-cpm"}]) is None
    for id, options in {"by-cpm": {"headers": {"Origin": "https://copy.example"}}, "by-fee": {}}.items():
        ad = daemon.ad(THERE, slots=[{"id": id}], **options)
        assert request(ad["impression_url"]).outcome == "foreign_page"

    daemon.apply(cpm("arbitrage", 1.5), placements=spaces)
    assert daemon.ad(THERE, slots=[{"id": "by-cpm"}]) is None
    [ad] = daemon.api.post("explain", url=THERE, placement="by-cpm")["ads"]
    assert ad["excluded_by"] == ["space.cost"]

    owed = {each["owner"]: each["owed"] for each in daemon.json("owed")["owners"]}
    assert owed == {"Partner Ltd": 0.0055, "by-fee": 50}
    report = daemon.json("report", "--by", "placement")
    rows = {row["placement"]: (row["cost"], row["margin"]) for row in report["rows"]}
    assert [rows[each["id"]] for each in spaces] == [(0.004, 0.006), (0.0015, 0.0035), (50, -50)]
    assert report["totals"]["cost"] == 50.0055
    assert daemon.api.get("report", by="placement", campaign="arbitrage")["totals"]["margin"] == 0.0095
    shown = Dashboard(daemon).get("/reports", by="placement", campaign="arbitrage")  # others fill a page
    assert ["0.0015", "0.0035"] in [row[-2:] for row in shown.rows()]
    assert "50.00 USD" in Dashboard(daemon).get("/placements/owed").text


def test_one_address_can_add_only_so_many_placements_and_layouts(publisher):
    _, daemon = publisher
    for n in range(NEW_KINDS_PER_ADDRESS + 40):
        daemon.decide(slots=[{"id": f"junk-{n}", "sizes": [f"{n + 1}x7"]}], address="203.0.113.9")
    daemon.decide(slots=[{"id": "genuine", "sizes": ["160x600"]}])
    found = listed(daemon)
    assert found["genuine"]["sizes"] == ["160x600"]
    assert sum(id.startswith("junk") for id in found) == NEW_PER_ADDRESS
    with closing(open_database(daemon.home.path, "")) as database, database.read() as connection:
        junk = [kind for kind in traffic.kinds(connection) if "x7'" in str(kind.slots)]
    assert len(junk) == NEW_KINDS_PER_ADDRESS
