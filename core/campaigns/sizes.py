"""The sizes of banners in CSS pixels, and the slots in which they can be read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from core.common.arrays import Mask

LEAST_SCALE = 0.6  # a banner that would shrink further can't be read. The tag uses the same figure

_DENSITIES = (1, 2, 3, 4)  # an image's pixels for each CSS pixel
_SAME_SHAPE = 0.02


class Size(NamedTuple):
    width: int
    height: int

    @classmethod
    def parse(cls, text: str) -> "Size | None":
        width, _, height = text.partition("x")
        is_sound = all(part.isdecimal() and len(part) < 6 for part in (width, height))
        return cls(int(width), int(height)) if is_sound else None

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


STANDARD = frozenset(
    Size(width, height)
    for width, heights in {
        88: [31],
        120: [60, 240, 600],
        125: [125],
        160: [600],
        180: [150],
        200: [200],
        234: [60],
        240: [400],
        250: [250, 360],
        300: [50, 100, 250, 600, 1050],
        320: [50, 100, 480],
        336: [280],
        468: [60],
        480: [320],
        580: [400],
        728: [90],
        750: [100, 200, 300],
        768: [1024],
        930: [180],
        970: [90, 250],
        980: [120],
        1024: [768],
    }.items()
    for height in heights
)


def size_of_image(pixels: Size, stated: Size | None = None) -> Size:
    """The stated size if the file has its shape, or else the standard size that the file is a multiple of."""
    if stated and abs(stated.height * pixels.width / (stated.width * pixels.height) - 1) <= _SAME_SHAPE:
        return stated
    whole = (n for n in _DENSITIES if pixels.width % n == pixels.height % n == 0)
    return next(
        (size for n in whole if (size := Size(pixels.width // n, pixels.height // n)) in STANDARD), pixels
    )


class Banner(NamedTuple):
    size: Size
    is_exact: bool = True  # False for an image of no standard size, for which the rules state none


class Fitting:
    """Over all ads. One that is no banner fits any slot."""

    def __init__(self, banners: Sequence[Banner | None]) -> None:
        self._sizes = np.array([each.size if each else (0, 0) for each in banners], float).reshape(-1, 2)
        self._is_exact = np.array([bool(each and each.is_exact) for each in banners], bool)

    def misfits(
        self, listed: frozenset[str], width: float | None = None, height: float | None = None
    ) -> Mask:
        """Given the sizes that a slot lists, and the room that it has."""
        fits = self._readable_in(np.inf if width is None else width, np.inf if height is None else height)
        if listed:
            taken = ~self._sizes.any(axis=1)
            for size in filter(None, map(Size.parse, listed)):
                taken |= np.where(self._is_exact, (self._sizes == size).all(axis=1), self._readable_in(*size))
            fits &= taken
        return ~fits

    def _readable_in(self, width: float, height: float) -> Mask:
        readable: Mask = (self._sizes * LEAST_SCALE <= (width, height)).all(axis=1)
        return readable
