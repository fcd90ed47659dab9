"""What is sold and what is free on each placement, day by day. It is read from the planner's book."""

from datetime import date, timedelta

import msgspec
import numpy as np

from core.campaigns.schedule import day_at
from core.common.arrays import Floats
from core.planning.book import Book
from core.planning.outlook import Rival, rivals_of


class PlacementDays(msgspec.Struct, frozen=True):
    """Impressions, for each of the calendar's days. Today has only those that are still to come."""

    placement: str
    sold: list[int]  # what sponsorships, goals and budgets will take
    free: list[int]
    campaigns: list[Rival]  # what each takes over all the days


def calendar(book: Book, first: date, days: int) -> list[PlacementDays]:
    """For the placements that have had traffic. The book must reach to the end of the last day."""
    if not (book.traffic.kinds and any(book.traffic.hourly.values())):
        return []
    skipped, timeline = (first - day_at(book.now, book.zone)) // timedelta(1), book.timeline
    shares = timeline.by_day[skipped : skipped + days] / timeline.by_day.sum(axis=0).clip(1e-12)  # of periods
    allocation = book.allocate_all(book.committed & ~book.house)
    names, places = book.sample.placements

    def by_day(slots: Floats) -> list[int]:
        return [round(each) for each in (shares @ slots.sum(axis=1)).tolist()]

    found = []
    for place, name in enumerate(names):
        its = places == place
        supply, free = allocation.supply[:, its], allocation.free[:, its]
        taken = allocation.taken_of(np.outer(shares.sum(axis=0), its))
        found.append(PlacementDays(name, by_day(supply - free), by_day(free), rivals_of(book, taken)))
    return found
