"""Visiting patterns: groups of sessions that read the same pages."""

import msgspec
import numpy as np

from core.arrays import Floats, Ints


class Patterns(msgspec.Struct, frozen=True):
    """A session's pattern is the argmax of the weighted sum of its pages' rows of `affinity`."""

    ids: tuple[int, ...]  # a pattern keeps its id from one clustering to the next
    pages: Ints  # page ids, ascending
    affinity: Floats  # pages x patterns: the paper's csp, transposed and normalised, with the idf folded in

    @classmethod
    def empty(cls) -> "Patterns":
        return cls((), np.zeros(0, np.int64), np.zeros((0, 0), np.float32))
