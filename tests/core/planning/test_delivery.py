"""Flights on a simulated clock, at 1,000 page views a day."""

from collections import Counter

import numpy as np
import pytest

from core.planning.book import Book
from core.planning.outlook import outlooks
from core.targeting.eligibility import Slot
from tests.support.magazine import campaign, priced
from tests.support.market import MONDAY, ONE_SLOT, WEEK, Market, cpm, readers

LAST_WEEK = list(readers(range(-7, 0)))
SPORT, TWO_DAYS = {"urls": ["/sport/*"]}, {"end": "2027-01-05"}


def in_all(served):
    return sum(served.values(), Counter())


def by_section(at, section):
    return section


def two_days(*campaigns, **options):
    return Market(*campaigns).recall(LAST_WEEK).run(readers(range(2)), **options)


@pytest.mark.parametrize("history", [LAST_WEEK, []], ids=["known traffic", "cold start"])
def test_each_goal_is_delivered_evenly_through_a_surge_whatever_else_bids(history):
    goals, flight = {"large": 1500, "free": 400, "evenings": 400}, {"end": "2027-01-07"}
    market = Market(
        cpm("large", 2, goals["large"], **flight),
        cpm("free", 0, goals["free"], **flight),
        cpm("evenings", 2, goals["evenings"], target={"hours": "16:00-23:00"}, **flight),
        priced("rich", "cpm", 40),
    ).recall(history)
    days = market.run(readers(range(4), factor=lambda hour: 5 if 60 <= hour < 63 else 1))
    for id, goal in goals.items():
        assert 0.99 * goal <= in_all(days)[id] <= goal
        assert [day[id] for day in days.values()] == pytest.approx([goal / 4] * 4, rel=0.1)
    assert None not in in_all(days)


def test_a_booking_gets_the_pages_that_it_suits_whatever_its_price():
    served = two_days(
        *(cpm(id, price, 250, **TWO_DAYS) for id, price in [("sport", 12), ("arts", 1)]), by=by_section
    )
    assert min(served["sport"]["sport"], served["arts"]["arts"]) > 0.85 * 250


def test_optimising_for_nothing_spreads_a_booking_like_the_traffic():
    served = two_days(cpm("sport", 2, 500, optimise="none", **TWO_DAYS), by=by_section)
    assert [served[name]["sport"] / 500 for name in ("news", "sport", "arts")] == pytest.approx(
        [0.5, 0.3, 0.2], abs=0.07
    )


def test_a_booking_leaves_the_pages_on_which_a_click_priced_campaign_earns_most():
    served = two_days(cpm("any", 9, 800, **TWO_DAYS), priced("sport", "cpc", 0.5), by=by_section)
    assert in_all(served)["any"] == 800
    assert served["sport"]["any"] < 0.1 * served["sport"].total()


def test_a_paced_budget_is_spread_over_its_flight_and_spent_on_its_best_pages():
    market = Market(cpm("sport", 10, budget={"total": 10}), campaign("house", tier="house")).recall(LAST_WEEK)
    served = market.run(readers(range(2)), by=by_section)
    assert market.accounts["sport"].spend / 1e6 == pytest.approx(20 / 7, rel=0.1)
    assert served["sport"]["sport"] > 0.8 * in_all(served)["sport"]


def test_a_click_priced_budget_is_spread_over_the_flight():
    market = Market(priced("clicks", "cpc", 0.5, budget={"total": 140}, **WEEK), click_rates=[0.1])
    market.run(readers(range(2)))
    assert market.accounts["clicks"].spend / 1e6 == pytest.approx(40, rel=0.1)


def test_a_narrow_booking_is_not_starved_by_a_broad_one_that_suits_its_pages():
    narrow = cpm("narrow", 1, 480, target=SPORT, **TWO_DAYS)
    served = in_all(two_days(narrow, cpm("sport", 12, 1000, **TWO_DAYS)))
    assert (served["narrow"], served["sport"]) == pytest.approx((480, 1000), rel=0.01)


def test_overbooked_campaigns_fall_short_in_proportion():
    served = in_all(two_days(cpm("two", 1, 4000, **TWO_DAYS), cpm("one", 9, 2000, **TWO_DAYS)))
    assert served["two"] / served["one"] == pytest.approx(2, rel=0.1)
    assert served[None] < 0.02 * served.total()


def test_when_overbooked_the_higher_priority_is_met():
    served = in_all(two_days(cpm("first", 1, 1500, priority=2, **TWO_DAYS), cpm("next", 9, 1500, **TWO_DAYS)))
    assert served["first"] >= 1485
    assert served[None] < 0.02 * served.total()


def test_a_booking_leaves_well_paid_slots_and_catches_up_on_cheap_ones():
    market, rng, left = Market(cpm("any", 5, 800, **TWO_DAYS)), np.random.default_rng(0), Counter()
    for view in LAST_WEEK:
        market.recall([view], [Slot(floor=rng.choice([500, 8000]))])
    for view in readers(range(2)):
        floor = rng.choice([500, 8000])
        left[floor] += market.view(*view, [Slot(floor=floor)]) != ["any"]
    assert market.accounts["any"].impressions == 800
    assert left[8000] > 950
    assert left[500] < 300


def test_delivery_goes_on_without_the_planner():
    market = Market(cpm("a", 2, 1000, **TWO_DAYS), priced("rich", "cpm", 40)).recall(LAST_WEEK)
    market.view()
    market.delivery.is_planning = False
    assert [day["a"] for day in market.run(readers(range(2))).values()] == pytest.approx([500, 500], rel=0.1)


