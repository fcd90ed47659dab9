"""Deleting what has been kept long enough. Totals stay, in the roll-ups."""

import math
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from sqlalchemy import Connection, exists, select

from storage.db.database import Database
from storage.db.work_queue import Log, cursors
from storage.events import mailed_ads
from storage.events.ad_events import ad_events
from storage.events.page_views import page_views
from storage.visitors import ad_sessions, sessions, stale
from storage.visitors.panel import members
from storage.visitors.session_store import SessionStore
from storage.visitors.visitors import visitors

BATCH = 500  # rows in one transaction

# Named, because an agent that has yet to read a log has no cursor in it.
_READERS: Sequence[tuple[SessionStore[Any, Any], Sequence[str]]] = (
    (sessions.STORE, ["P2"]),
    (ad_sessions.STORE, ["P1", "P2", "D1"]),
)


def expire(database: Database, stored_before: float, stored_by: float = math.inf) -> bool:
    """Delete one batch, and say whether there was any. Age counts from storing, so old logs are mined too.

    A time after `stored_by` was read off a clock that was wrong.
    """
    if mailed_ads.expire(database, stored_before, stored_by, BATCH):  # first: their events tell of repeats
        return True
    return any(
        _expire_events(database, store, readers, stored_before, stored_by) for store, readers in _READERS
    ) or _expire_visitors(database, stored_before, stored_by)


def _passed_by_all(connection: Connection, log: Log[Any], readers: Sequence[str]) -> int:
    others = connection.scalars(select(cursors.c.consumer).where(cursors.c.log == log.table.name))
    return min(log.position(connection, consumer) for consumer in {*readers, *others})


def _expire_events(
    database: Database,
    store: SessionStore[Any, Any],
    readers: Sequence[str],
    stored_before: float,
    stored_by: float,
) -> bool:
    """A session goes with its last event, and a profile is made again from the events that remain.

    Events go in the order of their log, so one that a wrong clock has dated goes with its neighbours.
    """
    table = store.events.table
    c = table.c
    with database.read() as connection:
        read = c.id <= _passed_by_all(connection, store.events, readers)
        dated = select(c.id, c.stored_at).where(read, c.stored_at <= stored_by).order_by(c.id).limit(BATCH)
        # Asking the database for the old ones would have it walk the whole log when there are none.
        old = list(takewhile(lambda row: row.stored_at < stored_before, connection.execute(dated).all()))
        due = select(c.id, c.at, c.visitor, c.consented).where(c.id <= (old[-1].id if old else 0))
        rows = connection.execute(due.order_by(c.id).limit(BATCH)).all()
    if rows:
        known = [row for row in rows if row.visitor is not None]
        times = [row.at for row in rows]
        with database.write() as connection:
            connection.execute(table.delete().where(c.id.in_([row.id for row in rows])))
            store.delete_emptied(connection, {row.visitor for row in known}, min(times), max(times))
            stale.PROFILES.mark(connection, {row.visitor for row in known if row.consented})
    return bool(rows)


def _expire_visitors(database: Database, stored_before: float, stored_by: float) -> bool:
    """All else that was derived from them goes too. They leave no tombstone, and may come back."""
    idle = (
        (visitors.c.stored_at < stored_before) | (visitors.c.stored_at > stored_by),
        *(~exists().where(table.c.visitor == visitors.c.id) for table in (page_views, ad_events, members)),
    )
    with database.read() as connection:
        ids = connection.scalars(select(visitors.c.id).where(*idle).limit(BATCH)).all()
    if ids:
        with database.write() as connection:
            connection.execute(visitors.delete().where(visitors.c.id.in_(ids), *idle))
    return bool(ids)
