"""The click model: a logistic regression whose prior already ranks well.

log-odds = base + weights · features + the ad's appeal + its vector · the visit's subject + effects of traits
"""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from scipy.special import expit

from core.common.arrays import Floats, Ints
from core.common.ids import stable_id
from core.content.space import SUBJECT_DIMENSIONS


class Prior(NamedTuple):
    mean: float
    deviation: float


# The deviations are narrow. Served ads all score high, so a few clicks say little of these weights.
FEATURES = {
    "page_subject": Prior(1.6, 0.3),
    "page_words": Prior(0.8, 0.6),
    "reading": Prior(0.9, 0.4),
    "search": Prior(1.2, 1.0),
    "search_meaning": Prior(3.0, 1.0),
    "pattern": Prior(0.1, 0.25),
    "times_shown": Prior(-0.1, 0.25),
    "clicked": Prior(-0.4, 0.5),
}
BASE = Prior(-5.5, 3.0)  # an ad that suits well starts at about 2%
WEIGHTS = (*FEATURES.values(), BASE, BASE)  # imported logs have no features, and so a base of their own

APPEAL_DEVIATION = 0.5
VECTOR_DEVIATION = 0.85
EFFECT_DEVIATION = 0.25
NEW_AD_VARIANCE = APPEAL_DEVIATION**2 + 0.3  # of its log-odds, on the pages where it wins

MAX_POSITION = 5  # later slots count as one
NO_TRAIT = 0

_PRESUMED_CLICKS, _REMEMBERED_CLICKS = 40, 400  # for calibration


@lru_cache(maxsize=4096)
def trait(kind: Literal["topic", "pattern", "placement", "position"], value: int | str | None) -> int:
    """The id of one fact about an impression."""
    return NO_TRAIT if value is None else stable_id(kind, str(value))


class Calibration(msgspec.Struct, frozen=True):
    """The clicks lately predicted for the ads that were served, and those that came.

    Winners are more often overrated than underrated, so a model that fits the past still predicts too many.
    """

    predicted: float = 0.0
    clicked: float = 0.0

    @property
    def shift(self) -> float:
        """Of all log-odds. It is bounded, since a wider gap is news that the next fit takes in."""
        ratio = (self.clicked + _PRESUMED_CLICKS) / (self.predicted + _PRESUMED_CLICKS)
        return math.log(min(max(ratio, 0.7), 1.25))

    def after(self, predicted: float, clicked: float) -> "Calibration":
        kept = math.exp(-predicted / _REMEMBERED_CLICKS)
        return Calibration(kept * self.predicted + predicted, kept * self.clicked + clicked)


class ClickModel(msgspec.Struct, frozen=True, kw_only=True):
    version: int = 0
    weights: Floats  # in the order of `WEIGHTS`
    ads: Ints  # ids, ascending
    vectors: Floats  # a row for each ad: its appeal, then the subjects on which it is clicked
    information: Floats  # about each ad; roughly, the clicks that were expected of it
    keys: Ints  # the ids of the traits that have effects, ascending
    effects: Floats
    calibration: Calibration = Calibration()


PRIOR = ClickModel(
    weights=np.array([prior.mean for prior in WEIGHTS]),
    ads=np.zeros(0, np.int64),
    vectors=np.zeros((0, 1 + SUBJECT_DIMENSIONS), np.float32),
    information=np.zeros(0, np.float32),
    keys=np.zeros(0, np.int64),
    effects=np.zeros(0, np.float32),
)


def click_rates(log_odds: Floats) -> Floats:
    rates: Floats = expit(log_odds)
    return rates


def looked_up(wanted: Ints, ids: Ints, values: Floats, kind: type = np.float32) -> Floats:
    """The values of some ids, and zeros for the unknown. `ids` ascend."""
    found: Floats = np.zeros((len(wanted), *values.shape[1:]), kind)
    if len(ids):
        places = ids.searchsorted(wanted) % len(ids)
        known = ids[places] == wanted
        found[known] = values[places[known]]
    return found
