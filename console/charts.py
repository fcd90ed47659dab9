"""The geometry of charts, which `dashboard/templates/charts.html` draws as SVG.

Places are percentages of the plot, from its top left, so a chart fills any width and its text keeps its size.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from jinja2 import Environment, PackageLoader

_GRID_LINES = 4
_LABELS = 6  # along the bottom


class Point(NamedTuple):
    x: float
    y: float


class Trace(NamedTuple):
    name: str
    runs: list[list[Point]]  # parted where there is no value


class Column(NamedTuple):
    x: float
    label: str
    readings: list[str]  # one for each trace


class Plot(NamedTuple):
    grid: list[tuple[float, str]]
    traces: list[Trace]
    columns: list[Column]
    labelled: list[Column]
    column_width: float
    zero: float


def plot(
    labels: Sequence[str],
    series: Mapping[str, Sequence[float | None]],
    wording: Callable[[float], str],
    least_step: float,
) -> Plot:
    """Each series has a value for each label. `least_step` keeps the grid as coarse as `wording` is."""
    values = [value for each in series.values() for value in each if value is not None]
    low, high = min([0, *values]), max([least_step, *values])
    step = _round_up(max(least_step, (high - low) / _GRID_LINES))
    bottom, top = math.floor(low / step), math.ceil(high / step)
    width = 100 / len(labels)

    def x(place: int) -> float:
        return round((place + 0.5) * width, 2)

    def y(value: float) -> float:
        return round(100 * (top - value / step) / (top - bottom), 2)

    def runs(values: Sequence[float | None]) -> list[list[Point]]:
        points = (None if value is None else Point(x(place), y(value)) for place, value in enumerate(values))
        return [list(filter(None, run)) for known, run in groupby(points, bool) if known]

    columns = [
        Column(x(place), label, ["–" if value is None else wording(value) for value in readings])
        for place, (label, *readings) in enumerate(zip(labels, *series.values(), strict=True))
    ]
    brief = _brief if step >= 10 else wording
    every = math.ceil(len(columns) / _LABELS)
    return Plot(
        grid=[(y(line * step), brief(line * step)) for line in range(bottom, top + 1)],
        traces=[Trace(name, runs(values)) for name, values in series.items()],
        columns=columns,
        labelled=columns[every // 2 :: every],
        column_width=round(width, 3),
        zero=y(0),
    )


class Axis(NamedTuple):
    """A level axis that need not start at zero, for dots."""

    step: float
    first: int  # in steps
    last: int

    @classmethod
    def spanning(cls, values: Sequence[float], least_step: float) -> "Axis":
        step = _round_up(max(least_step, (max(values) - min(values)) / _GRID_LINES))
        return cls(step, math.floor(min(values) / step), math.floor(max(values) / step) + 1)

    def x(self, value: float) -> float:
        return round(100 * (value / self.step - self.first) / (self.last - self.first), 2)

    @property
    def ticks(self) -> list[float]:
        return [n * self.step for n in range(self.first, self.last + 1)]


def standalone(template: str, /, **values: object) -> str:
    """A page for a file of its own. `template` is a path in `console`, and extends `standalone.html`."""
    environment = Environment(loader=PackageLoader("console", ""), autoescape=True, trim_blocks=True)
    return environment.get_template(template).render(values)


def _brief(value: float) -> str:
    """A grid line's value, short enough for the margin."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def _round_up(step: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(step))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= step * (1 - 1e-9))
