"""From the log of ad events to checked models. Agent D1 and the simulator both train here.

Recent impressions stay in a window, where late clicks find them and they are fitted together. Older ones are
settled into a belief, once each, so the cost of training never follows the history.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from core.common.events import AdEvent, Kind
from core.learning.examples import Examples, serial_of
from core.learning.fitting import IGNORANCE, Belief, fit, losses, predict
from core.learning.model import PRIOR, Calibration, ClickModel, click_rates
from core.learning.upgrade import upgraded

WINDOW = 40_000  # impressions
WINDOW_S = 7 * 86_400
HALF_LIFE_S = 30 * 86_400  # of certainty, so that the model can follow a change
DUE_SHARE, DUE_LEAST = 0.25, 200  # of the window: new impressions that make training due
HELD_OUT_SHARE = 0.25  # of the new impressions
TOLERANCE = 2  # standard errors by which a new model's loss may exceed the serving one's


class Settled(msgspec.Struct, frozen=True):
    belief: Belief = IGNORANCE
    position: int = 0  # in the log; the window starts after it
    at: float = 0.0


class Check(msgspec.Struct, frozen=True, kw_only=True):
    """A new model on the newest impressions, which it had not seen. Losses are mean log losses."""

    accepted: bool
    impressions: int
    clicks: int
    predicted_clicks: float
    loss: float
    serving_loss: float
    constant_loss: float  # of predicting the window's click rate for all


class Trainer:
    def __init__(self, settled: Settled, model: ClickModel = PRIOR, trained_through: int = 0) -> None:
        if (belief := settled.belief).weights.shape != IGNORANCE.weights.shape:
            belief = replace(belief, model=upgraded(belief.model), weights=IGNORANCE.weights)
        self.settled, self.model = replace(settled, belief=belief), upgraded(model)
        self.trained_through = trained_through
        self.check: Check | None = None
        self._parts = [Examples.of([], 0)]
        self._clicks: list[int] = []
        self._newest_click = 0
        self.read_through = settled.position

    def add(self, events: Sequence[tuple[int, AdEvent]], now: float) -> None:
        """Take the log's next events, with their positions."""
        kinds: dict[Kind, list[tuple[int, AdEvent]]] = defaultdict(list)
        for pair in events:
            kinds[pair[1].kind].append(pair)
        clicks = kinds[Kind.CLICK]
        self._parts.append(Examples.of(kinds[Kind.IMPRESSION], now))
        self._clicks += [serial_of(click) for _, click in clicks]
        self._newest_click = clicks[-1][0] if clicks else self._newest_click
        self.read_through = events[-1][0] if events else self.read_through

    def window(self) -> Examples:
        if len(self._parts) > 1:
            self._parts = [Examples.joined(self._parts)]
        if self._clicks:
            self._parts[0].mark(self._clicks)
            self._clicks = []
        return self._parts[0]

    def _ripe_count(self, before: float) -> int:
        """The impressions up to the first that may yet be clicked. Joining the parts would copy them."""
        return int(np.concatenate([*(part.at > before for part in self._parts), [True]]).argmax())

    def _ripe(self, before: float) -> Examples:
        return self.window()[: self._ripe_count(before)]

    def is_due(self, ripe_before: float) -> bool:
        ripe = self._ripe_count(ripe_before)
        positions = np.concatenate([part.positions for part in self._parts])
        new = int((positions[:ripe] > self.trained_through).sum())
        return new >= max(DUE_LEAST, DUE_SHARE * (ripe - new))

    def is_overfull(self, ripe_before: float) -> bool:
        """Whether the window has grown to twice its size, as it may between trainings."""
        return self._ripe_count(ripe_before) > 2 * WINDOW

    def settle(self, now: float, ripe_before: float) -> None:
        """Move what has left the window into the belief."""
        ripe = self._ripe(ripe_before)
        tried = int(ripe.positions.searchsorted(self.trained_through, "right"))
        aged = int(np.append(ripe.at[:tried] > now - WINDOW_S, True).argmax())
        if count := max(aged, len(ripe) - WINDOW):
            belief = self.settled.belief.faded(0.5 ** (max(0.0, now - self.settled.at) / HALF_LIFE_S))
            self.settled = Settled(fit(belief, ripe[:count], self.model), int(ripe.positions[count - 1]), now)
            self._parts = [self.window()[count:]]

    def train(self, now: float, ripe_before: float, again: bool = False) -> bool:
        """Learn from the impressions up to a time, if any are new or if asked `again`. Say whether it did."""
        self.settle(now, ripe_before)
        ripe = self._ripe(ripe_before)
        new = int((ripe.positions > self.trained_through).sum())
        whole = 0 < len(ripe) == len(self.window())
        if not (new or (again and len(ripe)) or (whole and self._newest_click > self.trained_through)):
            return False
        self.trained_through = self.read_through if whole else int(ripe.positions[-1])

        model, accepted = self.model, True
        if held := int(HELD_OUT_SHARE * new):
            model = fit(self.settled.belief, ripe[:-held], model).model
            self.check = _checked(model, self.model, ripe[-held:], float(ripe.clicked[:-held].mean()))
            accepted = self.check.accepted
        if accepted:
            self.model = replace(
                fit(self.settled.belief, ripe, model).model,
                version=self.model.version + 1,
                calibration=_recalibrated(self.model, ripe, new),
            )
        return True


def _recalibrated(serving: ClickModel, ripe: Examples, new: int) -> Calibration:
    """The errors of a model that knew much less than the next one say nothing of the next one's."""
    newest = ripe[len(ripe) - new :]
    served = newest[~newest.imported]
    if 3 * len(served) > np.count_nonzero(~ripe.imported):
        return Calibration()
    if not len(served):
        return serving.calibration
    predicted = served.predicted.sum(dtype=float) * math.exp(-serving.calibration.shift)
    return serving.calibration.after(float(predicted), float(served.clicked.sum()))


def _checked(model: ClickModel, serving: ClickModel, held_out: Examples, rate: float) -> Check:
    clicked, odds, served = (
        held_out.clicked.astype(float),
        predict(model, held_out),
        predict(serving, held_out),
    )
    ours, theirs, rates = losses(odds, clicked), losses(served, clicked), click_rates(odds)
    rate = min(max(rate, 1e-6), 1 - 1e-6)
    error = np.sqrt((rates * (1 - rates)) @ (odds - served) ** 2)  # of the gap, were the new model right
    return Check(
        accepted=bool((ours - theirs).sum() <= TOLERANCE * error),
        impressions=len(held_out),
        clicks=int(clicked.sum()),
        predicted_clicks=float(rates.sum()),
        loss=float(ours.mean()),
        serving_loss=float(theirs.mean()),
        constant_loss=float(losses(np.full(len(odds), np.log(rate / (1 - rate))), clicked).mean()),
    )
