"""Copying a whole installation from one kind of database to the other."""

from collections.abc import Iterator

from sqlalchemy import JSON, Connection, Date, Table, select

from storage.admin.calls import calls
from storage.admin.nodes import nodes
from storage.db.blobs import blob_parts, blobs
from storage.db.database import Database
from storage.db.prepared import Prepared, inserting
from storage.db.schema import whole_schema

_ROWS_AT_ONCE = 2000


def _copy_table(table: Table, source: Connection, target: Connection) -> None:
    converted = any(isinstance(column.type, JSON | Date) for column in table.columns)
    plainly = Prepared(inserting(table))
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
    for rows in source.execute(query).partitions():
        if converted:
            target.execute(table.insert(), [row._asdict() for row in rows])
        else:
            plainly.many(target, list(map(tuple, rows)))


def _files(database: Database, connection: Connection) -> Iterator[tuple[str, str, bytes]]:
    for name, file in connection.execute(select(blobs.c.name, blobs.c.file)).all():
        if data := database.stored(connection, file):
            yield name, file, data


def copy(source: Database, target: Database) -> None:
    """Replace all that the target holds with one moment of the source, in one transaction."""
    tables = whole_schema().sorted_tables
    with source.read() as reading, target.overhaul() as writing:
        if writing.dialect.name == "postgresql":
            writing.exec_driver_sql(f"TRUNCATE {', '.join(table.name for table in tables)}")
        else:
            for table in reversed(tables):
                writing.execute(table.delete())
        for table in tables:
            if table not in (blob_parts, calls, nodes):
                _copy_table(table, reading, writing)
        for name, file, data in _files(source, reading):
            target.put(writing, name, file, data)
        target.set_last_ids(writing, source.last_ids(reading))
