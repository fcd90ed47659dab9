"""Erasing a person."""

from sqlalchemy import Connection, select

from storage import ad_events, page_views
from storage.schema import upsert
from storage.visitors import tombstones, visitors


def forget(connection: Connection, key: int, at: float) -> bool:
    """Erase the person as they were known at `at`, and say whether there was one."""
    connection.execute(
        upsert(tombstones)
        .values(key=key, at=at)
        .on_conflict_do_update(index_elements=["key"], set_={"at": at})
    )
    visitor = connection.scalar(
        select(visitors.c.id).where(visitors.c.key == key, visitors.c.created_at <= at)
    )
    if visitor is not None:
        _erase(connection, visitor)
    return visitor is not None


def forget_everyone(connection: Connection) -> None:
    for visitor in connection.scalars(select(visitors.c.id)).all():
        _erase(connection, visitor)


def _erase(connection: Connection, visitor: int) -> None:
    page_views.anonymise(connection, visitor)
    ad_events.anonymise(connection, visitor)
    connection.execute(visitors.delete().where(visitors.c.id == visitor))  # and all rows that they own


def requests(connection: Connection) -> dict[int, float]:
    """When each key was forgotten."""
    return {row.key: row.at for row in connection.execute(select(tombstones))}
