"""How the sessions of each visiting pattern respond to ads."""

from array import array
from collections.abc import Iterable, Iterator, Mapping

import msgspec
import numpy as np
from scipy import sparse

from core.common.arrays import Floats, Ints, group_means, membership
from core.usage.patterns import Patterns, classify, visited_matrix
from core.usage.sessions import AdSession

TOP_ADS = 10


class AdTally(msgspec.Struct, frozen=True):
    ad: int
    shown: int
    clicked: int


class AdResponse(msgspec.Struct, frozen=True):
    patterns: Patterns  # the very clustering that the rest was computed for
    ads: Ints  # ad ids, ascending
    clicked: Floats  # patterns x ads: the paper's csa
    top_ads: dict[int, tuple[AdTally, ...]] = {}  # by pattern id, most clicked first

    @classmethod
    def empty(cls) -> "AdResponse":
        return cls(Patterns.empty(), np.zeros(0, np.int64), np.zeros((0, 0)))


class _Counts:
    """Sessions x ads, gathered a row at a time."""

    def __init__(self) -> None:
        self.ads, self._counts, self._ends = array("q"), array("q"), array("q", [0])

    def append(self, counts: Mapping[int, int]) -> None:
        self.ads.extend(counts)
        self._counts.extend(counts.values())
        self._ends.append(len(self.ads))

    def matrix(self, ads: Ints) -> sparse.csr_array:
        parts = np.array(self._counts), ads.searchsorted(self.ads), np.array(self._ends)
        return sparse.csr_array(parts, shape=(len(self._ends) - 1, len(ads)))


def click_shares(clicks: sparse.csr_array, groups: Ints, count: int) -> Floats:
    """The paper's csa: the share of each group's sessions that clicked each ad, once or more."""
    return group_means(clicks.sign(), groups, count)


def measure_response(
    patterns: Patterns, sessions: Iterable[AdSession], aliases: Mapping[int, int]
) -> AdResponse:
    """The response of the sessions that met ads. Each counts for the pattern of its pages."""
    shown, clicked = _Counts(), _Counts()

    def pages() -> Iterator[tuple[int, ...]]:
        for session in sessions:
            shown.append(session.shown)
            clicked.append(session.clicked)
            yield session.pages

    groups = classify(patterns, *visited_matrix(pages(), aliases))
    ads = np.union1d(shown.ads, clicked.ads)
    impressions, clicks = shown.matrix(ads), clicked.matrix(ads)
    members = membership(groups, len(patterns.ids)).sign()
    sums = ((members @ each).toarray() for each in (impressions, clicks))
    top_ads = {id: _top_ads(ads, *totals) for id, *totals in zip(patterns.ids, *sums, strict=True)}
    return AdResponse(patterns, ads, click_shares(clicks, groups, len(patterns.ids)), top_ads)


def _top_ads(ads: Ints, shown: Ints, clicked: Ints) -> tuple[AdTally, ...]:
    top = np.lexsort((-shown, -clicked))[:TOP_ADS]
    return tuple(AdTally(int(ads[i]), int(shown[i]), int(clicked[i])) for i in top if shown[i] or clicked[i])
