"""Counting by address without keeping the address: a count-min sketch (Cormode and Muthukrishnan, 2005).

A source, such as an address with a user agent, picks a few cells by a keyed hash. Cells are shared and hold
only sums, so the sources can't be listed. There are two generations, each with a random key of its own.
Turning to a new one wipes the older, so a count lasts for one to two turns.
"""

from collections.abc import Sequence
from hashlib import blake2b
from mmap import mmap
from struct import Struct

import msgspec
import numpy as np

from core.common.arrays import Ints
from core.common.clock import apart
from core.common.ids import stable_id

Memory = bytearray | mmap
Offsets = Sequence[int]  # one for each row. They tell apart the things that are counted for one source
Places = Sequence[int]  # of cells, one in each row

KEY_BYTES = 16

_ROWS, _SPAN, _FULL = 4, 1024, 2**16 - 1
_DIGEST = Struct(f"{_ROWS}I")
_HEADER_BYTES = 64  # the two keys, then which generation is current, and how often each was added to
_NO_OFFSETS = (0,) * _ROWS


def offsets_of(*name: str) -> Offsets:
    number = stable_id(*name)
    return [number // _SPAN**row % _SPAN for row in range(_ROWS)]


class _Generations:
    """All state is in `memory`, so that processes can share it. A race between them may lose one count."""

    def __init__(self, memory: Memory) -> None:
        view = memoryview(memory)
        self._keys = view[:KEY_BYTES], view[KEY_BYTES : 2 * KEY_BYTES]
        self._state = view[2 * KEY_BYTES : _HEADER_BYTES].cast("q")
        self._body = view[_HEADER_BYTES:]

    def turn(self, key: bytes) -> None:
        older, half = 1 - self._state[0], len(self._body) // 2
        if any(
            map(any, self._keys)
        ):  # before the first turn it is blank, and takes no memory until written to
            self._body[older * half : (older + 1) * half] = bytes(half)
        self._keys[older][:] = key
        self._state[1 + older], self._state[0] = 0, older

    def _hashes(self, source: bytes, generation: int) -> tuple[int, ...]:
        """BLAKE2 is safe with its key as a prefix, which takes half the time."""
        return _DIGEST.unpack_from(blake2b(self._keys[generation].tobytes() + source).digest())


class Sketch(_Generations):
    """Counts are exact while most cells are empty. Past that, they err a little on the high side."""

    @staticmethod
    def size(cells: int) -> int:
        return _HEADER_BYTES + 2 * 2 * (cells + _SPAN)

    def __init__(self, memory: Memory) -> None:
        super().__init__(memory)
        self.cells = self._body.cast("H")
        self.array = np.frombuffer(self._body, np.uint16)
        self._half = len(self.cells) // 2

    def of(self, source: bytes) -> "Counts":
        """For the request at hand. It doesn't hold the source."""
        state, half = self._state, self._half
        found, current, width = [], state[0], half - _SPAN
        for generation in (current, 1 - current) if state[2 - current] else (current,):
            first, mean = generation * half, state[1 + generation] * _ROWS / half
            a, b, c, d = self._hashes(source, generation)
            places = first + a % width, first + b % width, first + c % width, first + d % width
            found.append((places, int(mean - 2 * mean**0.5) if mean > 4 else 0))
        return Counts(self, found)

    def add(self, places: Places) -> None:
        cells = self.cells
        for place in places:
            cells[place] += cells[place] < _FULL
        self._state[1 + places[0] // self._half] += 1

    def take_back(self, places: Places) -> None:
        for place in places:
            self.cells[place] = max(self.cells[place] - 1, 0)
        self._state[1 + places[0] // self._half] -= 1


class Counts(msgspec.Struct, frozen=True, gc=False):
    """Those of one source. Offsets tell them apart, so one hash serves for all."""

    sketch: Sketch
    generations: Sequence[tuple[Places, int]]  # the current first, each with what others have surely added

    def count(self, offsets: Offsets = _NO_OFFSETS) -> int:
        cells, total, (i, j, k, m) = self.sketch.cells, 0, offsets
        for (a, b, c, d), noise in self.generations:
            total += max(0, min(cells[a + i], cells[b + j], cells[c + k], cells[d + m]) - noise)
        return total

    def counts(self, offsets: Ints) -> dict[int, int]:
        """Those that aren't 0, by column of `offsets`."""
        found: dict[int, int] = {}
        for places, noise in self.generations:
            least = np.minimum.reduce(self.sketch.array.take(offsets + np.array(places)[:, None]))
            for column in (least > noise).nonzero()[0].tolist():
                found[column] = found.get(column, 0) + least.item(column) - noise
        return found

    def add(self, offsets: Offsets = _NO_OFFSETS) -> Places:
        """Returns what `take_back` needs."""
        (a, b, c, d), (i, j, k, m) = self.generations[0][0], offsets
        self.sketch.add(places := (a + i, b + j, c + k, d + m))
        return places

    def take(self, allowed: int) -> bool:
        """Count one more, unless so many have been counted."""
        if has_room := self.count() < allowed:
            self.add()
        return has_room


class SessionStarts(_Generations):
    """When each source's session began. Two that share a cell can only make each other's sessions longer."""

    @staticmethod
    def size(cells: int) -> int:
        return _HEADER_BYTES + 2 * 8 * cells

    def __init__(self, memory: Memory) -> None:
        super().__init__(memory)
        self._times = self._body.cast("I")  # in pairs: began, and last seen

    def _place(self, source: bytes, generation: int) -> int:
        cells = len(self._times) // 4
        return 2 * (generation * cells + self._hashes(source, generation)[0] % cells)

    def visit(self, source: bytes, now: float, gap_s: float) -> int:
        """Note that the source is here, and return the second at which its session began."""
        times, current = self._times, self._state[0]
        last = here = self._place(source, current)
        if apart(times[here + 1], now) > gap_s:
            last = self._place(source, 1 - current)
        began = times[last] if apart(times[last + 1], now) <= gap_s else int(now)
        times[here], times[here + 1] = began, round(now)
        return began
