import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.experiments.lift import Lift, lift, mismatched, winner
from core.experiments.units import PAIRS, Moments, Outcome
from tests.support.trials import daily_moments, first_winner


def moments(outcomes):
    return Moments().revised([(None, Outcome(*outcome)) for outcome in outcomes])


@pytest.mark.parametrize(
    ("experiments", "visitors", "arms", "metric"),
    [(500, 1500, 2, "ctr"), (500, 300, 2, "ctr"), (100, 1000, 4, "ecpm"), (20, 20_000, 2, "ctr")],
)
def test_equal_arms_looked_at_daily_get_a_winner_in_at_most_five_percent(experiments, visitors, arms, metric):
    winners = [first_winner(seed, visitors, [0.02] * arms, metric) for seed in range(experiments)]
    assert sum(map(bool, winners)) <= 0.05 * experiments


def test_the_same_traffic_fools_a_test_that_takes_impressions_as_independent():
    def unclustered(sums):
        products = dict.fromkeys(PAIRS, sums.clicks) | {("impressions", "impressions"): sums.impressions}
        return Moments(sums.impressions, sums, tuple(products.values()))

    def fooled(seed):
        rng = np.random.default_rng(seed)
        days = zip(*(daily_moments(rng, 1500, 0.02) for _ in range(2)), strict=True)
        return any(winner([unclustered(arm.sums) for arm in arms], "ctr") is not None for arms in days)

    assert sum(map(fooled, range(30))) > 3


def test_a_real_lift_is_found_in_the_first_week():
    found = [first_winner(seed, 20_000, [0.02, 0.03]) for seed in range(9)]
    assert {place for _, place, _ in found} == {1}
    assert np.median([day for day, _, _ in found]) <= 7


def test_the_control_wins_only_by_beating_every_arm():
    good, poor = (moments([(10, 1)] * n + [(10, 0)] * (1000 - n)) for n in (400, 100))
    assert winner([good, poor], "ctr") == 0
    assert winner([good, poor, good], "ctr") is None
    assert winner([poor, poor, good], "ctr") == 2


def test_one_visitors_many_clicks_are_too_little_data():
    usual = [(10, 1)] * 30 + [(10, 0)] * 300
    assert lift(moments(usual), moments(usual), "ctr")
    assert lift(moments(usual), moments([*usual, (500, 400)]), "ctr") is None
    assert lift(Moments(), Moments(), "ctr") is None


def test_more_arms_widen_the_interval_and_a_fixed_price_has_none():
    a, b = (moments([(5, 1, 0, 400_000)] * n + [(5, 0, 0, 0)] * 500) for n in (50, 80))
    alone, among = lift(a, b, "ctr"), lift(a, b, "ctr", comparisons=4)
    assert alone.estimate == pytest.approx((80 / 580) / (50 / 550) - 1)
    assert among.low < alone.low < alone.estimate < alone.high < among.high
    assert lift(a, b, "cpc") == Lift(0, 0, 0)


def test_a_mismatch_is_flagged_and_a_fair_split_is_not():
    rng = np.random.default_rng(0)
    fair = rng.multinomial(1000, [0.9, 0.1], size=(200, 30)).cumsum(axis=1).reshape(-1, 2).tolist()
    assert not any(mismatched(units, [0.9, 0.1]) for units in [[0, 0], *fair])
    assert mismatched([10_000, 9000], [0.5, 0.5])


@given(st.lists(st.tuples(st.integers(0, 3), st.tuples(*[st.integers(-(10**15), 10**15)] * 4))))
def test_sums_revised_event_by_event_equal_those_of_the_final_units(events):
    units, running = {}, Moments()
    for unit, added in events:
        before = units.get(unit)
        units[unit] = Outcome(*added).plus(before or Outcome())
        running = running.revised([(before, units[unit])])
    assert running == moments(units.values())
    assert running.product("spend", "clicks") == sum(each.spend * each.clicks for each in units.values())
