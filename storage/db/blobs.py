"""Models and images. Each is stored whole behind a pointer row, so that publishing one is a short turn."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from sqlalchemy import BigInteger, Column, Connection, Double, LargeBinary, Table, Text, select

from storage.db.codec import pack_file, unpack_file
from storage.db.database import Database, Unavailable
from storage.db.schema import metadata, upsert

T = TypeVar("T")

blobs = Table(
    "blobs",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("file", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("stored_at", Double, nullable=False),
)

# Only PostgreSQL keeps the files here.
blob_parts = Table(
    "blob_parts",
    metadata,
    Column("file", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("name", Text, nullable=False),
    Column("data", LargeBinary, nullable=False),
)


@dataclass(frozen=True)
class Published(Generic[T]):
    version: int
    value: T


@dataclass(frozen=True)
class Blob(Generic[T]):
    """A named value that one agent publishes and others load. Versions count from 1; 0 means none yet."""

    name: str
    kind: type[T]

    def version(self, connection: Connection) -> int:
        return connection.scalar(select(blobs.c.version).where(blobs.c.name == self.name)) or 0

    def stored_at(self, connection: Connection) -> float | None:
        at: float | None = connection.scalar(select(blobs.c.stored_at).where(blobs.c.name == self.name))
        return at

    def publish(self, database: Database, value: T, also: Callable[[Connection], None] | None = None) -> int:
        """Replace the value, and return its version. `also` runs in the same transaction."""
        file, data = f"{self.name}.{secrets.token_hex(8)}", pack_file(value)
        with database.storing(self.name, file, data) as connection:
            version = self.version(connection) + 1
            row = {"version": version, "file": file, "size": len(data), "stored_at": time.time()}
            pointer = upsert(blobs).values(name=self.name, **row)
            connection.execute(pointer.on_conflict_do_update(index_elements=["name"], set_=row))
            if also:
                also(connection)
        return version

    def load(self, database: Database) -> Published[T] | None:
        missing = None
        while True:
            with database.read() as connection:
                row = connection.execute(select(blobs).where(blobs.c.name == self.name)).first()
                if row is None:
                    return None
                data = database.mapped(connection, row.file)
            if data is not None:
                return Published(row.version, unpack_file(data, self.kind))
            if row.file == missing:
                raise Unavailable(f"The file {missing} of {database.name} is missing. Restore a backup.")
            missing = row.file  # it was replaced while we looked

    def refresh(self, database: Database, held: Published[T] | None) -> Published[T] | None:
        """`held` itself while it is the latest version, and otherwise the latest."""
        with database.read() as connection:
            current = self.version(connection) == (held.version if held else 0)
        return held if current else self.load(database)
