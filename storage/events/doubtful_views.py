"""Logged requests that are views only if the crawl finds a page at their address. They name no visitor."""

from collections.abc import Sequence

from sqlalchemy import BigInteger, Column, Connection, Double, select

from core.common.events import PageView
from storage.content import pages
from storage.db.prepared import Prepared, inserting
from storage.db.schema import chunked, log_table

KEPT_S = 7 * 86_400

doubtful_views = log_table(
    "doubtful_views",
    Column("page", BigInteger, nullable=False, index=True),
    Column("at", Double, nullable=False),
    Column("stored_at", Double, nullable=False, index=True),
)
_c = doubtful_views.c
_ADD = Prepared(inserting(doubtful_views, skip=1))


def add(connection: Connection, views: Sequence[PageView], now: float) -> None:
    _ADD.many(connection, [(view.page, view.at, now) for view in views])


def confirmed(connection: Connection, limit: int) -> dict[int, PageView]:
    """Some whose page has been found, by row."""
    if connection.scalar(select(_c.id).limit(1)) is None:
        return {}
    found = select(pages.pages.c.id).where(pages.IS_HTML)
    rows = connection.execute(select(_c.id, _c.at, _c.page).where(_c.page.in_(found)).limit(limit))
    return {id: PageView(at, page, None, 0, False, True, "") for id, at, page in rows}


def lapsed(connection: Connection, now: float, limit: int) -> list[int]:
    return list(connection.scalars(select(_c.id).where(_c.stored_at < now - KEPT_S).limit(limit)))


def drop(connection: Connection, ids: Sequence[int]) -> None:
    for some in chunked(ids):
        connection.execute(doubtful_views.delete().where(_c.id.in_(some)))
