"""A simulation's charts, as one HTML page."""

from collections.abc import Mapping, Sequence

from console import charts
from core.simulation.study import Study


def _plot(rates: Mapping[str, Sequence[float]]) -> charts.Plot:
    days = [f"Day {day}" for day, _ in enumerate(next(iter(rates.values())), 1)]
    return charts.plot(days, rates, "{:.2%}".format, 0.0001)


def page(study: Study, facts: Mapping[str, object], notice: str, verdict: str) -> str:
    arms = {arm: [day.ctr for day in study.trial.days if day.arm == arm] for arm in ("treated", "control")}
    return charts.standalone(
        "cli/simulation/charts.html",
        study=study,
        facts=facts,
        notice=notice,
        verdict=verdict,
        policies=_plot({result.policy: result.expected_ctr for result in study.policies}),
        trial=_plot(arms),
    )
