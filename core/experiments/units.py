"""The units of an experiment, which are visitors and lone page views, and the sums that are kept of them."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from operator import add
from typing import NamedTuple

from core.campaigns.rules import MAX_ARMS
from core.common.events import AdEvent
from core.reporting.tallies import measures_of


def arm_number(run: int, place: int) -> int:
    """What an event calls an arm. No two runs share one."""
    return run * MAX_ARMS + place


def run_and_place(arm: int) -> tuple[int, int]:
    return divmod(arm, MAX_ARMS)


def page_view_number(at: float, draw: float = 0.0) -> int:
    """In order of time, so that rows are added at one end of a table and expire at the other."""
    return int(at) << 31 | int(draw * 2**31)


class Outcome(NamedTuple):
    impressions: int = 0
    clicks: int = 0
    verified_conversions: int = 0
    spend: int = 0

    @classmethod
    def of(cls, event: AdEvent) -> "Outcome":
        measures = measures_of(event)
        return cls(*(measures.get(name, 0) for name in cls._fields))

    def plus(self, other: "Outcome") -> "Outcome":
        return Outcome(*map(add, self, other))


PAIRS = tuple(combinations_with_replacement(Outcome._fields, 2))


class Moments(NamedTuple):
    """All that the lift needs of an arm's units. They are whole numbers of any size, so nothing drifts."""

    units: int = 0
    sums: Outcome = Outcome()
    products: tuple[int, ...] = (0,) * len(PAIRS)  # of each of `PAIRS`, summed over the units

    def revised(self, changes: Sequence[tuple[Outcome | None, Outcome]]) -> "Moments":
        """Each change is a unit's outcome before, or None for a new unit, and after."""
        old, new = [before for before, _ in changes if before is not None], [after for _, after in changes]
        sums = (total + sum(o[i] for o in new) - sum(o[i] for o in old) for i, total in enumerate(self.sums))
        places = combinations_with_replacement(range(len(self.sums)), 2)
        products = (
            total + sum(o[i] * o[j] for o in new) - sum(o[i] * o[j] for o in old)
            for total, (i, j) in zip(self.products, places, strict=True)
        )
        return Moments(self.units + len(new) - len(old), Outcome(*sums), tuple(products))

    def product(self, a: str, b: str) -> int:
        return self.products[PAIRS.index((a, b) if (a, b) in PAIRS else (b, a))]
