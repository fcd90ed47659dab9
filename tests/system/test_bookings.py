"""Bookings, through the real daemon."""

from collections import Counter

import pytest

from tests.support.clock import Clock
from tests.support.daemon import Daemon, new_address, request
from tests.support.magazine import PATHS, SUBJECTS, campaign, priced

TODAY = "2031-03-03"


@pytest.fixture(scope="module")
def clock(tmp_path_factory):
    clock = Clock(tmp_path_factory.mktemp("clock"))
    clock.set(f"{TODAY}T23:00:00+00:00")
    return clock


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, site, clock):
    with Daemon(tmp_path_factory.mktemp("home"), site.url, clock=clock) as daemon:
        daemon.learn()
        yield daemon


def booking(id, price, goal, **terms):
    return priced(id, "cpm", price, goal={"impressions": goal}, **{"end": TODAY} | terms)


def standing(daemon):
    return {each["id"]: each for each in daemon.json("plan")["campaigns"]}


def test_the_last_hour_of_a_day_delivers_each_booking_evenly_on_its_own_pages(daemon, clock):
    subjects = list(SUBJECTS)[:3]
    goals = dict(zip(subjects[:2], (60, 40), strict=True))
    first, second = (booking(id, price, goals[id]) for id, price in zip(goals, (12, 0), strict=True))
    daemon.apply(first, second, priced("rich", "cpm", 40), booking("nowhere", 5, 9, target={"urls": ["/x"]}))
    served, suited = Counter(), Counter()
    for view in range(450):
        if view % 15 == 0:
            clock.set(f"{TODAY}T23:{min(57, 2 * view // 15):02}:00+00:00")
            daemon.totals()  # M renews its leases, which a step ends
        if view in (30, 60, 120, 240):
            standing(daemon)  # R plans again, as it would if the hour took that long
        subject, address = subjects[view % 3], new_address()
        if ad := daemon.ad(PATHS[subject][view % 5], address=address):
            assert request(ad["impression_url"], address=address).outcome == "counted"
            served[ad["campaign"]] += 1
            suited[ad["campaign"]] += ad["campaign"] == subject
        if view == 224:
            assert all(0.35 < served[id] / goal < 0.85 for id, goal in goals.items()), served
    assert {id: served[id] for id in goals} == goals
    assert all(suited[id] > 0.6 * goal for id, goal in goals.items()), suited  # by chance, a third
    assert served["rich"] > 280

    clock.step(600)
    plan = standing(daemon)
    assert [(plan[id]["delivered"], plan[id]["expected"], plan[id]["cause"]) for id in goals] == [
        (goal, goal, None) for goal in goals.values()
    ]
    assert "ended 9 impressions short" in plan["nowhere"]["cause"]
    assert "make-good" in daemon.run("plan").stdout


def test_apply_warns_of_a_booking_that_cannot_be_met_and_of_one_that_it_pushes_out(daemon):
    for _ in range(20):
        daemon.decide(slots=[{"id": "a", "placement": "sidebar"}])
    week = {"end": "2031-03-10"}
    misspelt = daemon.apply(booking("lost", 2, 900_000, target={"placements": ["sidbar"]}, **week))
    assert "Did you mean 'sidebar'?" in misspelt["warnings"][0]
    assert daemon.apply(booking("small", 2, 500, **week))["warnings"] == []
    short, pushed = daemon.apply(booking("small", 2, 500, **week), booking("huge", 2, 10**8, **week))[
        "warnings"
    ]
    assert short.startswith("huge: it is expected to get")
    assert pushed.startswith("small: this change takes about")


def test_a_floor_leaves_the_slot_empty_unless_an_ad_is_worth_more(daemon):
    daemon.apply(priced("open", "cpm", 2), campaign("house", tier="house"))
    ads = (daemon.decide(slots=[{"id": "a", "floor": floor}])["slots"][0]["ad"] for floor in (1.5, 2.5))
    assert [ad and ad["campaign"] for ad in ads] == ["open", None]


def test_rivals_stay_apart_over_the_calls_of_one_page_view(daemon):
    daemon.apply(*(priced(id, "cpm", price, separation=["cars"]) for id, price in [("a", 9), ("b", 8)]))
    first = daemon.decide()
    assert first["slots"][0]["ad"]["campaign"] == "a"
    assert daemon.ad(page_view=first["page_view"]) is None


def test_apply_warns_of_an_exclusion_that_cannot_work_until_countries_are_known(daemon):
    def warnings(id):
        return daemon.apply(campaign(id, target={"exclude": {"countries": ["US"]}}))["warnings"]

    assert "shown to all" in warnings("before")[0]
    daemon.decide(headers={"CF-IPCountry": "DE"})
    assert warnings("after") == []
