"""The studies' charts, as one HTML page. They plot dots, because no axis starts at zero."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from console import charts


class Panel(NamedTuple):
    title: str
    values: list[tuple[str, float]]  # of each variant
    axis: charts.Axis
    best: float
    majority: float | None


def _panel(attribute: str, results: Sequence[Mapping[str, Any]], majority: float) -> Panel:
    is_error = "rmse" in results[0]["scores"][attribute]
    values = [result["scores"][attribute]["rmse" if is_error else "accuracy"] for result in results]
    return Panel(
        f"{attribute}: {'error in a site’s share (RMSE)' if is_error else 'accuracy'}",
        [(result["variant"], value) for result, value in zip(results, values, strict=True)],
        charts.Axis.spanning(values if is_error else [*values, majority], 0.001),
        min(values) if is_error else max(values),
        None if is_error else majority,
    )


def page(answer: Mapping[str, Any], majorities: Mapping[str, float]) -> str:
    studies = []
    for study, group in groupby(answer["studies"], itemgetter("study")):
        results = list(group)
        studies.append((study, [_panel(name, results, majorities[name]) for name in results[0]["scores"]]))
    return charts.standalone("cli/audience/charts.html", answer=answer, studies=studies)
