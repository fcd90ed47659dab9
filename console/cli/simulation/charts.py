"""A simulation's charts, as one HTML page."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from console import charts
from core.simulation.study import Study


def _plot(rates: Mapping[str, Sequence[float]], decimals: int = 2) -> charts.Plot:
    days = [f"Day {day}" for day, _ in enumerate(next(iter(rates.values())), 1)]
    return charts.plot(days, rates, lambda rate: f"{rate:.{decimals}%}", 0.01 / 10**decimals)


def page(study: Study, facts: Mapping[str, object], notice: str, verdict: str, of_bookings: str) -> str:
    arms = {arm: [day.ctr for day in study.trial.days if day.arm == arm] for arm in ("treated", "control")}
    by_goal = sorted(study.bookings.campaigns, key=lambda booking: booking.goal)
    progress = {
        name: [so_far / booking.goal for so_far in accumulate(booking.by_day)]
        for name, booking in (("largest booking", by_goal[-1]), ("smallest booking", by_goal[0]))
    }
    return charts.standalone(
        "cli/simulation/charts.html",
        study=study,
        facts=facts,
        notice=notice,
        verdict=verdict,
        policies=_plot({result.policy: result.expected_ctr for result in study.policies}),
        trial=_plot(arms),
        of_bookings=of_bookings,
        bookings=_plot(progress, 0),
    )
