"""How the sessions of each visiting pattern respond to ads."""

from array import array
from collections.abc import Iterable, Iterator, Mapping

import msgspec
import numpy as np
from scipy import sparse

from core.arrays import Floats, Ints, group_means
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


def click_shares(clicks: sparse.csr_array, groups: Ints, count: int) -> Floats:
    """The paper's csa: the share of each group's sessions that clicked each ad, once or more."""
    return group_means(clicks.sign(), groups, count)


def measure_response(
    patterns: Patterns, sessions: Iterable[AdSession], aliases: Mapping[int, int]
) -> AdResponse:
    """The response of the sessions that met ads. Each counts for the pattern of its pages."""
    entries = array("q")  # fours of session, ad, times shown and times clicked

    def pages() -> Iterator[tuple[int, ...]]:
        for row, session in enumerate(sessions):
            for ad in session.shown.keys() | session.clicked.keys():
                entries.extend((row, ad, session.shown.get(ad, 0), session.clicked.get(ad, 0)))
            yield session.pages

    groups = classify(patterns, *visited_matrix(pages(), aliases))
    rows, named, *counts = np.asarray(entries).reshape(-1, 4).T
    ads, columns = np.unique(named, return_inverse=True)
    impressions, clicks = (sparse.csr_array((n, (rows, columns)), (len(groups), len(ads))) for n in counts)
    top_ads = {
        id: _top_ads(ads, impressions[groups == place].sum(axis=0), clicks[groups == place].sum(axis=0))
        for place, id in enumerate(patterns.ids)
    }
    return AdResponse(patterns, ads, click_shares(clicks, groups, len(patterns.ids)), top_ads)


def _top_ads(ads: Ints, shown: Ints, clicked: Ints) -> tuple[AdTally, ...]:
    top = np.lexsort((-shown, -clicked))[:TOP_ADS]
    return tuple(AdTally(int(ads[i]), int(shown[i]), int(clicked[i])) for i in top if shown[i] or clicked[i])
