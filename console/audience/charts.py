"""The studies' charts, as one HTML page with no script. They plot dots, because no axis starts at zero."""

import math
from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from jinja2 import Environment

WIDTH = 300  # of a plot


class Dot(NamedTuple):
    x: float
    value: float
    best: bool


class Plot(NamedTuple):
    title: str
    dots: list[Dot]
    ticks: list[tuple[float, str]]
    majority: float | None  # where its line stands


def _plot(attribute: str, results: Sequence[Mapping[str, Any]], majority: float) -> Plot:
    is_error = "rmse" in results[0]["scores"][attribute]
    values = [result["scores"][attribute]["rmse" if is_error else "accuracy"] for result in results]
    spanned = values if is_error else [*values, majority]
    step = next(
        s for s in (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25) if max(spanned) - min(spanned) <= 4 * s
    )
    first, last = math.floor(min(spanned) / step), math.floor(max(spanned) / step) + 1

    def x(value: float) -> float:
        return round(WIDTH * (value / step - first) / (last - first), 1)

    best = min(values) if is_error else max(values)
    return Plot(
        f"{attribute}: {'error in a site’s share (RMSE)' if is_error else 'accuracy'}",
        [Dot(x(value), value, value == best) for value in values],
        [(x(n * step), f"{n * step:.3g}") for n in range(first, last + 1)],
        None if is_error else x(majority),
    )


def page(answer: Mapping[str, Any], majorities: Mapping[str, float]) -> str:
    charts = []
    for study, group in groupby(answer["studies"], itemgetter("study")):
        results = list(group)
        plots = [_plot(attribute, results, majorities[attribute]) for attribute in results[0]["scores"]]
        charts.append((study, [result["variant"] for result in results], plots))
    template = files(__package__).joinpath("charts.html").read_text("utf-8")
    return (
        Environment(autoescape=True).from_string(template).render(answer=answer, charts=charts, width=WIDTH)
    )
