"""`explain` and the explorer, against what the real daemon serves."""

import json
import re
from pathlib import Path

import pytest

from agents.monitor.serving.causes import EXCLUSIONS, in_words
from core.common.errors import UserError
from tests.support.clock import Clock
from tests.support.daemon import Daemon
from tests.support.dashboard import Dashboard
from tests.support.magazine import PATHS, campaign, priced

TODAY = "2031-03-03"
PHONE = {"User-Agent": "Mozilla/5.0 (iPhone; CPU iPhone OS 17_0 like Mac OS X) Mobile/15E148 Safari/604.1"}
SIDE = {"id": "a", "placement": "side", "sizes": ["300x250"]}
TOP = {"id": "b", "placement": "top", "sizes": ["728x90"]}
MUSIC, COOKING, CYCLING = (PATHS[subject] for subject in ("music", "cooking", "cycling"))


@pytest.fixture(scope="module")
def clock(tmp_path_factory):
    clock = Clock(tmp_path_factory.mktemp("clock"))
    clock.set(f"{TODAY}T12:00:00+00:00")
    return clock


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, site, clock):
    with Daemon(tmp_path_factory.mktemp("home"), site.url, clock=clock) as daemon:
        daemon.learn()
        yield daemon


def banner(id, size, price, **terms):
    return priced(id, "cpm", price, ad={"html": "<p>Offer</p>", "size": size}, **terms)


def explain(daemon, path, **given):
    return daemon.api.post("explain", url=daemon.site + path, **given)


def causes(daemon, path, **given):
    return {ad["campaign"]: ad["cause"] for ad in explain(daemon, path, **given)["ads"]}


def placements(daemon, path, **given):
    return [slot["placement"] for slot in explain(daemon, path, **given)["slots"]]


def test_an_address_alone_is_explained_by_the_slots_that_its_page_asked_for(daemon):
    daemon.apply(banner("wide", "728x90", 9), banner("box", "300x250", 3), banner("cheap", "300x250", 2))
    assert explain(daemon, MUSIC[0])["slots_from"] == "none"
    assert daemon.ad(MUSIC[0], slots=[SIDE])["campaign"] == "box"
    expected = [
        ("box", "It takes the slot."),
        ("cheap", "It is outbid by box/box-0: 3.00 against 2.00 a thousand."),
        ("wide", "It is 728×90, and doesn't fit 300×250."),
    ]
    assert list(causes(daemon, MUSIC[0]).items()) == expected
    daemon.kill("M")
    assert [explain(daemon, path)["slots_from"] for path in MUSIC[:2]] == ["page", "site"]
    assert list(causes(daemon, MUSIC[1]).items()) == expected
    assert list(causes(daemon, MUSIC[0], placement="Side").items()) == expected
    given = explain(daemon, MUSIC[0], size="728×90")
    assert (given["slots_from"], given["ads"][0]["campaign"]) == ("given", "wide")

    url = daemon.site + MUSIC[0]
    printed, page = daemon.run("explain", "--url", url).stdout, Dashboard(daemon).get("/explorer", url=url)
    assert all(
        words in printed and words in page.text for words in ("outbid by", "doesn't fit", "last asked")
    )


def test_a_layout_has_the_slots_of_later_calls_and_is_kept_for_each_device(daemon):
    first = daemon.decide(MUSIC[2], slots=[TOP])
    daemon.decide(MUSIC[2], slots=[SIDE | {"floor": 1.5}], page_view=first["page_view"])
    assert [slot["floor"] for slot in explain(daemon, MUSIC[2], device="mobile")["slots"]] == [0, 1.5]
    daemon.decide(MUSIC[2], slots=[TOP])  # a reader who doesn't scroll
    daemon.decide(MUSIC[2], slots=[SIDE], headers=PHONE)
    daemon.decide(MUSIC[2], slots=[{"id": "x"}], headers={"User-Agent": "Googlebot/2.1"})
    assert placements(daemon, MUSIC[2]) == ["top", "side"]
    assert placements(daemon, MUSIC[2], device="mobile") == ["side"]
    daemon.decide(MUSIC[2], slots=[SIDE, TOP])
    assert placements(daemon, MUSIC[2]) == ["side", "top"]
    daemon.decide("/invented", slots=[TOP])
    assert explain(daemon, "/invented")["slots_from"] == "site"


