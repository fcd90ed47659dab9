from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest

from tests.support.magazine import campaign
from tests.support.market import Market

MONDAY = datetime(2027, 1, 4, tzinfo=UTC).timestamp()
WEEK = {"start": "2027-01-04", "end": "2027-01-10"}
DAY_AND_NIGHT = 20 + 160 * (1 - np.cos(np.arange(24) / 24 * 2 * np.pi))  # views an hour: 4,320 a day


def week_of(market, days=7, surge=True):
    """What each campaign was served, by day. On the Wednesday afternoon traffic is five times the usual."""
    served = [Counter() for _ in range(days)]
    for hour in range(24 * days):
        views = market.rng.poisson(DAY_AND_NIGHT[hour % 24] * (5 if surge and 60 <= hour < 66 else 1))
        for at in np.sort(market.rng.random(views)).tolist():
            served[hour // 24][market.serve(MONDAY + (hour + at) * 3600)] += 1
    return served


def booking(id, impressions, price=2, **terms):
    return campaign(
        id, pricing={"model": "cpm", "price": price}, goal={"impressions": impressions}, **WEEK | terms
    )


@pytest.mark.parametrize("knows_the_curve", [True, False])
def test_a_week_with_a_surge_delivers_each_goal_evenly(knows_the_curve):
    history = (
        {MONDAY - 3600 * n: int(DAY_AND_NIGHT[-n % 24]) for n in range(1, 169)} if knows_the_curve else {}
    )
    goals = {"large": 9000, "small": 1400, "evenings": 2800}
    market = Market(
        booking("large", goals["large"]),
        booking("small", goals["small"], price=1),
        booking("evenings", goals["evenings"], target={"hours": "16:00-23:00"}),
        campaign("house", tier="house"),
        hourly=history,
    )
    days = week_of(market)
    for id, goal in goals.items():
        assert 0.99 * goal <= sum(day[id] for day in days) <= goal
        assert [day[id] for day in days] == pytest.approx([goal / 7] * 7, rel=0.1)


def test_a_click_priced_budget_is_spread_over_the_flight():
    market = Market(campaign("clicks", pricing={"model": "cpc", "price": 0.5}, budget={"total": 140}, **WEEK))
    week_of(market, days=4)
    assert market.accounts["clicks"].spend / 1e6 == pytest.approx(80, rel=0.1)


def test_overbooked_campaigns_share_in_proportion_and_an_ended_one_frees_its_share():
    market = Market(
        booking("two", 60_000, price=1), booking("one", 10_000 * 3 // 7, price=9, end="2027-01-04")
    )
    first, second = week_of(market, days=2, surge=False)
    assert first["two"] / first["one"] == pytest.approx(2, rel=0.15)
    assert second.keys() == {"two"}


def test_asap_spends_at_once():
    market = Market(booking("eager", 500, pacing="asap"))
    assert week_of(market, days=1)[0]["eager"] == 500


def test_a_daypart_that_opens_between_redrawings_is_paced_from_its_first_minute():
    market = Market(booking("lunch", 70, target={"hours": "12:05-13:20"}))
    assert week_of(market, days=1)[0]["lunch"] == pytest.approx(10, abs=3)
