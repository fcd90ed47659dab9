"""Logs of work, and each consumer's place in them."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import GenericAlias
from typing import Any, Generic, TypeVar, cast

import msgspec
from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Double,
    Row,
    Select,
    Table,
    Text,
    bindparam,
    func,
    select,
    text,
)

from storage.db.prepared import Prepared, replacing
from storage.db.schema import log_table, metadata

T = TypeVar("T")
R = TypeVar("R", bound=msgspec.Struct)

cursors = Table(
    "cursors",
    metadata,
    Column("consumer", Text, primary_key=True),
    Column("log", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
)

set_aside = log_table(
    "set_aside",
    Column("consumer", Text, nullable=False),
    Column("log", Text, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("error", Text, nullable=False),
    Column("at", Double, nullable=False),
)

_IS_CURSOR = (cursors.c.consumer == bindparam("consumer")) & (cursors.c.log == bindparam("log"))
_POSITION = Prepared(select(cursors.c.position).where(_IS_CURSOR))
_ADVANCE = replacing(cursors, "position")


@dataclass(frozen=True)
class Log(Generic[T]):
    """A `log_table`, read in order. A position means nothing outside this class; 0 is the start."""

    table: Table
    decode: Callable[[Row[Any]], T]

    @cached_property
    def _query(self) -> Select[Any]:
        key = self.table.c.id
        return select(self.table).where(key > bindparam("after")).order_by(key).limit(bindparam("limit"))

    def rows(self, connection: Connection, after: int, limit: int) -> list[Row[Any]]:
        return list(connection.execute(self._query, {"after": after, "limit": limit}).all())

    def records(self, rows: list[Any]) -> list[T]:
        return [self.decode(row) for row in rows]

    def read(self, connection: Connection, after: int, limit: int) -> tuple[list[T], int]:
        """The next records, and the position after them."""
        rows = self.rows(connection, after, limit)
        return self.records(rows), rows[-1].id if rows else after

    def end(self, connection: Connection) -> int:
        return connection.scalar(select(func.max(self.table.c.id))) or 0

    def count_after(self, connection: Connection, position: int) -> int:
        query = select(func.count()).select_from(self.table).where(self.table.c.id > position)
        return connection.scalar(query) or 0

    def position(self, connection: Connection, consumer: str) -> int:
        return next((row[0] for row in _POSITION.run(connection, consumer, self.table.name)), 0)

    def backlog(self, connection: Connection, consumer: str) -> int:
        return self.count_after(connection, self.position(connection, consumer))

    def advance(self, connection: Connection, consumer: str, position: int) -> None:
        """Call this in the transaction that stores the records' effect."""
        _ADVANCE.run(connection, consumer, self.table.name, position)

    def skip(self, connection: Connection, consumer: str, position: int, error: str) -> None:
        """Set a record aside, so that it doesn't block the rest."""
        row = {"consumer": consumer, "log": self.table.name, "position": position, "error": error}
        connection.execute(set_aside.insert().values(**row, at=time.time()))
        self.advance(connection, consumer, position)


class Excerpt(Log[R]):
    """A busy log, for a consumer that needs few of its columns. It shares the whole log's positions.

    `record` is an array-like struct with an `id`. Each row is read straight into one.
    """

    def __init__(self, table: Table, record: type[R]) -> None:
        super().__init__(table, lambda row: cast(R, row))
        query = select(*(table.c[name] for name in record.__struct_encode_fields__))
        query = query.where(table.c.id > bindparam("after")).order_by(table.c.id)
        self._next = Prepared(query.suffix_with(text("LIMIT :limit")))
        self._records: Any = GenericAlias(list, record)

    def rows(self, connection: Connection, after: int, limit: int) -> list[Any]:
        records: list[R] = msgspec.convert(
            self._next.run(connection, after, limit), self._records, strict=False
        )
        return records

    def records(self, rows: list[Any]) -> list[R]:
        return rows


def skipped(connection: Connection, consumer: str, limit: int = 20) -> list[dict[str, Any]]:
    """The records that a consumer set aside, newest first."""
    c = set_aside.c
    query = select(c.log, c.position, c.error, c.at).where(c.consumer == consumer)
    return [dict(row) for row in connection.execute(query.order_by(c.id.desc()).limit(limit)).mappings()]
