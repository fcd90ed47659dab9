from collections import Counter

import pytest

from core.targeting.caps import FrequencyCounts
from core.targeting.eligibility import Slot
from tests.support.magazine import campaign, priced
from tests.support.market import MONDAY, Market, cpm, readers

THREE = [Slot(placement=name, position=n) for n, name in enumerate(["top", "side", "foot"])]
DAY = 86_400


def pages(market, count, slots=THREE):
    return Counter(tuple(market.view(slots=slots)) for _ in range(count))


def with_ads(terms, *changes):
    return terms | {"ads": [ad | change for ad, change in zip(terms["ads"], changes, strict=True)]}


@pytest.mark.parametrize(
    ("loser", "winner", "click_rates"),
    [
        (priced("a", "cpm", 2), priced("b", "cpm", 2.01), [0.9, 0.001]),
        (priced("a", "cpm", 2), priced("b", "cpm", 2), [0.01, 0.02]),
        (priced("a", "cpm", 2), priced("b", "cpi", 0.003), [0.01, 0.01]),
        (priced("a", "cpm", 2), priced("b", "cpc", 0.3), [0.01, 0.01]),
        (priced("a", "cpc", 0.3), priced("b", "cpm", 2), [0.005, 0.005]),
        (priced("a", "cpc", 0.3), priced("b", "cpa", 30), [0.01, 0.01]),
        (priced("a", "cpc", 0.05), priced("b", "cps", 0.1), [0.01, 0.01]),
        (priced("a", "cpm", 3), priced("b", "cpm", 2, priority=2), [0.01, 0.01]),
        (campaign("a"), campaign("b"), [0.01, 0.02]),
        (priced("a", "cpm", 50, tier="house"), campaign("b"), [0.5, 0]),
        (priced("a", "cpm", 50), campaign("b", tier="sponsorship"), [0.5, 0]),
    ],
)
def test_among_open_ended_campaigns_the_tier_decides_and_then_revenue_times_priority(
    loser, winner, click_rates
):
    assert Market(loser, winner, click_rates=click_rates).view() == ["b"]


@pytest.mark.parametrize(
    ("terms", "floor", "served"),
    [
        (priced("a", "cpm", 2), 1990, "a"),
        (priced("a", "cpm", 2), 2000, None),
        (priced("a", "cpm", 2, priority=5), 2010, None),
        (campaign("a", tier="house"), 1, None),
        (campaign("a", tier="sponsorship"), 50_000, "a"),
    ],
)
def test_an_ad_must_be_worth_more_than_the_floor_unless_it_is_promised(terms, floor, served):
    assert Market(terms).view(slots=[Slot(floor=floor)]) == [served]


@pytest.mark.parametrize(("shares", "expected"), [([0.25, 0.3], [0.25, 0.3]), ([0.9, 0.6], [0.6, 0.4])])
def test_a_share_of_voice_is_a_share_of_page_views_and_shrinks_in_proportion_when_oversold(shares, expected):
    sponsors = [campaign(id, 2, tier="sponsorship", share=s) for id, s in zip("ab", shares, strict=True)]
    served = pages(Market(*sponsors, campaign("c", 3)), 1000)
    assert {page[:2] for page in served} <= {("a", "a"), ("b", "b"), ("c", "c")}
    assert [served[id, id, "c"] / 1000 for id in "ab"] == pytest.approx(expected, abs=0.04)


def test_a_roadblock_has_every_slot_that_it_fits_or_none():
    block = cpm("block", 2, 301, roadblock=True, end="2027-01-04", target={"placements": ["top", "foot"]})
    market = Market(block, priced("other", "cpm", 3, ads=3)).recall(readers(range(-2, 0)), THREE)
    served = Counter(tuple(market.view(*view, THREE)) for view in readers(range(1)))
    assert served.keys() == {("block", "other", "block"), ("other",) * 3}
    assert served["block", "other", "block"] == 150


def test_rivals_are_never_on_one_page():
    rivals = [priced(id, "cpm", price, ads=2, separation=["cars"]) for id, price in [("a", 9), ("b", 8)]]
    assert pages(Market(*rivals, priced("c", "cpm", 1)), 20).keys() == {("a", "a", "c")}


@pytest.mark.parametrize(
    ("caps", "days"),
    [({"per_week": 2}, [0, 1, 8, 9]), ({"total": 3}, [0, 1, 2]), ({"per_day": 1}, range(10))],
)
def test_caps_hold_over_days(caps, days):
    market, reader = Market(campaign("a", caps=caps)), FrequencyCounts()
    served = [
        day for day in range(10) if market.view(MONDAY + day * (DAY - 1) + 60, frequency=reader) == ["a"]
    ]
    assert served == list(days)


def test_weights_share_a_campaign_among_its_ads_and_without_them_the_better_one_wins():
    weighted = Market(with_ads(campaign("a", 2), {"weight": 3}, {"weight": 1}), click_rates=[0.01, 0.05])
    plain = Market(campaign("a", 2), click_rates=[0.01, 0.05])
    for market in (weighted, plain):
        pages(market, 600, [Slot()])
    assert weighted.shown["a-0"] / 600 == pytest.approx(0.75, abs=0.05)
    assert plain.shown == {"a-1": 600}


def test_an_ad_runs_between_its_own_dates_and_not_while_it_is_paused():
    ads = with_ads(campaign("a", 3), {"end": "2027-01-04"}, {"start": "2027-01-06"}, {"paused": True})
    market = Market(ads)
    assert [market.view(MONDAY + day * DAY) for day in range(3)] == [["a"], [None], ["a"]]
    assert market.shown == {"a-0": 1, "a-1": 1}
