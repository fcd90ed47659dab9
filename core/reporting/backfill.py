"""What went to backfill. It is the browser's word, so it is never billed and absurd bids are set aside."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from core.common.money import MILLION

Source = Literal["template", "prebid"]

ABSURD_DOUBLINGS = 7  # a bid of about 128 times the median


class BackfillKey(NamedTuple):
    day: str
    placement: str
    currency: str
    source: Source
    magnitude: int  # the bits of the bid in millionths, or 0 for none: enough to tell absurd bids by


class Tally(NamedTuple):
    slots: int = 0
    bids: float = 0.0  # their sum, in millionths for a thousand

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.slots + other.slots, self.bids + other.bids)


class BackfillRow(Struct, frozen=True):
    day: str
    placement: str
    currency: str
    template: int  # slots
    prebid: int
    unpriced: int  # of Prebid's: in a currency with no rate, or absurd
    average_bid: float | None  # for a thousand
    value: float  # what the priced bids add up to


def _ceilings(tallies: dict[BackfillKey, Tally]) -> dict[str, int]:
    """The highest magnitude that is believed, by currency."""
    counts: dict[str, Counter[int]] = {}
    for key, tally in tallies.items():
        if key.magnitude:
            counts.setdefault(key.currency, Counter())[key.magnitude] += tally.slots
    return {currency: _median(each) + ABSURD_DOUBLINGS for currency, each in counts.items()}


def _median(counts: Counter[int]) -> int:
    left = counts.total() / 2
    return next(value for value in sorted(counts) if (left := left - counts[value]) <= 0)


def _row(group: tuple[str, str, str], its: Iterable[tuple[BackfillKey, Tally]], ceiling: int) -> BackfillRow:
    slots, priced = Counter[str](), Tally()
    for key, tally in its:
        slots[key.source] += tally.slots
        if 0 < key.magnitude <= ceiling:
            priced = priced.plus(tally)
    average = round(priced.bids / priced.slots / MILLION, 6) if priced.slots else None
    value = round(priced.bids / 1000 / MILLION, 6)
    return BackfillRow(
        *group, slots["template"], slots["prebid"], slots["prebid"] - priced.slots, average, value
    )


def rows(tallies: dict[BackfillKey, Tally]) -> list[BackfillRow]:
    """One for each day and placement, the latest day first."""
    ceilings, groups = _ceilings(tallies), dict[tuple[str, str, str], list[tuple[BackfillKey, Tally]]]()
    for key, tally in sorted(tallies.items()):
        groups.setdefault((key.day, key.placement, key.currency), []).append((key, tally))
    found = [_row(group, its, ceilings.get(group[2], 0)) for group, its in groups.items()]
    return sorted(found, key=lambda row: row.day, reverse=True)
