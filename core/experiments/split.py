"""Which arm of an experiment a page view gets."""

from bisect import bisect
from itertools import accumulate
from random import Random
from typing import NamedTuple

from core.campaigns.rules import Arm
from core.common.ids import stable_id
from core.experiments.units import arm_number, page_view_number, run_and_place
from core.ranking.snapshot import Snapshot


class Assignment(NamedTuple):
    arm: int
    page_view: int | None  # None where the arm is a visitor's


class Split:
    def __init__(self, snapshot: Snapshot, secret: bytes) -> None:
        rules = snapshot.catalogue.rules
        self._snapshot, self._secret, self._run = snapshot, secret, rules.experiment_run
        self._treatments = [(snapshot.under(arm), arm) for arm in rules.experiment.arms]
        self._bounds = list(accumulate(rules.experiment.shares))[:-1]

    def assign(
        self, visitor_key: int | None, earlier: Assignment | None, now: float, rng: Random
    ) -> Assignment | None:
        """`earlier` is what this page view's last call got. Each run shuffles the visitors afresh."""
        if not self._treatments:
            return None
        if earlier and run_and_place(earlier.arm)[0] == self._run:
            return earlier
        if visitor_key is None:
            return Assignment(self._arm(rng.random()), page_view_number(now, rng.random()))
        return self.of_visitor(visitor_key)

    def of_visitor(self, key: int) -> Assignment:
        return Assignment(
            self._arm(stable_id("arm", str(self._run), str(key), key=self._secret) / 2**63), None
        )

    def treatment(self, assignment: Assignment | None) -> tuple[Snapshot, Arm | None]:
        """What to decide with. With no assignment it is the control, if there is an experiment."""
        if not self._treatments:
            return self._snapshot, None
        return self._treatments[run_and_place(assignment.arm)[1] if assignment else 0]

    def _arm(self, draw: float) -> int:
        return arm_number(self._run, bisect(self._bounds, draw))
