"""Raw events in order of time, each with its page's URL."""

from collections.abc import Iterator
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, select

from core.common.events import AdEvent, Kind, PageView
from storage.content.pages import pages
from storage.db.work_queue import Log
from storage.events import ad_events, page_views

T = TypeVar("T")


def _between(
    connection: Connection, log: Log[T], start: float, end: float, *only: ColumnElement[bool]
) -> Iterator[tuple[T, str]]:
    c = log.table.c
    query = select(log.table, pages.c.url).outerjoin(pages, pages.c.id == c.page)
    query = query.where(c.at >= start, c.at < end, *only).order_by(c.at, c.id)
    for *columns, url in connection.execute(query.execution_options(yield_per=5000)):
        row: Any = columns
        yield log.decode(row), url or ""


def views(connection: Connection, start: float, end: float) -> Iterator[tuple[PageView, str]]:
    """Views of pages whose URL is not held, being off the sites, are left out."""
    return _between(connection, page_views.LOG, start, end, pages.c.url.is_not(None))


def ads(connection: Connection, start: float, end: float) -> Iterator[tuple[AdEvent, str]]:
    shown_or_clicked = ad_events.ad_events.c.kind.in_([Kind.IMPRESSION, Kind.CLICK])
    return _between(connection, ad_events.LOG, start, end, shown_or_clicked)
