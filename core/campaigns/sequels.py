"""Campaigns that are made from another: its renewal, and the make-good for its shortfall."""

import re
import unicodedata
from collections.abc import Container
from datetime import date, timedelta
from itertools import chain, count

from msgspec.structs import replace

from core.campaigns.rules import Budget, Campaign, Goal

MAKE_GOOD_DAYS = 14  # at least

_DAY = timedelta(1)
_ROOM = 180  # characters that are kept of an id or a name, so that an ending fits


def id_from(words: str, taken: Container[str], blank: str = "campaign") -> str:
    """Such as spring-sale, or spring-sale-2 if that is taken."""
    plain = unicodedata.normalize("NFKC", words).lower()
    stem = "-".join(re.findall(r"\w+", plain))[:40].rstrip("-") or blank
    return next(id for id in chain([stem], (f"{stem}-{n}" for n in count(2))) if id not in taken)


def _months_on(first: date, months: int) -> date:
    years, month = divmod(first.month - 1 + months, 12)
    return date(first.year + years, month + 1, 1)


def next_period(start: date, end: date, today: date) -> tuple[date, date]:
    """As long again, and not in the past. Whole months are followed by whole months."""
    first = max(end + _DAY, today)
    if start.day == (after := end + _DAY).day == 1:
        first = first if first.day == 1 else _months_on(first, 1)
        return first, _months_on(first, 12 * (after.year - start.year) + after.month - start.month) - _DAY
    return first, first + (end - start)


def _sequel(original: Campaign, id: str, what: str) -> Campaign:
    name = (original.name or original.id).removesuffix(f" ({what})")[:_ROOM]
    ads = tuple(replace(ad, start=None, end=None) for ad in original.ads)
    return replace(original, id=id, name=f"{name} ({what})", ads=ads, renewal_of=None, make_good_for=None)


def renewal(original: Campaign, taken: Container[str], began: date, today: date) -> Campaign:
    """A draft for the next period. `began` stands in for a missing first day."""
    stem = re.sub(r"-\d{1,2}$", "", original.id) if original.renewal_of else original.id
    start = end = None
    if original.end:
        start, end = next_period(original.start or min(began, original.end), original.end, today)
    copy = _sequel(original, id_from(stem, taken), "renewal")
    return replace(copy, draft=True, renewal_of=original.id, reference=None, start=start, end=end)


def make_good_id(id: str) -> str:
    """Always the same, so that one that is archived and booked again goes on from what it has delivered."""
    return f"{id[:_ROOM]}-make-good"


def make_good(original: Campaign, missing: int, began: date, today: date, end: date | None) -> Campaign:
    """A free booking. Unless it is given an `end`, it needs no faster pace than the original achieved."""
    delivered = (original.goal.impressions or 0) - missing
    ran = max(1, (min(original.end or today, today) - (original.start or began)).days + 1)
    days = max(MAKE_GOOD_DAYS, min(ran, -(-missing * ran // max(1, delivered))))
    return replace(
        _sequel(original, make_good_id(original.id), "make-good"),
        make_good_for=original.id,
        pricing=None,
        track_conversions=original.terms(original.ads[0]).tracks_conversions,
        budget=Budget(),
        goal=Goal(impressions=missing),
        start=today,
        end=end or today + timedelta(days - 1),
    )
