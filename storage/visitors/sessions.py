"""Sessions of page views. Only Agent P2 writes them."""

from collections import defaultdict
from collections.abc import Collection

import msgspec
from sqlalchemy import ColumnElement, Connection, func, select

from core.common.events import PageView
from core.usage.sessions import Session
from storage.db.prepared import Prepared, is_among
from storage.events import page_views
from storage.visitors.session_store import SessionStore

STORE = SessionStore("sessions", Session, page_views.LOG)

_c = STORE.table.c

_STARTS = Prepared(
    select(_c.visitor, func.min(_c.began), func.max(_c.began))
    .where(is_among(_c.visitor), _c.consented)
    .group_by(_c.visitor)
)


class ReadingPath(msgspec.Struct, frozen=True):
    """A session with its views, in order."""

    began: float
    ended: float
    consented: bool
    views: tuple[PageView, ...]


def _paths(connection: Connection, chosen: ColumnElement[bool]) -> list[ReadingPath]:
    columns = [page_views.page_views.c[name] for name in PageView.__struct_fields__]
    query = (
        select(_c.id, *columns)
        .join_from(STORE.table, page_views.page_views, STORE.covers_event())
        .where(chosen)
        .order_by(page_views.page_views.c.at, page_views.page_views.c.id)
    )
    paths: dict[int, list[PageView]] = defaultdict(list)
    for session, *fields in connection.execute(query):
        paths[session].append(PageView(**dict(zip(PageView.__struct_fields__, fields, strict=True))))
    return [ReadingPath(path[0].at, path[-1].at, path[0].consented, tuple(path)) for path in paths.values()]


def of_visitor(connection: Connection, visitor: int) -> list[ReadingPath]:
    """Oldest first."""
    return _paths(connection, _c.visitor == visitor)


def recent(connection: Connection, limit: int) -> list[ReadingPath]:
    """The sessions that ended last, oldest first."""
    return _paths(connection, _c.id.in_(select(_c.id).order_by(_c.ended.desc(), _c.id).limit(limit)))


def starts(connection: Connection, who: Collection[int]) -> dict[int, tuple[float, float]]:
    """When each visitor's oldest and newest consented sessions began."""
    return {visitor: (oldest, newest) for visitor, oldest, newest in _STARTS.among(connection, who)}
