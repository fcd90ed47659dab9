"""What the slots of one page view owe each other: sponsors' shares, roadblocks and separation."""

from collections.abc import Iterator

import msgspec
import numpy as np

from core.campaigns.catalogue import Catalogue
from core.common.arrays import Mask
from core.targeting.eligibility import Exclusion


class PageState(msgspec.Struct, array_like=True):
    """It lasts over the page view's calls. Campaigns go by id, since the rules may change meanwhile."""

    campaigns: set[str] = set()  # that are on the page
    roadblock: str | None = None
    passed_over: set[str] = set()  # roadblocks that can't have all their slots any more
    # Each sponsor has an arc of a circle, as long as its share, and has the page view if `luck` falls in it.
    luck: float | None = None
    arcs: dict[str, tuple[float, float]] = {}  # where each begins, and its length

    def exclusions(self, catalogue: Catalogue) -> Iterator[Exclusion]:
        places = catalogue.places
        if catalogue.rivals and self.campaigns:
            rivals = [each for id in self.campaigns for each in catalogue.rivals.get(id, ())]
            yield "separation", catalogue.marked(rivals)
        if self.roadblock or self.passed_over:
            out = catalogue.roadblocks - {self.roadblock} if self.roadblock else self.passed_over
            yield "roadblock", catalogue.marked([places[id] for id in out if id in places])

    def sponsor(self, catalogue: Catalogue, ads: Mask, rng: np.random.Generator) -> int | None:
        """Of the sponsors with these ads, the one that has this page view. Shares that add up to more than
        the whole shrink in proportion."""
        sponsors = {
            catalogue.campaigns[place].id: place for place in np.unique(catalogue.campaign_of[ads]).tolist()
        }
        if self.luck is None:
            self.luck = rng.random()
        new = {id: catalogue.shares.item(place) for id, place in sponsors.items() if id not in self.arcs}
        start = max((sum(self.arcs[id]) for id in sponsors if id in self.arcs), default=0.0)
        whole = max(1.0, sum(new.values()))
        for id, share in new.items():
            self.arcs[id] = start, share / whole
            start += share / whole
        present = [id for id in sponsors if (self.luck - self.arcs[id][0]) % 1 < self.arcs[id][1]]
        return sponsors[min(present, key=self.campaigns.__contains__)] if present else None
