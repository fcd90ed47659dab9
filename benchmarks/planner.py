"""Deliver bookings on Wikispeedia's real reading paths, with simulated clicks and a simulated clock.

python -m benchmarks.planner FOLDER [--seeds 5] [SCENARIO]...
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from benchmarks.policies import SETTINGS, Wikispeedia, print_row
from core.campaigns.rules import Rules
from core.common.arrays import Floats
from core.planning.book import Book
from core.planning.market import Market
from core.ranking.decision import Decision
from core.ranking.plan import NO_PLAN
from core.ranking.ranker import EVERY_AD
from core.simulation.bookings import START, bookings, on_the_clock, usual_hours
from core.simulation.flight import Flight, Scenario
from core.simulation.server import Server, patterns_of
from core.simulation.world import BEHAVIOURS, DAY_S, World
from core.targeting.eligibility import Slot
from core.usage.patterns import Patterns

BY_PAGE = BEHAVIOURS["page"]._replace(consent=0)
USUAL = Scenario(days=5)
SCENARIOS = {
    "70": USUAL,
    "30": replace(USUAL, sold=0.3),
    "95": replace(USUAL, sold=0.95),
    "mixed": USUAL,  # in the world of that name
    "rival": replace(USUAL, rival_cpm=20),
    "surge": replace(USUAL, hours=(58, 64, 5)),
    "slump": replace(USUAL, hours=(48, 72, 0.5)),
    "outage": replace(USUAL, planner_down=(57, 63)),
    "cold": replace(USUAL, days_before=0),
    "small": replace(USUAL, daily=200, days_before=0, bookings=5),
    "floors": replace(USUAL, floors=True),
}


def best_possible(values: Floats, goals: Floats) -> float:
    """The most that the bookings can have of `values`, by view and booking, with every goal met."""
    views, count = values.shape
    once = sparse.kron(sparse.eye(views), np.ones((1, count)))
    each = sparse.kron(np.ones((1, views)), sparse.eye(count))
    solved = linprog(-values.ravel(), once, np.ones(views), each, goals, method="highs-ipm")
    assert solved.success
    return float(-solved.fun)


def measure(site: Wikispeedia, patterns: Patterns, name: str, seed: int) -> dict[str, float]:
    scenario, behaviour = SCENARIOS[name], BEHAVIOURS.get(name, BY_PAGE)
    flight = Flight(site.stage(seed, scenario.ads), behaviour, patterns, SETTINGS, scenario, seed)
    predictions = np.zeros((len(flight.views), scenario.bookings))

    def watch(turn: int, decision: Decision) -> None:
        predictions[turn] = decision.ranker.rates(Slot(), EVERY_AD).expected[: scenario.bookings]

    outcome = flight.run(watch)
    result, is_booked = flight.result(outcome), (outcome.ads >= 0) & (outcome.ads < scenario.bookings)
    days = (np.array([view.at for view in flight.views]) - START) // DAY_S
    by_day = np.array([each.by_day for each in result.campaigns]).T
    best = sum(best_possible(predictions[days == day], goals) for day, goals in enumerate(by_day))
    figures = {
        "Least delivered": result.least_delivered,
        "Worst day": result.worst_day,
        "Lift": result.lift,
        "Of best": outcome.predicted[is_booked].sum() / best,
    }
    if scenario.floors:
        floors = np.array([view.floor for view in flight.views]) / 1000
        billed, most = (
            sum(each.cpm * getattr(each, count) for each in result.campaigns)
            for count in ("delivered", "goal")
        )
        most += np.sort(floors)[sum(each.goal for each in result.campaigns) :].sum()
        figures["Of best revenue"] = (billed + floors[~is_booked].sum()) / most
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
        runs = [measure(site, patterns, name, seed) for seed in range(seeds)]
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
