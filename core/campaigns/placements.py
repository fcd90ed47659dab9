"""Where ads are shown: the publisher's own space, or space that was bought on another's site."""

from datetime import date
from decimal import Decimal
from typing import Literal

from core.campaigns.records import SIZE, Name, Record, check_dates, check_money, require

Channel = Literal["web", "email", "video", "audio"]


class Cost(Record, frozen=True):
    model: Literal["cpm", "flat", "share"]
    price: Decimal
    owner: Name | None = None  # who is owed it
    start: date | None = None
    end: date | None = None

    def __post_init__(self) -> None:
        check_money("price", self.price, 3 if self.model == "cpm" else 6)
        is_share = self.model == "share"
        require(not is_share or self.price <= 1, "price", "it is a share of revenue. Write 30% as 0.3.")
        check_dates(self.start, self.end)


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
