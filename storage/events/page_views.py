"""The log of page views, live and imported."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import astuple
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Text,
    bindparam,
    cast,
    func,
    select,
    text,
)

from core.common.events import PageView
from storage.content import pages
from storage.db.prepared import Prepared, inserting
from storage.db.schema import log_table, partial_index, upsert
from storage.db.work_queue import Excerpt, Log
from storage.visitors.visitors import actor_column

FROM_TAG = text("NOT imported")  # a query must spell it as the index does

page_views = log_table(
    "page_views",
    Column("at", Double, nullable=False),
    Column("page", BigInteger, nullable=False),
    actor_column(),
    Column("visit", BigInteger, nullable=False),
    Column("consented", Boolean, nullable=False),
    Column("imported", Boolean, nullable=False),
    Column("search", Text, nullable=False),
    Column("previous_dwell_s", Double),
    Column("stored_at", Double, nullable=False),
    partial_index("visitor", "at", where="visitor IS NOT NULL"),
    partial_index("at", where=FROM_TAG.text),
)


# A log may be imported before the crawl finds that an address in it is a script's.
OF_PAGE = page_views.c.page.not_in(select(pages.pages.c.id).where(pages.IS_NOT_HTML))


def _decode(row: Sequence[Any]) -> PageView:
    return PageView(*row[1:-1])


class Step(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What sessions need of a view."""

    id: int
    at: float
    page: int
    visitor: int | None
    visit: int
    consented: bool


LOG = Log(page_views, _decode)
STEPS = Excerpt(page_views, Step)

_APPEND = Prepared(inserting(page_views, skip=1))  # the columns are in the order of the record's fields
_LOGGED = ("at", "page", "visitor", "visit", "consented", "imported", "search", "stored_at")
_IMPORT = Prepared(upsert(page_views).inline().values({name: bindparam(name) for name in _LOGGED}))


def append(connection: Connection, views: Sequence[PageView], now: float) -> None:
    _APPEND.many(connection, [(*astuple(each), now) for each in views])


def append_imported(
    connection: Connection, views: Sequence[PageView], surrogates: Mapping[int | None, int | None], now: float
) -> None:
    """Each view's `visitor` is still a key. Of a key that has no surrogate, nothing personal is stored."""
    rows = [  # the driver binds a number several times faster than a bool
        (v.at, v.page, surrogates[v.visitor], v.visit, 1 if v.consented else 0, 1, v.search, now)
        if v.visitor in surrogates
        else (v.at, v.page, None, 0, 0, 1, "", now)
        for v in views
    ]
    _IMPORT.many(connection, rows)


def of_visitor(connection: Connection, visitor: int) -> list[PageView]:
    """Oldest first."""
    c = page_views.c
    query = select(page_views).where(c.visitor == visitor).order_by(c.at, c.id)
    return [_decode(row) for row in connection.execute(query)]


def imported_by_hour(connection: Connection, days: int) -> dict[float, int]:
    """Imported views in each hour of the last `days` that they cover, among the latest million rows."""
    c = page_views.c
    recent = c.imported & (c.id > LOG.end(connection) - 1_000_000)
    last = connection.scalar(select(func.max(c.at)).where(recent)) or 0.0
    hour = cast(c.at, BigInteger) // 3600
    query = select(hour, func.count()).where(recent, OF_PAGE, c.at > last - days * 86_400).group_by(hour)
    return {number * 3600.0: count for number, count in connection.execute(query)}


def anonymise(connection: Connection, visitor: int) -> None:
    """Blank what could tell whose views these were, or that they were one person's."""
    blank = {"visitor": None, "visit": 0, "search": "", "previous_dwell_s": None}
    connection.execute(page_views.update().where(page_views.c.visitor == visitor).values(blank))
