"""The only link between a person and their events: a keyed hash, mapped to a random surrogate."""

import secrets
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import BigInteger, Column, Connection, Double, ForeignKey, Table, select

from storage.db.prepared import Prepared, inserting, is_among
from storage.db.schema import Id, metadata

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
    Column("at", Double, nullable=False, index=True),  # never below an earlier one, whatever the clock does
)


_c = visitors.c
_insert = inserting(visitors)
_ENROL = Prepared(
    _insert.on_conflict_do_update(index_elements=["key"], set_={"stored_at": _insert.excluded.stored_at})
)
_BY_KEY = Prepared(select(_c.key, _c.id).where(is_among(_c.key)))
_EXISTING = Prepared(select(_c.id).where(is_among(_c.id)))
_FORGOTTEN = Prepared(select(tombstones.c.key).where(is_among(tombstones.c.key)))


def owner_column(*, primary_key: bool = False) -> Column[Any]:
    """The `visitor` of a row that is derived from one person, and so is deleted with them. Index it."""
    owner = ForeignKey(visitors.c.id, ondelete="CASCADE")
    return Column("visitor", Id, owner, nullable=False, primary_key=primary_key, autoincrement=False)


def actor_column() -> Column[Any]:
    """The `visitor` of an event, which stays in the totals without them. Index it."""
    return Column("visitor", BigInteger, ForeignKey(visitors.c.id, ondelete="SET NULL"))


def new_surrogate() -> int:
    return secrets.randbits(63) or 1


def new_surrogates(count: int) -> list[int]:
    """Neighbours in every index, and in order. Their low half is still random, as estimates of reach need."""
    lows = memoryview(secrets.token_bytes(4 * count)).cast("I")
    return [high << 32 | low for high, low in enumerate(lows, secrets.randbits(30) + 1)]


def find(connection: Connection, key: int) -> int | None:
    return surrogates(connection, [key]).get(key)


def surrogates(connection: Connection, keys: Iterable[int]) -> dict[int, int]:
    """Of the keys that have one."""
    return {row[0]: row[1] for row in _BY_KEY.among(connection, keys)}


def enrol(connection: Connection, proposed: Mapping[int, int], now: float) -> dict[int, int]:
    """The surrogate of each key. A key that has none yet gets the proposed one."""
    _ENROL.many(connection, [(id, key, now, now) for key, id in proposed.items()])
    return surrogates(connection, proposed)


def existing(connection: Connection, surrogates: Iterable[int]) -> set[int]:
    return {row[0] for row in _EXISTING.among(connection, surrogates)}


def forgotten(connection: Connection, keys: Collection[int]) -> set[int]:
    """Those of the keys whose owners asked to be forgotten."""
    return {row[0] for row in _FORGOTTEN.among(connection, keys)}
