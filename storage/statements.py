"""Statements for the hot paths. They are compiled once and take plain tuples: building a Core statement and
binding its parameters costs several times what SQLite takes to run it."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import msgspec
from sqlalchemy import ClauseElement, ColumnElement, Connection, Table, bindparam, func, select
from sqlalchemy.dialects import sqlite

from storage.schema import upsert

_ROWS_AT_ONCE = 50


class Statement:
    """Values go in the order of their places in the SQL, and neither they nor the results are converted."""

    def __init__(self, clause: ClauseElement) -> None:
        self._sql = str(clause.compile(dialect=sqlite.dialect()))

    def run(self, connection: Connection, *values: object) -> Sequence[Sequence[Any]]:
        cursor = connection.connection.cursor()
        cursor.execute(self._sql, values)
        return cursor.fetchall()

    def among(
        self, connection: Connection, values: Iterable[object], *rest: object
    ) -> Sequence[Sequence[Any]]:
        """For a query whose first parameter is `is_among`."""
        listed = list(values)
        return self.run(connection, msgspec.json.encode(listed).decode(), *rest) if listed else ()

    def many(self, connection: Connection, rows: Sequence[tuple[Any, ...]]) -> None:
        """For an insert. Rows go in together, since each step of SQLite's gives up the interpreter's lock."""
        cursor = connection.connection.cursor()
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            one = f"({', '.join('?' * len(some[0]))})"
            cursor.execute(self._sql.replace(one, ",".join([one] * len(some)), 1), [*chain(*some)])


def is_among(column: ColumnElement[Any]) -> ColumnElement[bool]:
    """`IN` with one parameter for any number of values."""
    return column.in_(select(func.json_each(bindparam("values")).table_valued("value")))


def inserting(table: Table, *, skip: int = 0) -> sqlite.Insert:
    """An insert of all columns after the first `skip`, in their order."""
    return upsert(table).inline().values({name: bindparam(name) for name in table.columns.keys()[skip:]})


def replacing(table: Table, *names: str) -> Statement:
    """Insert whole rows. Of one that is there already, only the named columns change."""
    insert = inserting(table)
    return Statement(
        insert.on_conflict_do_update(table.primary_key, set_={n: insert.excluded[n] for n in names})
    )
