"""Deliver bookings on Wikispeedia's real reading paths, with simulated clicks and a simulated clock.

python -m benchmarks.planner FOLDER [--seeds 5] [SCENARIO]...
"""

import argparse
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from benchmarks.policies import SETTINGS, Wikispeedia, print_row
from core.campaigns.rules import CLICK_VALUE, RankingPolicy, Rules
from core.common.arrays import Floats, Ints
from core.planning.book import Book
from core.planning.market import Market
from core.ranking.plan import NO_PLAN
from core.ranking.ranker import EVERY_AD
from core.simulation.bookings import START, bookings, on_the_clock, priced, usual_hours
from core.simulation.server import Server, patterns_of
from core.simulation.world import BEHAVIOURS, DAY_S, Behaviour, View, World
from core.targeting.eligibility import Slot
from core.usage.patterns import Patterns

BOOKINGS, DAYS, DAYS_BEFORE = 24, 5, 7
BY_PAGE = BEHAVIOURS["page"]._replace(consent=0)


@dataclass(frozen=True)
class Scenario:
    behaviour: Behaviour = BY_PAGE
    sold: float = 0.7
    daily: int = 4000
    rival_cpm: float = 0  # of a campaign with no goal
    hours: tuple[int, int, float] = (0, 0, 1)  # traffic in these hours is this many times the usual
    planner_down: tuple[int, int] = (0, 0)
    floors: bool = False
    click_value: float = CLICK_VALUE
    days_before: int = DAYS_BEFORE  # of traffic, with no ads and so no clicks
    bookings: int = BOOKINGS


SCENARIOS = {
    "70": Scenario(),
    "mixed": Scenario(behaviour=BEHAVIOURS["mixed"]),
    "30": Scenario(sold=0.3),
    "95": Scenario(sold=0.95),
    "rival": Scenario(rival_cpm=20),
    "surge": Scenario(hours=(58, 64, 5)),
    "slump": Scenario(hours=(72, 96, 0.5)),
    "outage": Scenario(planner_down=(81, 87)),
    "cold": Scenario(days_before=0),
    "small": Scenario(daily=200, days_before=0, bookings=5),
    "floors": Scenario(floors=True),
    "revenue": Scenario(floors=True, click_value=0),
}


def best_possible(values: Floats, goals: Floats) -> float:
    """The most that the bookings can have of `values`, by view and booking, with every goal met."""
    views, count = values.shape
    once = sparse.kron(sparse.eye(views), np.ones((1, count)))
    each = sparse.kron(np.ones((1, views)), sparse.eye(count))
    solved = linprog(-values.ravel(), once, np.ones(views), each, goals, method="highs-ipm")
    assert solved.success
    return float(-solved.fun)


def clicks_of(world: World, views: list[View], ads: Ints) -> float:
    shown, clicks = defaultdict(Counter), 0.0
    for view, ad in zip(views, ads.tolist(), strict=True):
        if ad >= 0:
            clicks += world.click_rates(view, shown[view.visit])[ad]
            shown[view.visit][ad] += 1
    return clicks


