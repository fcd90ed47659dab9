"""The margin on bought space, against the same server when it is not told the costs. All is simulated.

python -m benchmarks.agency [--seeds 3]
"""

import argparse
from collections import Counter

import numpy as np

from core.common.money import MILLION
from core.targeting.eligibility import Slot
from tests.support.magazine import campaign
from tests.support.market import Market, cpm, readers

DAILY_VIEWS = 1000  # each has one slot, on any of the four placements
COSTS = {"own": None, "cheap": ("cpm", 1.0), "dear": ("cpm", 3.0), "shared": ("share", 0.4)}
GOALS = {"large": 2000, "small": 700}
CAMPAIGNS = (
    cpm("large", 4, GOALS["large"]),
    cpm("small", 2.5, GOALS["small"]),
    cpm("remnant", 1.5),
    campaign("house", tier="house"),
)


def week(seed: int, *, knows_costs: bool) -> tuple[float, float, float]:
    """Revenue, cost, and the least share of its goal that a booking got."""
    listed = [{"id": id, "cost": {"model": c[0], "price": c[1]}} for id, c in COSTS.items() if c]
    market = Market(*CAMPAIGNS, placements=listed if knows_costs else [], seed=seed)
    rng, slots = np.random.default_rng(seed), [Slot(placement=id) for id in COSTS]
    for view in readers(range(-7, 0), seed, DAILY_VIEWS):
        market.recall([view], [slots[rng.integers(len(slots))]])
    prices = {terms.campaign: terms.price / MILLION for terms in market.catalogue.terms}
    shown, revenue, cost = Counter[str](), 0.0, 0.0
    for view in readers(range(7), seed, DAILY_VIEWS):
        slot = slots[rng.integers(len(slots))]
        if id := market.view(*view, [slot])[0]:
            model, price = COSTS[slot.placement] or ("cpm", 0.0)
            shown[id] += 1
            revenue += prices[id] / 1000
            cost += (price if model == "cpm" else price * prices[id]) / 1000
    return revenue, cost, min(shown[id] / goal for id, goal in GOALS.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    for knows_costs in (False, True):
        revenues, costs, delivered = np.array([week(seed, knows_costs=knows_costs) for seed in seeds]).T
        print(
            f"costs {'known' if knows_costs else 'ignored'}: revenue {revenues.mean():.2f}, "
            f"cost {costs.mean():.2f}, margins {(revenues - costs).round(2)}, goals met {delivered.min():.1%}"
        )


if __name__ == "__main__":
    main()
