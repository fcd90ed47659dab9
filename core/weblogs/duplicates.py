"""A view that both the tag and the web server saw.

The two share no identifier, so they are paired by page and time: the tag runs just after the page is served.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from core.common.events import PageView

TAG_AFTER_S = 15  # the longest that a page may take to run the tag
TAG_BEFORE_S = 2  # logs round their times, and clocks differ


class Tagged(NamedTuple):
    id: int
    page: int
    at: float
    consented: bool


def pair(logged: Sequence[PageView], tagged: Sequence[Tagged]) -> Iterator[tuple[int, Tagged]]:
    """Places in `logged`, each with its duplicate. A view has one at most: the nearest pair goes first."""
    by_second: dict[tuple[int, int], list[Tagged]] = defaultdict(list)
    for view in tagged:
        by_second[view.page, int(view.at)].append(view)
    pages = {view.page for view in tagged}
    unpaired = [place for place, view in enumerate(logged) if view.page in pages]
    for delay in sorted(range(-TAG_BEFORE_S, TAG_AFTER_S + 1), key=lambda delay: (abs(delay), -delay)):
        waiting, unpaired = unpaired, []
        for place in waiting:
            if duplicates := by_second.get((logged[place].page, int(logged[place].at) + delay)):
                yield place, duplicates.pop()
            else:
                unpaired.append(place)
