"""The only link between a person and their events: a keyed hash, mapped to a random surrogate."""

import secrets
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import BigInteger, Column, Connection, Double, ForeignKey, Table, select

from storage.schema import Id, chunked, metadata, upsert

visitors = Table(
    "visitors",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("key", BigInteger, nullable=False, unique=True),
    Column("created_at", Double, nullable=False),
    Column("stored_at", Double, nullable=False),  # when an event of theirs was last stored
)

tombstones = Table(
    "tombstones",
    metadata,
    Column("key", Id, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
)


def owner_column(*, primary_key: bool = False) -> Column[Any]:
    """The `visitor` of a row that is derived from one person, and so is deleted with them. Index it."""
    owner = ForeignKey(visitors.c.id, ondelete="CASCADE")
    return Column("visitor", Id, owner, nullable=False, primary_key=primary_key, autoincrement=False)


def actor_column() -> Column[Any]:
    """The `visitor` of an event, which stays in the totals without them. Index it."""
    return Column("visitor", BigInteger, ForeignKey(visitors.c.id, ondelete="SET NULL"))


def new_surrogate() -> int:
    return secrets.randbits(63) or 1


def find(connection: Connection, key: int) -> int | None:
    surrogate: int | None = connection.scalar(select(visitors.c.id).where(visitors.c.key == key))
    return surrogate


def enrol(connection: Connection, proposed: Mapping[int, int], now: float) -> dict[int, int]:
    """The surrogate of each key. A key that has none yet gets the proposed one."""
    if not proposed:
        return {}
    rows = [{"id": id, "key": key, "created_at": now, "stored_at": now} for key, id in proposed.items()]
    connection.execute(upsert(visitors).on_conflict_do_update(["key"], set_={"stored_at": now}), rows)
    query = select(visitors.c.key, visitors.c.id)
    return {
        key: id
        for keys in chunked(proposed)
        for key, id in connection.execute(query.where(visitors.c.key.in_(keys)))
    }


def existing(connection: Connection, surrogates: Iterable[int]) -> set[int]:
    query = select(visitors.c.id)
    return {
        id for ids in chunked(surrogates) for id in connection.scalars(query.where(visitors.c.id.in_(ids)))
    }


def forgotten(connection: Connection, keys: Collection[int]) -> set[int]:
    """Those of the keys whose owners asked to be forgotten."""
    query = select(tombstones.c.key)
    return {
        key for some in chunked(keys) for key in connection.scalars(query.where(tombstones.c.key.in_(some)))
    }