def flight(site: Wikispeedia, patterns: Patterns, scenario: Scenario, seed: int) -> dict[str, float]:
    rng, count = np.random.default_rng([seed, 4]), scenario.bookings
    campaigns = bookings(count, scenario.sold * scenario.daily * DAYS, DAYS, rng)
    rivals = [priced(count, scenario.rival_cpm)] if scenario.rival_cpm else []
    rules = Rules(targeting=RankingPolicy(click_value=scenario.click_value), campaigns=(*campaigns, *rivals))
    stage = site.stage(seed, len(rules.campaigns))
    world = World(
        stage, scenario.behaviour, DAYS_BEFORE + DAYS + 3, scenario.daily, np.random.default_rng([seed, 1])
    )
    hourly, (first, last, factor) = usual_hours(scenario.daily, DAYS), scenario.hours
    hourly[first:last] *= factor
    hourly = np.append(usual_hours(scenario.daily, scenario.days_before), hourly)
    views = on_the_clock(world.views, hourly, START - scenario.days_before * DAY_S, rng)
    if scenario.floors:
        views = [view._replace(floor=1000 * rng.lognormal(0.7, 0.8)) for view in views]
    server = Server(world, patterns, SETTINGS, np.random.default_rng([seed, 2]), rules)
    server.recall([view for view in views if view.at < START])
    views = [view for view in views if view.at >= START]

    predictions: list[Floats] = []
    hours = (np.array([view.at for view in views]) - START) // 3600
    is_down = (scenario.planner_down[0] <= hours) & (hours < scenario.planner_down[1])
    turns = iter(range(len(views)))

    def watch(decision) -> None:
        turn = next(turns)
        server.delivery.is_planning = not is_down[turn]
        predictions.append(decision.ranker.rates(Slot(), EVERY_AD).expected[:count])

    ads, _, expected, predicted = server.serve(views, "learned", watch=watch)
    is_booked, goals = (ads >= 0) & (ads < count), np.array([each.goal.impressions for each in campaigns])
    by_day = np.zeros((DAYS, count))
    np.add.at(by_day, ((hours[is_booked] // 24).astype(int), ads[is_booked]), 1)
    delivered = by_day.sum(axis=0)
    untargeted = clicks_of(world, views, rng.permutation(np.where(is_booked, ads, -1)))
    figures = {
        "Least delivered": (delivered / goals).min(),
        "Worst day": abs(by_day * DAYS / goals - 1).max(),
        "Lift": expected[is_booked].sum() / untargeted,
    }
    best = sum(best_possible(np.array(predictions)[hours // 24 == day], by_day[day]) for day in range(DAYS))
    figures["Of best predicted"] = predicted[is_booked].sum() / best
    if scenario.floors:
        floors = np.array([view.floor for view in views]) / 1000
        booked = goals @ [float(each.pricing.price) for each in campaigns]
        most = np.sort(floors)[goals.sum() :].sum()
        figures["Of best revenue"] = (booked + floors[~is_booked].sum()) / (booked + most)
    return figures


def planning_cost(site: Wikispeedia, patterns: Patterns, count: int = 1000, days: int = 30) -> None:
    rng = np.random.default_rng(0)
    campaigns = [
        msgspec.structs.replace(each, end=each.end - (each.end - each.start) * rng.random() / 2)
        for each in bookings(count, 0.5 * 40_000 * days, days, rng)
    ]
    world = World(site.stage(0, count), BEHAVIOURS["mixed"], 2, 40_000, rng)
    server = Server(world, patterns, SETTINGS, rng, Rules(campaigns=tuple(campaigns)))
    server.recall(on_the_clock(world.views, usual_hours(40_000, 2), START - 2 * DAY_S, rng))
    began, delivery = time.process_time(), server.delivery
    market = Market.survey(server.snapshot, delivery.traffic(START), delivery.accounts)
    Book(market, delivery.accounts, START).plan(NO_PLAN, 1.0)
    print(f"Planning {count:,} bookings: {time.process_time() - began:.1f} s of CPU")


def main(site: Wikispeedia, names: list[str], seeds: int) -> None:
    patterns = patterns_of(site.stage(0), SETTINGS)
    for name in names or [*SCENARIOS, "cost"]:
        if name == "cost":
            planning_cost(site, patterns)
            continue
        runs = [flight(site, patterns, SCENARIOS[name], seed) for seed in range(seeds)]
        columns = {key: [run[key] for run in runs] for key in runs[0]}
        print_row(
            name,
            *(
                f"{key} {np.mean(each):.3f} ({min(each):.3f} to {max(each):.3f})"
                for key, each in columns.items()
            ),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join([*SCENARIOS, "cost"]))
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    main(Wikispeedia.mined(options.folder), options.scenarios, options.seeds)
