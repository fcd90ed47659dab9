"""A simulation's charts, as one HTML page with no script."""

import math
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment

from core.evaluation.study import Study

WIDTH, HEIGHT = 600, 240  # of a plot
LABEL_GAP = 15


class Line(NamedTuple):
    name: str
    points: str
    label_y: float


class Chart(NamedTuple):
    lines: list[Line]
    rates: list[tuple[float, str]]  # the gridlines: where, and their labels
    days: list[tuple[float, int]]
    day_width: float


def _chart(series: Mapping[str, Sequence[float]]) -> Chart:
    highest = max(1e-3, *(rate for rates in series.values() for rate in rates))
    power = 10.0 ** math.floor(math.log10(highest / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if 5 * power * factor >= highest)
    steps, days = math.ceil(highest / step), max(map(len, series.values()))
    day_width = WIDTH / (days - 1)

    def y(rate: float) -> float:
        return round(HEIGHT * (1 - rate / (steps * step)), 1)

    lines: list[Line] = []
    for name, rates in sorted(series.items(), key=lambda pair: -pair[1][-1]):
        points = " ".join(f"{day * day_width:.1f},{y(rate)}" for day, rate in enumerate(rates))
        lines.append(Line(name, points, max(y(rates[-1]), lines[-1].label_y + LABEL_GAP if lines else 0)))
    grid = [(y(n * step), f"{100 * n * step:.3g}%") for n in range(steps + 1)]
    return Chart(
        lines, grid, [((day - 1) * day_width, day) for day in (1, *range(4, days + 1, 4))], day_width
    )


def page(study: Study, facts: Mapping[str, object], notice: str, verdict: str) -> str:
    arms = {arm: [day.ctr for day in study.trial.days if day.arm == arm] for arm in ("treated", "control")}
    template = files(__package__).joinpath("charts.html").read_text("utf-8")
    return (
        Environment(autoescape=True)
        .from_string(template)
        .render(
            study=study,
            facts=facts,
            notice=notice,
            verdict=verdict,
            width=WIDTH,
            height=HEIGHT,
            policies=_chart({result.policy: result.expected_ctr for result in study.policies}),
            trial=_chart(arms),
        )
    )
