"""Estimates of distinct visitors that can be merged and hold no identifier (HyperLogLog, Flajolet 2007).

A sketch lists non-empty registers, two bytes each, so small ones stay small and more is added by appending.
A compacted one begins with all the registers, and is told by its odd length. The error is about 1.6%.
"""

import math
import struct
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from core.common.arrays import Ints

COMPACT_PAST = 3000  # bytes

_REGISTERS = 4096
_ENTRY = np.dtype("<u2")  # 12 bits of register, 4 of rank
_FEW = 200  # bytes, up to which plain Python is quicker than NumPy
_PACKED = _REGISTERS // 2  # bytes, and then one of padding


def sketches(surrogates: Ints, groups: Ints, count: int) -> list[bytes]:
    """One for each of `count` groups, given the group of each visit. Surrogates are random, like hashes."""
    ranks = 15 - np.frexp(surrogates >> 12 & 0x3FFF)[1]
    entries = np.sort(groups << 16 | surrogates % _REGISTERS << 4 | ranks)
    highest = entries[np.diff(entries >> 4, append=-1) != 0]
    listed = highest.astype(_ENTRY).tobytes()
    bounds = _ENTRY.itemsize * highest.searchsorted(np.arange(count + 1) << 16)
    return [listed[start:end] for start, end in pairwise(bounds.tolist())]


def _registers(some: Iterable[bytes]) -> Ints:
    ranks, listed = np.zeros(_REGISTERS, np.uint8), []
    for sketch in some:
        if len(sketch) % 2:
            packed = np.frombuffer(sketch, np.uint8, _PACKED)
            np.maximum(ranks, np.concatenate([packed >> 4, packed & 15]), out=ranks)
            listed.append(sketch[_PACKED + 1 :])
        else:
            listed.append(sketch)
    entries = np.frombuffer(b"".join(listed), _ENTRY)
    np.maximum.at(ranks, entries >> 4, (entries & 15).astype(np.uint8))
    return ranks


def merged(some: Sequence[bytes]) -> bytes:
    """One sketch of all their visitors, in 2 kB at most."""
    if sum(map(len, some)) <= _PACKED:  # so none is compacted
        return b"".join(some)
    ranks = _registers(some)
    return (ranks[:_PACKED] << 4 | ranks[_PACKED:]).tobytes() + b"\0"


def estimate(some: Sequence[bytes]) -> int:
    if sum(map(len, some)) <= _FEW:
        used = {entry >> 4 for (entry,) in struct.iter_unpack("<H", b"".join(some))}
        return round(_REGISTERS * math.log(_REGISTERS / (_REGISTERS - len(used))))
    ranks = _registers(some)
    empty = _REGISTERS - np.count_nonzero(ranks)
    raw = 0.7213 * _REGISTERS**2 / float(np.bincount(ranks, minlength=16) @ 0.5 ** np.arange(16))
    return round(_REGISTERS * math.log(_REGISTERS / empty) if empty and raw <= 3 * _REGISTERS else raw)
