"""What `simulate` finds: every policy on the same visits, the paper's trial, and a week of bookings."""

from collections.abc import Callable
from typing import get_args

import msgspec
import numpy as np

from core.campaigns.rules import Policy
from core.common.arrays import Floats, Ints, Mask
from core.common.settings import Settings
from core.experiments.anova import Group, anova
from core.simulation.flight import Flight, FlightResult, Scenario
from core.simulation.server import Outcome, Server, by_oracle, patterns_of
from core.simulation.world import Behaviour, Stage, World

DAYS_BEFORE, DAYS_AFTER = 8, 16  # as in the paper
POLICIES: tuple[Policy, ...] = get_args(Policy)[::-1]
_Z = 1.96
_MOST_BOOKINGS, _LEAST_BOOKINGS = 24, 2
_VIEWS_A_BOOKING = 80  # a day; with fewer, a booking's days are too small to be even


class Lift(msgspec.Struct, frozen=True):
    """A ratio of click rates, with its 95% interval."""

    ratio: float
    low: float
    high: float


class PolicyResult(msgspec.Struct, frozen=True, kw_only=True):
    policy: str
    impressions: int
    clicks: int
    ctr: float
    lift: Lift | None  # over rotation; None where either had no click
    expected_ctr: list[float]  # each day, from the true click rates of the ads shown


class TrialDay(msgspec.Struct, frozen=True, kw_only=True):
    day: int
    arm: str
    impressions: int
    clicks: int
    ctr: float


class Period(msgspec.Struct, frozen=True, kw_only=True):
    """A row of the paper's Table 2: the daily click rates of one arm, before or after the switch."""

    arm: str
    period: str
    days: int
    mean: float
    sd: float
    interval: tuple[float, float]


class Trial(msgspec.Struct, frozen=True, kw_only=True):
    """All visitors get `rotation` at first. Then half get `learned`, and the control goes on as before."""

    days_before: int
    days_after: int
    days: list[TrialDay]
    periods: list[Period]
    f: float | None  # the paper's Table 3: the ANOVA of the treated days, before against after
    p: float | None
    before_and_after: Lift | None  # of the treated, which is all that the paper measured
    control_before_and_after: Lift | None
    against_control: Lift | None


class Study(msgspec.Struct, frozen=True, kw_only=True):
    policies: list[PolicyResult]
    predicted_clicks: float  # by `learned`, over the later days
    actual_clicks: int
    trial: Trial
    bookings: FlightResult


def lift(visitors: Ints, ours: Mask, our_rows: Mask, theirs: Mask, their_rows: Mask) -> Lift | None:
    """Some rows' clicks against others', by the delta method. A visitor's views count as one observation."""
    rates, deviations = [], []
    for clicked, rows in ((ours, our_rows), (theirs, their_rows)):
        if not (clicks := clicked[rows].sum()):
            return None
        rates.append(clicked[rows].mean())
        deviations.append(np.bincount(visitors, rows * (clicked - rates[-1])) / clicks)
    ratio, margin = rates[0] / rates[1], np.exp(_Z * np.linalg.norm(deviations[0] - deviations[1]))
    return Lift(float(ratio), float(ratio / margin), float(ratio * margin))


def study(
    stage: Stage, behaviour: Behaviour, daily: int, settings: Settings, seed: int, note: Callable[[str], None]
) -> Study:
    """`note` hears of each run as it starts."""
    world = World(stage, behaviour, DAYS_BEFORE + DAYS_AFTER, daily, np.random.default_rng([seed, 1]))
    patterns, views = patterns_of(stage, settings), world.views
    visitors, day_of = np.array([view.visitor for view in views]), np.arange(len(views)) // daily
    after, treated, every = day_of >= DAYS_BEFORE, visitors % 2 == 1, np.ones(len(views), bool)

    def run(name: str, policies: list[Policy]) -> Outcome:
        note(name)
        server = Server(world, patterns, settings, np.random.default_rng([seed, 2]))
        return server.serve(views, policies, learning=not {"learned", "paper"}.isdisjoint(policies))

    outcomes: dict[str, Outcome] = {policy: run(policy, [policy] * len(views)) for policy in POLICIES}
    outcomes["oracle"] = by_oracle(world, views)
    trial = run("the trial", ["learned" if switched else "rotation" for switched in treated & after])
    note("a week of bookings")
    booked = stage.with_ads(min(max(daily // _VIEWS_A_BOOKING, _LEAST_BOOKINGS), _MOST_BOOKINGS))
    scenario = Scenario(bookings=len(booked.ad_subjects), daily=daily)
    flight = Flight(booked, behaviour, patterns, settings, scenario, seed)
    return Study(
        policies=[
            PolicyResult(
                policy=name,
                impressions=len(views),
                clicks=int(outcome.clicked.sum()),
                ctr=float(outcome.clicked.mean()),
                lift=lift(visitors, outcome.clicked, every, outcomes["rotation"].clicked, every),
                expected_ctr=_daily_means(outcome.expected, day_of),
            )
            for name, outcome in outcomes.items()
        ],
        predicted_clicks=float(outcomes["learned"].predicted[after].sum()),
        actual_clicks=int(outcomes["learned"].clicked[after].sum()),
        trial=_trial(trial.clicked, visitors, day_of, treated),
        bookings=flight.result(flight.run()),
    )


def _daily_means(values: Floats, day_of: Ints) -> list[float]:
    return list(map(float, np.bincount(day_of, values) / np.bincount(day_of)))


def _trial(clicked: Mask, visitors: Ints, day_of: Ints, treated: Mask) -> Trial:
    after, days = day_of >= DAYS_BEFORE, []
    for day in range(DAYS_BEFORE + DAYS_AFTER):
        for arm, members in (("control", ~treated), ("treated", treated)):
            shown = clicked[members & (day_of == day)]
            clicks = int(shown.sum())
            days.append(
                TrialDay(
                    day=day + 1,
                    arm=arm,
                    impressions=len(shown),
                    clicks=clicks,
                    ctr=clicks / max(len(shown), 1),
                )
            )
    groups = {
        (arm, period): Group.of([day.ctr for day in days if day.arm == arm][span])
        for arm in ("control", "treated")
        for period, span in (("before", slice(DAYS_BEFORE)), ("after", slice(DAYS_BEFORE, None)))
    }
    table = anova([groups["treated", "before"], groups["treated", "after"]])
    return Trial(
        periods=[
            Period(arm=arm, period=period, days=g.n, mean=g.mean, sd=g.sd, interval=g.interval)
            for (arm, period), g in groups.items()
        ],
        f=table.f,
        p=table.p,
        days_before=DAYS_BEFORE,
        days_after=DAYS_AFTER,
        days=days,
        before_and_after=lift(visitors, clicked, treated & after, clicked, treated & ~after),
        control_before_and_after=lift(visitors, clicked, ~treated & after, clicked, ~treated & ~after),
        against_control=lift(visitors, clicked, treated & after, clicked, ~treated & after),
    )
