from collections import defaultdict

import numpy as np
import pytest

from core.campaigns.rules import Arm, Experiment
from core.experiments.campaigns import GROUPS, for_advertiser, group_of, like_for_like
from core.experiments.lift import split_is_broken
from core.experiments.units import Moments, Outcome
from tests.support.market import Market, cpm, readers

RATES = {"dull": 0.01, "fair": 0.03, "hot": 0.09}


def looks(rng, mix, lift=1.0, visitors=400, days=10):
    """An arm's counts after each day. Visitors return, and a keen one clicks more on every campaign."""
    groups, keenness = rng.integers(GROUPS, size=visitors), rng.gamma(0.7, 1 / 0.7, visitors)
    appetite, counts = np.minimum(1 + rng.pareto(1.5, visitors), 30), dict.fromkeys(RATES, 0)
    for _ in range(days):
        for (id, rate), share in zip(RATES.items(), mix, strict=True):
            shown = rng.poisson(appetite * share)
            clicked = rng.binomial(shown, np.minimum(rate * lift * keenness, 1))
            counts[id] = counts[id] + np.array(
                [np.bincount(groups, n, GROUPS) for n in (shown, clicked)], int
            )
        yield dict(counts)


def ever_wrong(seed, ids, lift):
    rng = np.random.default_rng(seed)
    days = zip(looks(rng, (0.6, 0.3, 0.1)), looks(rng, (0.1, 0.3, 0.6), lift), strict=True)
    found = [each for control, arm in days if (each := like_for_like(control, arm, ids))]
    assert found
    return any(not each.low <= lift - 1 <= each.high for each in found)


@pytest.mark.parametrize(("ids", "lift"), [(list(RATES), 1.0), (["fair"], 1.0), (list(RATES), 1.5)])
def test_the_interval_holds_the_true_lift_at_every_look_whatever_the_mix(ids, lift):
    assert sum(ever_wrong(seed, ids, lift) for seed in range(150)) <= 0.05 * 150


def test_a_change_of_mix_alone_doubles_the_plain_click_rate_and_makes_no_lift():
    rng = np.random.default_rng(0)
    arms = [next(looks(rng, mix, visitors=20_000, days=1)) for mix in ((6, 3, 1), (1, 3, 6))]
    (shown, clicked), (more_shown, more_clicked) = (sum(arm.values()).sum(axis=1) for arm in arms)
    assert more_clicked / more_shown > 2 * clicked / shown
    found = like_for_like(*arms, RATES)
    assert -0.15 < found.low < 0 < found.high < 0.15


def test_under_the_planner_equal_arms_show_no_lift_and_targeting_does():
    booked, rng = ["news", "sport", "arts"], np.random.default_rng(0)
    market = Market(
        *(cpm(id, goal=240, end="2027-01-04") for id in booked),
        cpm("open", 9),
        experiment={"arms": [{"id": "a"}, {"id": "b"}, {"id": "c", "policy": "rotation"}]},
    ).recall(readers(range(-1, 0), daily=1400))
    arms = market.catalogue.rules.experiment.arms
    counts = [defaultdict(lambda: np.zeros((2, GROUPS), int)) for _ in arms]
    for unit, view in enumerate(readers(range(1), daily=1400)):
        place = rng.integers(3)
        [id] = market.view(*view, arm=arms[place])
        counts[place][id][:, group_of(unit)] += 1, rng.random() < (0.8 if id == view[1] else 0.05)
    assert all(abs(arm[id][0].sum() - 80) < 16 for arm in counts for id in booked)
    equal, targeted = (like_for_like(control, counts[1], booked) for control in (counts[0], counts[2]))
    assert equal.low < 0 < equal.high
    assert targeted.low > 0.2


def test_an_advertiser_is_compared_with_untargeted_delivery_and_only_with_enough_clicks():
    rng = np.random.default_rng(1)
    arms = [[*looks(rng, (0.01, 1, 1), lift)][-1] for lift in (2, 1)]
    experiment = Experiment(arms=(Arm(id="a"), Arm(id="b", policy="rotation")))
    [found] = for_advertiser(experiment, arms, "fair")
    assert (found.policy, found.against) == ("learned", "rotation")
    assert 0 < found.lift.low < 1 < found.lift.high
    assert for_advertiser(experiment, arms, "dull") == for_advertiser(experiment, arms, "absent") == []
    assert for_advertiser(Experiment(arms=(Arm(id="a"), Arm(id="b"))), arms, "fair") == []


def test_bookings_that_reach_fewer_readers_in_one_arm_are_no_mismatch_unless_impressions_are_lost():
    def is_broken(impressions, booked):
        arms = [Moments(units, Outcome(n)) for units, n in zip((9000, 6000), impressions, strict=True)]
        return split_is_broken(arms, booked, [0.5, 0.5])

    assert not is_broken((10_000, 10_000), (10_000, 10_000))
    assert is_broken((10_000, 7000), (10_000, 7000))
    assert is_broken((10_000, 10_000), (100, 100))


def test_units_that_are_numbered_in_turn_are_dealt_evenly():
    assert np.bincount([group_of(100 * n) for n in range(10_000)], minlength=GROUPS).min() > 60
