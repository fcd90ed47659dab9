"""Erasing a person."""

from collections.abc import Mapping

from sqlalchemy import Connection, func, select

from storage.db.schema import upsert
from storage.events import ad_events, page_views
from storage.visitors.visitors import find, tombstones, visitors

_TICK_S = 0.001


def forget(connection: Connection, key: int, now: float) -> bool:
    """Erase the person, and say whether there was one."""
    return _bury(connection, key, max(now, latest(connection) + _TICK_S))


def repeat(connection: Connection, erasures: Mapping[int, float]) -> None:
    """In a backup. Whoever is there beside their latest tombstone has come back since, and stays."""
    known = requests(connection)
    for key, at in erasures.items():
        if known.get(key) != at:
            _bury(connection, key, max(at, known.get(key, at)))


def _bury(connection: Connection, key: int, at: float) -> bool:
    connection.execute(
        upsert(tombstones)
        .values(key=key, at=at)
        .on_conflict_do_update(index_elements=["key"], set_={"at": at})
    )
    if (visitor := find(connection, key)) is not None:
        _erase(connection, visitor)
    return visitor is not None


def forget_everyone(connection: Connection) -> None:
    for visitor in connection.scalars(select(visitors.c.id)).all():
        _erase(connection, visitor)


def _erase(connection: Connection, visitor: int) -> None:
    page_views.anonymise(connection, visitor)
    ad_events.anonymise(connection, visitor)
    connection.execute(visitors.delete().where(visitors.c.id == visitor))  # and all rows that they own


def latest(connection: Connection) -> float:
    return connection.scalar(select(func.max(tombstones.c.at))) or 0.0


def requests(connection: Connection, after: float = -1.0) -> dict[int, float]:
    """When each key was last forgotten."""
    return {row.key: row.at for row in connection.execute(select(tombstones).where(tombstones.c.at > after))}
