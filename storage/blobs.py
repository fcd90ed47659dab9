"""Models and images: whole files, each behind a pointer row, so that publishing one is a small commit."""

import os
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from sqlalchemy import BigInteger, Column, Connection, Double, Table, Text, select

from storage.codec import pack, unpack
from storage.database import Database, Unavailable
from storage.schema import metadata, upsert

T = TypeVar("T")

FOLDER = "blobs"

blobs = Table(
    "blobs",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("file", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("stored_at", Double, nullable=False),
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
        path = database.folder / FOLDER / f"{self.name}.{secrets.token_hex(8)}"
        try:
            _write_durably(path, pack(value))
        except OSError as error:
            path.unlink(missing_ok=True)
            raise Unavailable(f"{path.parent} can't be written: {error.strerror}") from error
        with database.write() as connection:
            version = self.version(connection) + 1
            row = {
                "version": version,
                "file": path.name,
                "size": path.stat().st_size,
                "stored_at": time.time(),
            }
            pointer = upsert(blobs).values(name=self.name, **row)
            connection.execute(pointer.on_conflict_do_update(["name"], set_=row))
            if also:
                also(connection)
        for other in path.parent.glob(f"{self.name}.*"):  # the last version, and what a crash left
            if other != path:
                other.unlink(missing_ok=True)
        return version

    def load(self, database: Database) -> Published[T] | None:
        missing = None
        while True:
            with database.read() as connection:
                row = connection.execute(select(blobs).where(blobs.c.name == self.name)).first()
            if row is None:
                return None
            path = database.folder / FOLDER / row.file
            try:
                return Published(row.version, unpack(path.read_bytes(), self.kind))
            except FileNotFoundError:
                if path == missing:
                    raise Unavailable(f"{path} is missing. Restore a backup.") from None
                missing = path  # it was replaced while we looked

    def refresh(self, database: Database, held: Published[T] | None) -> Published[T] | None:
        """`held` itself while it is the latest version, and otherwise the latest."""
        with database.read() as connection:
            current = self.version(connection) == (held.version if held else 0)
        return held if current else self.load(database)


def _write_durably(path: Path, data: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
