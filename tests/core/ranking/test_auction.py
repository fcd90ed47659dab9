from collections import Counter

import pytest

from tests.support.magazine import campaign
from tests.support.market import Market

NOW = 1.8e9


def priced(id, model, price, **terms):
    return campaign(id, pricing={"model": model, "price": price}, **terms)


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
def test_the_tier_decides_and_then_expected_revenue_times_priority(loser, winner, click_rates):
    assert Market(loser, winner).serve(NOW, click_rates) == "b"


@pytest.mark.parametrize(
    ("shares", "expected"),
    [([0.2, 0.3], [0.2, 0.3, 0.5]), ([0.9, 0.6], [0.6, 0.4, 0])],
)
def test_sponsors_get_their_share_of_voice_and_shrink_in_proportion_when_overbooked(shares, expected):
    sponsors = [campaign(id, tier="sponsorship", share=share) for id, share in zip("ab", shares, strict=True)]
    market = Market(*sponsors, campaign("c"))
    served = Counter(market.serve(NOW) for _ in range(3000))
    assert [served[id] / 3000 for id in "abc"] == pytest.approx(expected, abs=0.03)
