"""Traffic that is no audience: repeated clicks, scripts, copies of the site, and calls that show nothing."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support import BROWSER, until
from tests.support.daemon import Daemon, new_address, request
from tests.support.magazine import campaign, priced


def agent(number):
    return {"User-Agent": BROWSER.replace("128.0", f"{100 + number}.0")}


def read(daemon, *links, address, headers=None, **body):
    """Ask for an ad and follow some of its links, all as one browser. Returns the last response."""
    ad = daemon.ad(address=address, headers=headers, **body)
    return [request(ad[f"{link}_url"], address=address, headers=headers) for link in links][-1]


def test_a_reader_who_reloads_and_clicks_ten_times_bills_three_clicks_even_across_a_crash(daemon):
    daemon.apply(priced("reloaded", "cpc", 0.4))
    address = new_address()
    clicks = [read(daemon, "impression", "click", address=address) for _ in range(5)]
    daemon.api.get("report")
    daemon.kill("M")
    clicks += [read(daemon, "impression", "click", address=address) for _ in range(5)]
    assert [click.outcome for click in clicks] == ["counted"] * 3 + ["repeat_click"] * 7
    assert {(click.status, click.headers["Location"]) for click in clicks} == {(302, "https://shop.example/")}
    totals = daemon.totals("reloaded")
    assert (totals["clicks"], totals["spend"], totals["rejected"]["repeat_click"]) == (3, 1.2, 7)


@pytest.mark.parametrize(
    ("id", "disguise", "billed"),
    [
        ("network", lambda n: {"address": f"2001:db8:1:2:{n:x}::1"}, 3),
        ("agents", lambda n: {"address": f"2001:db8:1:3::{n:x}", "headers": agent(n)}, 12),
        ("ids", lambda n: {"address": "198.19.1.1", "visitor": f"rotating-{n}"}, 12),
        ("roaming", lambda n: {"address": f"198.19.2.{n}", "visitor": "one-and-the-same"}, 3),
    ],
)
def test_a_script_gains_little_by_rotating(daemon, id, disguise, billed):
    daemon.apply(priced(f"rotating-{id}", "cpc", 1, budget={"total": 500}))
    outcomes = Counter(read(daemon, "impression", "click", **disguise(n)).outcome for n in range(1, 21))
    assert outcomes == {"counted": billed, "repeat_click": 20 - billed}
    assert daemon.totals(f"rotating-{id}")["spend"] == billed


def test_clicks_that_come_before_their_impressions_are_limited_too(daemon):
    daemon.apply(priced("backwards", "cpc", 1))
    address = new_address()
    for _ in range(6):
        read(daemon, "click", "click", "impression", address=address)
    assert daemon.totals("backwards")["clicks"] == 3


def test_an_order_after_a_repeat_click_is_still_owed(daemon):
    daemon.apply(priced("hesitant", "cpa", 7))
    address, key = new_address(), daemon.api.post("advertiser/key", advertiser="hesitant shop")["key"]
    click = [read(daemon, "impression", "click", address=address) for _ in range(4)][-1]
    assert click.outcome == "repeat_click"
    [id] = parse_qs(urlsplit(click.headers["Location"]).query)["click_id"]
    order = {"click_id": id, "order_id": "1"}
    assert request(f"{daemon.url}/v1/convert", order, headers={"Authorization": f"Bearer {key}"}).json[
        "counted"
    ]
    assert (daemon.totals("hesitant")["clicks"], daemon.totals("hesitant")["spend"]) == (3, 7)


def test_one_hosts_impressions_are_bounded_and_an_office_of_readers_counts(daemon):
    daemon.apply(priced("viewed", "cpm", 10, ads=50))

    def outcomes(calls, address, headers=lambda n: None):
        def call(n):
            client = {"address": address(n), "headers": headers(n)}
            slots = daemon.decide(slots=[{"id": str(slot)} for slot in range(50)], **client)["slots"]
            return [request(slot["ad"]["impression_url"], **client).outcome for slot in slots]

        with ThreadPoolExecutor(8) as pool:
            return Counter(outcome for some in pool.map(call, range(calls)) for outcome in some)

    assert outcomes(7, lambda n: f"2001:db8:2:2::{n:x}") == {"counted": 300, "rate_limited": 50}
    assert outcomes(21, lambda n: "198.19.3.1", agent) == {"counted": 1000, "rate_limited": 50}


def test_a_page_on_none_of_the_sites_gets_ads_but_bills_nothing_and_status_names_its_host(daemon):
    daemon.apply(priced("copied", "cpi", 1, goal={"impressions": 1}))
    staging = {"path": "https://staging.example/music/"}
    copy = {"headers": {"Origin": "https://scraper.example"}}  # with the original's address
    for how in (*[staging] * 4, copy):
        assert read(daemon, "impression", address=new_address(), **how).outcome == "foreign_page"
    click = read(daemon, "impression", "click", address=new_address(), **staging)
    assert (click.status, click.outcome) == (302, "foreign_page")
    totals = daemon.totals("copied")
    assert (totals["impressions"], totals["spend"], totals["rejected"]["foreign_page"]) == (0, 0, 7)
    assert (
        read(daemon, "impression", address=new_address(), headers={"Origin": daemon.site}).outcome
        == "counted"
    )
    for _ in range(20):  # more than other tests send to any host
        daemon.decide(slots=[{"id": "a"}] * 50, **staging)
    daemon.api.get("report")
    assert "Pages on staging.example asked for ads 1,005 times" in daemon.run("status").stdout
    assert any("staging.example" in concern["text"] for concern in daemon.api.get("attention")["concerns"])


def test_an_address_that_shows_nothing_cannot_starve_a_paced_campaign(daemon):
    end = (datetime.now(UTC) + timedelta(days=30)).date().isoformat()
    paced = priced("starved", "cpm", 5, goal={"impressions": 60_000}, end=end)  # about 30 at a time
    daemon.apply(paced, campaign("filler", tier="house"))
    address = new_address()
    for _ in range(100):
        daemon.ad(address=address)
    for _ in range(10):
        daemon.ad(address=address)
        assert daemon.show()["campaign"] == "starved"


def test_invented_placements_leave_real_ones_their_rows(tmp_path):
    with Daemon(tmp_path, settings='[server]\ntrusted_proxies = ["127.0.0.1"]') as daemon:
        daemon.apply(campaign("any"), campaign("choosy", target={"placements": ["sold"]}, tier="house"))

        def invent(prefix, **client):
            for call in range(11):
                slots = [{"id": "a", "placement": f"{prefix}-{call}-{n}"} for n in range(50)]
                daemon.decide(slots=slots, **client)

        def rows():
            return {row["placement"]: row for row in daemon.api.get("report", by="placement")["rows"]}

        invent("curl", headers={"User-Agent": "curl/8.5.0"})
        assert rows() == {}
        invent("one", address="198.19.4.1")
        assert len(rows()) == 50 + 1
        invent("many")
        daemon.decide(slots=[{"id": "a", "placement": "sold"}])
        daemon.show(slots=[{"id": "a", "placement": "real"}])
        assert (len(rows()), rows()["real"]["impressions"], "sold" in rows()) == (500 + 3, 1, True)
        assert daemon.api.get("status")["warnings"] == []


@pytest.mark.parametrize(
    ("proxy", "counted"), [("10.0.0.2", 14), ("172.17.0.1", 14), ("fd00::2", 14), ("203.0.113.9", 3)]
)
def test_readers_behind_a_proxy_on_a_private_network_are_told_apart(daemon, proxy, counted):
    daemon.apply(priced(f"behind-{proxy.replace(':', '').replace('.', '')}", "cpc", 1))
    outcomes = Counter()
    for _ in range(14):
        hops = f"{new_address()}, {proxy}"
        outcomes[request(daemon.show(address=hops)["click_url"], address=hops).outcome] += 1
    assert outcomes["counted"] == counted


def test_status_names_a_proxy_that_makes_all_readers_look_like_one(tmp_path):
    with Daemon(tmp_path, settings="[server]\ntrusted_proxies = []") as daemon:
        for _ in range(12):
            daemon.decide()
        [warning] = until(lambda: daemon.api.get("status")["warnings"])
        assert "a proxy at 127.0.0.1" in warning


def test_a_page_view_counts_once_across_a_restart_and_a_retry(daemon):
    daemon.apply(campaign("resumed"))
    reader = {"visitor": "stays-open", "request_id": "first"}
    lost, first = daemon.decide(**reader), daemon.decide(**reader)
    assert lost["slots"][0]["ad"]["id"] == first["slots"][0]["ad"]["id"]
    daemon.api.post("agent/restart", agent="M")
    assert daemon.ad(visitor="stays-open", page_view=first["page_view"]) is None  # it is on the page already
    assert len(daemon.api.post("visitor/export", visitor="stays-open")["page_views"]) == 1
