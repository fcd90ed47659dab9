"""What all tables share. Each table stands in the module that queries it."""

import importlib
import pkgutil
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import BigInteger, Column, Index, Integer, MetaData, Table, text
from sqlalchemy.dialects.postgresql import insert as upsert  # SQLite's compiler takes its clauses too
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.schema import CreateColumn, SchemaItem
from sqlalchemy.sql.compiler import DDLCompiler

import storage

__all__ = ["Id", "chunked", "log_table", "metadata", "partial_index", "upsert", "whole_schema"]

T = TypeVar("T")

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
    }
)

# 64 bits everywhere. SQLite keys a table directly only by a column spelled INTEGER.
Id = BigInteger().with_variant(Integer, "sqlite")


@compiles(CreateColumn, "postgresql")
def _in_byte_order(element: CreateColumn, compiler: DDLCompiler, **options: Any) -> str:
    """Text sorts as it does in SQLite, whatever the server's locale."""
    definition: str = compiler.visit_create_column(element, **options)  # type: ignore[no-untyped-call]
    return definition.replace(" TEXT", ' TEXT COLLATE "C"')


def partial_index(*columns: str, where: str) -> Index:
    return Index(None, *columns, sqlite_where=text(where), postgresql_where=text(where))


def log_table(name: str, *items: SchemaItem) -> Table:
    """A table whose ids only grow, even after deletions, so that a cursor can follow it."""
    key: Column[Any] = Column("id", Id, primary_key=True)
    return Table(name, metadata, key, *items, sqlite_autoincrement=True)


def chunked(values: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    """Split values for `IN (...)`, which takes a limited number."""
    iterator = iter(values)
    while chunk := list(islice(iterator, size)):
        yield chunk


def whole_schema() -> MetaData:
    for module in pkgutil.walk_packages(storage.__path__, "storage."):
        if not module.name.startswith(("storage.migrations", "storage.db.engines")):  # they have no tables
            importlib.import_module(module.name)
    return metadata
