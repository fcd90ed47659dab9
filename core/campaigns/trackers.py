"""Third parties' counters, and the checks on an ad's addresses. The reader's browser calls a tracker."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from core.campaigns.macros import without_macros
from core.campaigns.records import Record, Url, require
from core.common.urls import parse_url

MAX_TRACKERS = 10

Addresses = Annotated[tuple[Url, ...], Meta(max_length=MAX_TRACKERS)]

_CONTACT = re.compile(r"mailto:[^\s@?]+@[^\s@?]+.*|tel:\+?[\d(][\d ().,;=a-z%-]*", re.IGNORECASE)


@lru_cache(maxsize=65_536)  # each version of the rules has much the same links
def is_link(text: str) -> bool:
    """A macro may stand anywhere but in the host."""
    if not text.isprintable() or (url := parse_url(text)) is None:
        return False
    bare = parse_url(without_macros(text))
    return bare is not None and bare.raw_host == url.raw_host


def is_landing(text: str) -> bool:
    return is_link(text) or (text.isprintable() and bool(_CONTACT.fullmatch(text.strip())))


class Trackers(Record, frozen=True):
    impression: Addresses = ()
    click: Addresses = ()
    start: Addresses = ()  # these five are for video and audio
    first_quartile: Addresses = ()
    midpoint: Addresses = ()
    third_quartile: Addresses = ()
    complete: Addresses = ()

    def __post_init__(self) -> None:
        for event, address in self.all():
            require(is_link(address), event, f"{address!r} is not a web address. Give the pixel's alone.")

    def by_event(self) -> dict[str, tuple[str, ...]]:
        return {event: addresses for event, addresses in asdict(self).items() if addresses}

    def all(self) -> Iterator[tuple[str, str]]:
        return ((event, address) for event, addresses in self.by_event().items() for address in addresses)