def test_later_slots_follow_from_the_earlier_ones(daemon):
    cars = {"separation": ["cars"]}
    daemon.apply(
        banner("a", "728x90", 9, **cars), banner("b", "300x250", 8, **cars), banner("c", "300x250", 1)
    )
    served = [slot["ad"]["id"] for slot in daemon.decide(COOKING[0], slots=[TOP, SIDE])["slots"]]
    answer = explain(daemon, COOKING[0])
    assert [slot["winner"].split("/")[1] for slot in answer["slots"]] == served == ["a-0", "c-0"]
    assert [(ad["slot"], ad["excluded_by"]) for ad in answer["ads"]] == [
        (1, []),
        (2, []),
        (2, ["separation"]),
    ]
    assert "doesn't fit 300×250" in causes(daemon, COOKING[0], slot=2)["a"]

    daemon.decide(COOKING[1], slots=[{"id": "a"}, {"id": "b"}])
    daemon.apply(priced("block", "cpm", 9, roadblock=True), priced("other", "cpm", 5))
    assert "whose roadblock has the page" in causes(daemon, COOKING[1], slot=2)["other"]
    daemon.apply(priced("block", "cpm", 9, roadblock=True, caps={"per_day": 1}), priced("other", "cpm", 5))
    assert daemon.ad(COOKING[1], slots=[{"id": "a"}, {"id": "b"}])["campaign"] == "other"
    assert explain(daemon, COOKING[1])["ads"][-1]["excluded_by"] == ["roadblock"]


def test_the_order_is_by_tier_share_and_floor(daemon):
    sponsor = campaign("sponsor", tier="sponsorship", share=0.25)
    daemon.apply(campaign("house", tier="house"), priced("open", "cpm", 2), sponsor)
    ads = explain(daemon, CYCLING[0], placement="any")["ads"]
    assert [(ad["campaign"], ad["chance"]) for ad in ads] == [("sponsor", 0.25), ("open", 0.75), ("house", 0)]
    floored = explain(daemon, CYCLING[0], placement="any", floor=2.5)
    assert floored["slots"][0]["winner"] is None
    assert (
        floored["ads"][1]["cause"] == "It would earn 2.00 a thousand, which doesn't beat the floor of 2.50."
    )
    for given, problem in (
        ({"floor": -1}, "floor"),
        ({"size": "big"}, "300x250"),
        ({"slot": 9}, "no slot 9"),
    ):
        with pytest.raises(UserError, match=problem):
            explain(daemon, CYCLING[0], **given)


def test_a_booking_goes_first_when_behind_and_waits_when_ahead(daemon, clock):
    booked = priced("booked", "cpm", 1, goal={"impressions": 60}, end=TODAY)
    even = priced("even", "cpm", 1, goal={"impressions": 60}, end=TODAY, optimise="none", pacing="asap")
    daemon.apply(even)
    printed = daemon.run("explain", "--url", daemon.site, "--json").stdout
    [ad] = json.loads(printed, parse_constant=pytest.fail)["ads"]
    assert ad["bid_per_thousand"] > 0
    assert "takes its share of slots as they come" in ad["cause"]

    daemon.apply(booked, priced("rich", "cpm", 40))
    clock.step(9 * 3600)  # late in the day, a booking has little leeway
    daemon.totals()  # M renews its leases, which a step ends
    first, second = explain(daemon, CYCLING[0], placement="any")["ads"]
    assert (first["campaign"], first["is_behind"], first["chance"]) == ("booked", True, 1)
    assert second["cause"] == "The slot goes to booked/booked-0, which is behind plan."
    assert daemon.show(CYCLING[0])["why"].startswith("The advertiser has booked space on this site.")

    daemon.apply(booked | {"id": "eager", "goal": {"impressions": 900}})
    for _ in range(150):
        daemon.ad(CYCLING[0])
    assert re.search("ahead of plan|keeping to plan", causes(daemon, CYCLING[0])["eager"])


def test_an_ads_own_dates_and_the_longer_caps_have_words(daemon):
    daemon.apply(
        campaign("resting", ad={"paused": True}),
        campaign("over", ad={"end": "2031-01-01"}),
        priced("later", "cpm", 1, goal={"impressions": 60}, start="2031-04-01", end="2031-04-02"),
        campaign("weekly", caps={"per_week": 1, "total": 1}),
    )
    daemon.show(CYCLING[1], visitor="regular")
    assert causes(daemon, CYCLING[1], visitor="regular") == {
        "resting": "The ad is paused.",
        "over": "The ad's own end date has passed.",
        "later": "The campaign has not started.",
        "weekly": f"{in_words('caps.per_week')}. {in_words('caps.total')}.",
    }


def test_the_guide_lists_every_exclusion():
    guide = (Path(__file__).parents[2] / "docs/guides/why-an-ad-is-not-showing.md").read_text()
    assert [rule for rule in EXCLUSIONS if f"`{rule}`" not in guide] == []
