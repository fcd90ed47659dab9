"""The paper's Tables 2 and 3: a measure's daily values in each group, and their one-way ANOVA."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from scipy import special


class Group(NamedTuple):
    """A row of Table 2."""

    n: int
    mean: float
    sd: float  # of the sample, so over n - 1

    @classmethod
    def of(cls, values: Sequence[float]) -> "Group":
        """From two values or more."""
        return cls(len(values), statistics.fmean(values), statistics.stdev(values))

    @property
    def standard_error(self) -> float:
        return self.sd / math.sqrt(self.n)

    @property
    def interval(self) -> tuple[float, float]:
        """Student's 95% interval for the mean."""
        margin = float(special.stdtrit(self.n - 1, 0.975)) * self.standard_error
        return self.mean - margin, self.mean + margin


class Anova(NamedTuple):
    """Table 3. `f` and `p` are None when nothing varies within the groups."""

    total: Group
    ss_between: float
    ss_within: float
    df_between: int
    df_within: int
    f: float | None
    p: float | None


def anova(groups: Sequence[Group]) -> Anova:
    """Of two groups or more."""
    n = sum(group.n for group in groups)
    mean = sum(group.n * group.mean for group in groups) / n
    between = sum(group.n * (group.mean - mean) ** 2 for group in groups)
    within = sum((group.n - 1) * group.sd**2 for group in groups)
    df_between, df_within = len(groups) - 1, n - len(groups)
    f = (between / df_between) / (within / df_within) if within else None
    p = None if f is None else float(special.fdtrc(df_between, df_within, f))
    total = Group(n, mean, math.sqrt((between + within) / (n - 1)))
    return Anova(total, between, within, df_between, df_within, f, p)