def test_asap_is_delivered_at_once_even_beside_a_dearer_campaign():
    assert two_days(cpm("eager", 1, 500, pacing="asap"), priced("rich", "cpm", 40))[0]["eager"] == 500


def test_a_daypart_is_paced_from_its_first_minute():
    days = two_days(cpm("lunch", 2, 70, target={"hours": "12:05-13:20"}))
    assert days[0]["lunch"] == pytest.approx(10, abs=3)


def test_each_arm_of_an_experiment_delivers_its_share_of_a_booking():
    arms = [{"id": "plain", "policy": "rotation"}, {"id": "smart", "policy": "learned"}]
    market = Market(cpm("sport", 2, 500, **TWO_DAYS), experiment={"id": "e", "arms": arms}).recall(LAST_WEEK)
    served = Counter()
    for view in readers(range(2)):
        arm = market.catalogue.rules.experiment.arms[market.rng.integers(2)]
        served[arm.id, view[1] == "sport"] += market.view(*view, arm=arm) == ["sport"]
    assert served["plain", True] + served["plain", False] == pytest.approx(250, rel=0.1)
    assert served["smart", True] == pytest.approx(250, rel=0.2)
    assert served["plain", True] < 110


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"goal": 900_000}, "Only about"),
        ({"target": {"placements": ["sidbar"]}}, "Did you mean 'sidebar'?"),
        ({"target": {"urls": ["/news/"]}}, "needs `*`"),
        ({"target": {"countries": ["FR"]}}, "misses its `target.countries`: FR"),
        ({"budget": {"total": 1}}, "Its budget"),
        ({"goal": 6000}, "also promised to other"),
        ({"start": "2027-01-01", "end": "2027-01-03"}, "ended 2,000 impressions short"),
        ({"ad": {"paused": True}}, "ads are paused"),
        ({}, None),
    ],
)
def test_a_shortfall_is_foreseen_with_its_cause(terms, cause):
    market = Market(cpm("a", **{"goal": 2000} | terms), cpm("other", goal=3000))
    market.recall(LAST_WEEK, slots := [Slot(placement="sidebar")]).view(slots=slots)
    planner = market.delivery.planner
    outlook = outlooks(Book(planner.book.market, market.accounts, MONDAY), planner.plan)[0]
    assert cause in outlook.cause if cause else outlook.cause is None
    assert (outlook.expected < outlook.goal) == bool(outlook.remedy) == bool(cause)


def small_site(*campaigns, slots=ONE_SLOT, days=3):
    """Of 200 page views a day. What each campaign was served, and the first booking's outlook afterwards."""
    market = Market(*campaigns).recall(readers(range(-3, 0), daily=200), slots)
    served = in_all(market.run(readers(range(days), daily=200), slots))
    planner = market.delivery.planner
    book = Book(planner.book.market, market.accounts, MONDAY + days * 86_400 + 60)
    return served, outlooks(book, book.plan(planner.plan, 1))[0]


THREE_DAYS, NOWHERE = {"end": "2027-01-06"}, {"values": {"zone": ["none"]}}
TWO_SLOTS = Slot(placement="top"), Slot(placement="side", position=1)


def test_a_booking_is_not_put_off_for_a_sponsor_that_may_never_show():
    sponsor = campaign("sponsor", tier="sponsorship", target=NOWHERE, **TWO_DAYS)
    assert small_site(cpm("a", 2, 400, **THREE_DAYS), sponsor)[0]["a"] == 400


def test_a_roadblock_is_delivered_beside_a_spent_sponsor_to_its_last_whole_page():
    sponsor = campaign("sponsor", tier="sponsorship", goal={"impressions": 5})
    served, outlook = small_site(cpm("a", 2, 101, roadblock=True, **THREE_DAYS), sponsor, slots=TWO_SLOTS)
    assert (served["a"], outlook.state) == (100, "delivered")


def test_a_booking_is_delivered_within_the_dates_of_its_ads():
    assert small_site(cpm("a", 2, 120, ad={"end": "2027-01-04"}), days=1)[0]["a"] == 120


@pytest.mark.parametrize(
    ("terms", "cause"),
    [({"target": NOWHERE}, "key-values"), ({"roadblock": True, "caps": {"per_day": 1}}, "caps are below")],
)
def test_a_booking_that_gets_nothing_is_not_on_track_the_next_morning(terms, cause):
    _, outlook = small_site(cpm("a", 2, 350, **terms), slots=TWO_SLOTS, days=1)
    assert cause in outlook.cause
    assert outlook.expected < 100


def test_one_absurd_floor_leaves_the_targeting_as_it_was():
    market = Market(cpm("sport", 2, 40, end="2027-01-04")).recall(
        past := list(readers(range(-3, 0), daily=200))
    )
    served = market.recall(past[-1:], [Slot(floor=1e10)]).run(readers(range(1), daily=200), by=by_section)
    assert served["sport"]["sport"] >= 32


@pytest.mark.parametrize(
    "terms", [{"goal": 280}, {"goal": 280, "optimise": "none"}, {"budget": {"total": 0.5}}]
)
def test_a_new_campaign_shows_at_once_in_a_slot_that_is_unsold(terms):
    assert Market(cpm("sport", **terms), campaign("house", tier="house")).recall(LAST_WEEK).view() == [
        "sport"
    ]
