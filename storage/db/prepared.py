"""Statements for the hot paths. They are compiled once and take plain tuples: building a Core statement and
binding its parameters costs several times what the database takes to run it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Boolean, ClauseElement, ColumnElement, Connection, LargeBinary, Table, bindparam
from sqlalchemy.dialects.postgresql import Insert
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from storage.db.schema import upsert

_ROWS_AT_ONCE, _ROUND_ROWS = 192, 32
_NAMED = re.compile(r"%\((\w+)\)s")
_VALUES = re.compile(r"VALUES \(.*?\)")


def storable(text: str) -> str:
    """PostgreSQL's text can't hold NUL."""
    return text.replace("\0", "\ufffd")


class _Compiled(NamedTuple):
    sql: str
    names: list[str]  # of its parameters, in order


class Prepared:
    """Values go in the order of their places in the SQL, and neither they nor the results are converted."""

    def __init__(self, clause: ClauseElement) -> None:
        self._clause = clause
        self._is_query = bool(getattr(clause, "is_select", False))
        self._by_dialect: dict[str, _Compiled] = {}
        self._from_json = ""

    def _compiled(self, connection: Connection) -> _Compiled:
        dialect = connection.dialect
        if dialect.name not in self._by_dialect:
            compiled = self._clause.compile(dialect=dialect)
            assert isinstance(compiled, SQLCompiler)
            names = compiled.positiontup or _NAMED.findall(str(compiled))
            self._by_dialect[dialect.name] = _Compiled(_NAMED.sub("%s", str(compiled)), names)
        return self._by_dialect[dialect.name]

    def run(self, connection: Connection, *values: object) -> Sequence[Sequence[Any]]:
        cursor = connection.connection.cursor()
        cursor.execute(self._compiled(connection).sql, values)
        return cursor.fetchall() if self._is_query else ()

    def named(self, connection: Connection, **values: object) -> Sequence[Sequence[Any]]:
        """For one that takes a value in several places."""
        return self.run(connection, *map(values.__getitem__, self._compiled(connection).names))

    def among(
        self, connection: Connection, values: Iterable[object], *rest: object
    ) -> Sequence[Sequence[Any]]:
        """For a query whose first parameter is `is_among`."""
        listed = list(values)
        return self.run(connection, as_parameter(listed), *rest) if listed else ()

    def many(self, connection: Connection, rows: Sequence[tuple[Any, ...]]) -> None:
        """For an insert, in which no two rows have the same key."""
        if not rows:
            return
        if connection.dialect.name == "postgresql":
            insert_together(connection, (self, rows))
            return
        cursor, sql = connection.connection.cursor(), self._compiled(connection).sql
        one = f"({', '.join('?' * len(rows[0]))})"
        for some in _in_few_lengths(rows):  # each step of SQLite's gives up Python's lock
            cursor.execute(sql.replace(one, ",".join([one] * len(some)), 1), [*chain(*some)])

    def reading_json(self, connection: Connection) -> str:
        """On PostgreSQL the rows go as one JSON value, which costs Python next to nothing."""
        self._from_json = self._from_json or self._compile_for_json(connection)
        return self._from_json

    def _compile_for_json(self, connection: Connection) -> str:
        assert isinstance(self._clause, Insert)
        sql, names = self._compiled(connection)
        kinds = [self._clause.table.c[name].type for name in names]
        fields = (
            f"decode(r ->> {place}, 'base64')"
            if isinstance(kind, LargeBinary)
            else f"(r ->> {place})::{kind.compile(connection.dialect)}"
            for place, kind in enumerate(kinds)
        )
        return _VALUES.sub(f"SELECT {', '.join(fields)} FROM jsonb_array_elements(%s::jsonb) r", sql, 1)


def _in_few_lengths(rows: Sequence[tuple[Any, ...]]) -> Iterator[Sequence[tuple[Any, ...]]]:
    """SQLite keeps a program for each length of insert. All lengths would take tens of megabytes a table."""
    end = len(rows) - len(rows) % _ROUND_ROWS
    for start in range(0, end, _ROWS_AT_ONCE):
        yield rows[start : min(start + _ROWS_AT_ONCE, end)]
    if end < len(rows):
        yield rows[end:]


Insertion = tuple[Prepared, Sequence[tuple[Any, ...]]]


def insert_together(connection: Connection, *insertions: Insertion) -> None:
    """Into different tables, none of which refers to another. Across a network, it is one statement."""
    if connection.dialect.name != "postgresql":
        for insert, rows in insertions:
            insert.many(connection, rows)
        return
    *others, last = (insert.reading_json(connection) for insert, _ in insertions)
    named = ", ".join(f"insert{place} AS ({sql})" for place, sql in enumerate(others))
    values = [_json_rows(rows) for _, rows in insertions]
    connection.connection.cursor().execute(f"WITH {named} {last}" if others else last, values)


def as_parameter(values: Sequence[object]) -> str:
    """The parameter for `is_among`."""
    return msgspec.json.encode(values).decode()


def _json_rows(rows: Sequence[tuple[Any, ...]]) -> str:
    text = as_parameter(rows)
    if "\\u0000" in text:
        return as_parameter(
            [[storable(each) if isinstance(each, str) else each for each in row] for row in rows]
        )
    return text


class _Among(FunctionElement[bool]):
    type = Boolean()
    inherit_cache = True
    _is_implicitly_boolean = True  # or SQLite would get `... = 1`, and use no index


@compiles(_Among)
def _compile_among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({values}))"
    kind = element.clauses.clauses[0].type.compile(compiler.dialect)
    return f"{column} = ANY (ARRAY (SELECT jsonb_array_elements_text({values}::jsonb)::{kind}))"


def is_among(column: ColumnElement[Any]) -> ColumnElement[bool]:
    """`IN` with one parameter for any number of values."""
    return _Among(column, bindparam("values"))


def inserting(table: Table, *, skip: int = 0) -> Insert:
    """An insert of all columns after the first `skip`, in their order."""
    return upsert(table).inline().values({name: bindparam(name) for name in table.columns.keys()[skip:]})


def replacing(table: Table, *names: str) -> Prepared:
    """Insert whole rows. Of one that is there already, only the named columns change."""
    insert = inserting(table)
    changed = {name: insert.excluded[name] for name in names}
    return Prepared(insert.on_conflict_do_update(index_elements=table.primary_key, set_=changed))
