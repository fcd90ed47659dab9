"""Which lines were imported before.

A line's fingerprint is a keyed hash, kept in a batch with the others of its piece and hour. Each stored
fingerprint accounts for one line of any later file, so identical lines within a file all count.
"""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.weblogs.hit import Hit
from core.weblogs.reader import Rejected
from core.weblogs.times import DAY, HOUR

Mask = NDArray[np.bool_]

_WORD = np.dtype("<i8")
_NO_TIME = -1  # where rejected lines are filed


class Batch(NamedTuple):
    hour: int
    first: int  # seconds since the epoch
    last: int
    prints: bytes


class Fingerprints:
    """Those of one piece: the hits', then the rejected lines'."""

    def __init__(self, hits: Sequence[Hit], rejected: Sequence[Rejected], key: bytes) -> None:
        keyed = blake2b(digest_size=_WORD.itemsize, key=key, person=b"log line")
        digests = []
        for text in [hit.identity for hit in hits] + [line.text for line in rejected]:
            digest = keyed.copy()
            digest.update(text.encode())
            digests.append(digest.digest())
        # A date that came from the file's own time would differ in a copy.
        times = [hit.at if hit.dated else hit.at % DAY for hit in hits] + [_NO_TIME] * len(rejected)
        self._seconds = np.fromiter(times, float, len(times)).astype(_WORD)
        self._prints = np.frombuffer(b"".join(digests), _WORD) ^ self._seconds

    def batches(self, chosen: Mask | None = None) -> list[Batch]:
        seconds, prints = self._seconds, self._prints
        if chosen is not None:
            seconds, prints = seconds[chosen], prints[chosen]
        order = np.argsort(seconds, kind="stable")
        seconds, data = seconds[order], prints[order].astype(_WORD).tobytes()
        hours, starts, sizes = np.unique(seconds // HOUR, return_index=True, return_counts=True)
        spans = np.column_stack([hours, seconds[starts], seconds[starts + sizes - 1], starts, starts + sizes])
        return [
            Batch(hour, first, last, data[start * _WORD.itemsize : end * _WORD.itemsize])
            for hour, first, last, start, end in spans.tolist()
        ]

    def new(self, stored: bytes, used: bytes) -> Mask:
        """Which lines are new, given what other files stored and what this file has used up of that."""
        if not stored:
            return np.ones(len(self._prints), dtype=bool)
        order = np.argsort(self._prints, kind="stable")
        ordered = self._prints[order]
        earlier_duplicates = np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
        new = np.empty(len(ordered), dtype=bool)
        new[order] = earlier_duplicates >= _occurrences(ordered, stored) - _occurrences(ordered, used)
        return new


def _occurrences(prints: NDArray[np.int64], data: bytes) -> NDArray[np.intp]:
    among = np.sort(np.frombuffer(data, _WORD))
    return np.searchsorted(among, prints, "right") - np.searchsorted(among, prints, "left")
