"""Estimates of distinct visitors that can be merged and hold no identifier (HyperLogLog, Flajolet 2007).

A sketch lists its non-empty registers, two bytes each, so small ones stay small. The error is about 1.6%.
"""

import math
from collections.abc import Iterable

import numpy as np

from core.arrays import Ints

_REGISTERS = 4096
_COMPACT_PAST = 12_000  # bytes
_ENTRY = np.dtype("<u2")  # 12 bits of register, 4 of rank


def _registers(sketches: Iterable[bytes]) -> Ints:
    entries = np.frombuffer(b"".join(sketches), _ENTRY)
    ranks = np.zeros(_REGISTERS, _ENTRY)
    np.maximum.at(ranks, entries >> 4, entries & 15)
    return ranks


def sketch_of(surrogate: int) -> bytes:
    """Surrogates are random, so they need no hashing."""
    rank = 15 - (surrogate >> 12 & 0x3FFF).bit_length()
    return (surrogate % _REGISTERS << 4 | rank).to_bytes(2, "little")


def merge(first: bytes, second: bytes) -> bytes:
    """Sketches merge by being joined. Now and then that is compacted, to at most 8 kB."""
    joined = first + second
    if len(joined) <= _COMPACT_PAST:
        return joined
    ranks = _registers([joined])
    used = np.flatnonzero(ranks)
    return (used << 4 | ranks[used]).astype(_ENTRY).tobytes()


def estimate(sketches: Iterable[bytes]) -> int:
    ranks = _registers(sketches)
    empty = _REGISTERS - np.count_nonzero(ranks)
    raw = 0.7213 * _REGISTERS**2 / float(np.bincount(ranks, minlength=16) @ 0.5 ** np.arange(16))
    return round(_REGISTERS * math.log(_REGISTERS / empty) if empty and raw <= 3 * _REGISTERS else raw)
