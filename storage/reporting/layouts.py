"""The slots that each crawled page last asked for, on each kind of device. `explain` goes by them.

A row holds no visitor, no key-values and no time of day.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Integer, Table, Text, select

from core.planning.traffic import SlotKind
from storage.db.prepared import Prepared, is_among, replacing
from storage.db.schema import metadata
from storage.reporting import traffic

KEPT_DAYS = 35  # after the page's last view

page_layouts = Table(
    "page_layouts",
    metadata,
    Column("page", BigInteger, primary_key=True),
    Column("device", Text, primary_key=True),
    Column("day", Integer, nullable=False),
    Column("layout", Text, nullable=False),
    sqlite_with_rowid=False,
)
_c = page_layouts.c
_STORED = Prepared(select(page_layouts).where(is_among(_c.page)))
_SAVE = replacing(page_layouts, "day", "layout")


class Layout(NamedTuple):
    slots: tuple[SlotKind, ...]
    floors: tuple[float, ...] = ()  # for a thousand, by slot

    def is_start_of(self, other: "Layout") -> bool:
        """Slots load as the reader nears them, so one who doesn't scroll asks for only the first few."""
        return len(self.slots) < len(other.slots) and all(
            (own.placement, own.sizes) == (theirs.placement, theirs.sizes)
            for own, theirs in zip(self.slots, other.slots, strict=False)
        )


def _day(at: float) -> int:
    return int(at // 86_400)


def _decoded(text: str) -> Layout:
    return msgspec.json.decode(text, type=Layout)


def save(connection: Connection, layouts: Mapping[tuple[int, str], Layout], now: float) -> None:
    """By page and device. The start of a layout replaces the whole only after a day without the whole."""
    today, rows = _day(now), []
    found = _STORED.among(connection, {page for page, _ in layouts})
    stored = {(page, device): (day, _decoded(text)) for page, device, day, text in found}
    for key, layout in layouts.items():
        day, earlier = stored.get(key, (0, Layout(())))
        if (day, earlier) != (today, layout) and not (abs(today - day) <= 1 and layout.is_start_of(earlier)):
            rows.append((*key, today, msgspec.json.encode(layout).decode()))
    _SAVE.many(connection, rows)


def expire(connection: Connection, earliest: float, latest: float) -> None:
    """The present is between these times."""
    kept = _c.day.between(_day(earliest) - KEPT_DAYS, _day(latest) + 1)
    connection.execute(page_layouts.delete().where(~kept))


def of_page(connection: Connection, page: int, device: str) -> tuple[str, Layout] | None:
    """With the device that it was seen on: this one if possible, or else the latest."""
    query = select(_c.device, _c.layout).where(_c.page == page)
    row = connection.execute(query.order_by(_c.device != device, _c.day.desc(), _c.device)).first()
    return (row.device, _decoded(row.layout)) if row else None


def commonest(connection: Connection, device: str) -> Layout | None:
    """Over all pages: on this device, if it has had any views."""
    here, anywhere = Counter[tuple[SlotKind, ...]](), Counter[tuple[SlotKind, ...]]()
    for kind, views in traffic.kinds(connection).items():
        (here if ("device", device) in kind.facts else anywhere)[kind.slots] += views
    return next((Layout(slots) for slots, _ in (here or anywhere).most_common(1)), None)
