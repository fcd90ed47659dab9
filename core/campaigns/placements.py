"""Where ads are shown: the publisher's own space, or space that was bought on another's site."""

from datetime import date
from decimal import Decimal
from functools import lru_cache
from html import escape
from typing import Literal

from core.campaigns.records import SIZE, Name, Record, check_dates, check_money, require
from core.common.urls import host_name, parse_url

Channel = Literal["web", "email", "video", "audio"]


@lru_cache(maxsize=1024)
def _host_of(site: str) -> str:
    url = parse_url(site if "://" in site else f"https://{site}")
    return host_name(url) if url else ""


class Cost(Record, frozen=True):
    model: Literal["cpm", "flat", "share"]
    price: Decimal
    owner: Name | None = None  # who is owed it
    site: Name | None = None  # where it is, unless that is among the settings' `sites`
    start: date | None = None
    end: date | None = None

    def __post_init__(self) -> None:
        check_money("price", self.price, 3 if self.model == "cpm" else 6)
        is_share = self.model == "share"
        require(not is_share or self.price <= 1, "price", "it is a share of revenue. Write 30% as 0.3.")
        require(not self.site or self.host, "site", "it is not a site. Write it like partner.example")
        check_dates(self.start, self.end)

    @property
    def host(self) -> str:
        """The site's, as `host_name` gives it."""
        return _host_of(self.site or "")

    def covers(self, day: date) -> bool:
        return (self.start or day) <= day <= (self.end or day)


class Placement(Record, frozen=True):
    id: Name
    name: Name | None = None
    channel: Channel = "web"
    sizes: tuple[str, ...] = ()
    floor: Decimal | None = None  # a CPM
    cost: Cost | None = None

    def __post_init__(self) -> None:
        for size in self.sizes:
            require(SIZE.fullmatch(size), "sizes", f"{size!r} is not a size. Write it like 300x250.")
        check_money("floor", self.floor)

    @property
    def title(self) -> str:
        return self.name or self.id


def web_tag(placement: Placement, sizes: list[str], public_url: str, usual_height: int = 250) -> str:
    """A placement's own sizes stay out of it, so that they can change without a change to the page."""
    height = min((int(size.partition("x")[2]) for size in sizes), default=usual_height)
    sent = f' data-sizes="{",".join(sizes)}"' if sizes and not placement.sizes else ""
    room = f' style="min-height:{height}px"' if height else ""
    return (
        f'<script async src="{public_url}/tag.js"></script>\n'
        f'<div data-smarttarget="{escape(placement.id)}"{sent}{room}></div>'
    )
