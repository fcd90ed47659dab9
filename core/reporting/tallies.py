"""What reports add up."""

from collections import defaultdict
from enum import StrEnum
from functools import lru_cache, partial
from typing import NamedTuple

from core.common.events import AdEvent, Kind


class Reason(StrEnum):
    """Why an event was not counted."""

    DUPLICATE = "duplicate"
    BOT = "bot"
    NO_IMPRESSION = "no_impression"
    NO_CLICK = "no_click"
    EXPIRED = "expired"
    BAD_SIGNATURE = "bad_signature"
    RATE_LIMITED = "rate_limited"
    OVER_BUDGET = "over_budget"
    REPEAT_CLICK = "repeat_click"
    FOREIGN_PAGE = "foreign_page"
    PREFETCHED = "prefetched"  # by a mail app, before anyone opened the newsletter
    NO_MERGE_TAG = "no_merge_tag"  # it looks like a repeat, but the link names no recipient or no issue


PLAYS = {
    Kind.START: "starts",
    Kind.FIRST_QUARTILE: "first_quartiles",
    Kind.MIDPOINT: "midpoints",
    Kind.THIRD_QUARTILE: "third_quartiles",
    Kind.COMPLETE: "completes",
}

MEASURES = (
    "requests",  # slots asked for
    "served",  # slots filled
    "impressions",
    "anonymous_impressions",
    "viewable_impressions",
    "clicks",
    "conversions",
    "verified_conversions",
    "order_value",
    "spend",
    "fees",  # the part of spend that no one impression, click or order earned
    *PLAYS.values(),
    *(reason.value for reason in Reason),
)

_COUNTS: dict[Kind, dict[str, int]] = {
    Kind.IMPRESSION: {"impressions": 1},
    Kind.CLICK: {"clicks": 1},
    Kind.CONVERSION: {"conversions": 1},
    Kind.VERIFIED: {"conversions": 1, "verified_conversions": 1},
    Kind.CONFIRMED: {"verified_conversions": 1},
    Kind.REFUND: {"conversions": -1, "verified_conversions": -1},
    Kind.TIME: {},
    Kind.FREE_CLICK: {},
    Kind.VIEWABLE: {"viewable_impressions": 1},
    **{kind: {measure: 1} for kind, measure in PLAYS.items()},
}

QUARTER_HOUR_S = 900  # every time zone's hours begin on one


class ReportKey(NamedTuple):
    """The finest grain of a report."""

    quarter: int
    terms_id: int | None = None
    site: str = ""
    placement: str = ""
    topic: int | None = None
    pattern: int | None = None
    country: str = ""
    device: str = ""


@lru_cache(maxsize=1024)
def country_and_device(facts: tuple[tuple[str, str], ...]) -> tuple[str, str]:
    """All that reports keep of a reader."""
    known = dict(facts)
    return known.get("country", ""), known.get("device", "")


def quarter_of(at: float) -> int:
    return int(at // QUARTER_HOUR_S)


def report_key_of(event: AdEvent) -> ReportKey:
    return ReportKey(
        quarter_of(event.at),
        event.terms_id,
        event.site,
        event.placement,
        event.topic,
        event.pattern,
        event.country,
        event.device,
    )


def measures_of(event: AdEvent) -> dict[str, int]:
    counts = _COUNTS[event.kind]
    measures = counts | {"spend": event.cost, "order_value": event.value}
    if not counts:
        measures["fees"] = event.cost
    if event.kind is Kind.IMPRESSION and not event.consented:
        measures["anonymous_impressions"] = 1
    return measures


Tallies = defaultdict[ReportKey, defaultdict[str, int]]


def no_tallies() -> Tallies:
    return defaultdict(partial(defaultdict, int))
