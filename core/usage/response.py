"""How the sessions of each visiting pattern respond to ads."""

import msgspec
import numpy as np

from core.arrays import Floats, Ints
from core.usage.patterns import Patterns


class AdResponse(msgspec.Struct, frozen=True):
    patterns: Patterns  # the very clustering that the rest was computed for
    ads: Ints  # ad ids, ascending
    clicked: Floats  # patterns x ads: the paper's csa

    @classmethod
    def empty(cls) -> "AdResponse":
        return cls(Patterns.empty(), np.zeros(0, np.int64), np.zeros((0, 0)))
