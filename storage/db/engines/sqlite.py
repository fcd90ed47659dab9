"""One machine: a SQLite file that all processes share, with the blobs as files beside it."""

import fcntl
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, create_engine
from sqlalchemy.exc import DatabaseError
from sqlalchemy.pool import QueuePool

from storage.db import blob_files
from storage.db.codec import Contents
from storage.db.database import Database, Unavailable

FILE, BLOBS = "central.db", "blobs"

_PRAGMAS = (
    "synchronous=FULL",
    "foreign_keys=ON",
    "secure_delete=ON",  # a forgotten visitor must not linger in free pages
    "wal_autocheckpoint=4000",  # pages. The busiest are then copied once for many commits
    "journal_size_limit=67108864",
)
_OUTAGES = sqlite3.OperationalError, sqlite3.DatabaseError  # their subclasses blame the statement


class Sqlite(Database):
    is_shared = False

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / FILE
        self.name = str(self.path)
        self._readers = self._engine()
        # An insert of many rows has its own journal, which would be a file. A reader's sort may need one.
        self._writer = self._engine("temp_store=MEMORY")
        self._thread_lock = threading.Lock()
        self._lock_file = (folder / "write.lock").open("a")
        self._locked_at: float | None = None

    def _engine(self, *pragmas: str) -> Engine:
        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(
                self.path, timeout=30, isolation_level=None, check_same_thread=False, cached_statements=512
            )
            for pragma in (*_PRAGMAS, *pragmas):
                connection.execute(f"PRAGMA {pragma}")
            return connection

        return create_engine(
            "sqlite://", creator=connect, poolclass=QueuePool, max_overflow=-1, hide_parameters=True
        )

    @contextmanager
    def _connection(self, engine: Engine, first_statement: str) -> Iterator[Connection]:
        try:
            with engine.begin() as connection:
                connection.connection.cursor().execute(first_statement)
                yield connection
        except (DatabaseError, sqlite3.DatabaseError) as error:
            cause = getattr(error, "orig", error)
            if type(cause) not in _OUTAGES:
                raise
            raise Unavailable(f"The database in {self.folder} can't be used: {cause}") from error

    @contextmanager
    def _write_lock(self) -> Iterator[None]:
        # SQLite's own lock lets a busy miner starve M, and before 3.51.3 it can lose a commit that
        # overlaps another connection's checkpoint. Checkpoints happen in commits, so under this lock.
        with self._thread_lock:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX)
            self._locked_at = time.monotonic()
            try:
                yield
            finally:
                self._locked_at = None
                fcntl.flock(self._lock_file, fcntl.LOCK_UN)

    def read(self) -> AbstractContextManager[Connection]:
        return self._connection(self._readers, "BEGIN")

    def glance(self) -> AbstractContextManager[Connection]:
        return self._connection(self._readers, "")

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._write_lock(), self._connection(self._writer, "BEGIN IMMEDIATE") as connection:
            yield connection

    def overhaul(self) -> AbstractContextManager[Connection]:
        with self._write_lock(), self._connection(self._writer, "PRAGMA journal_mode=WAL"):
            pass
        return self.write()

    @contextmanager
    def storing(self, name: str, file: str, data: bytes) -> Iterator[Connection]:
        blob_files.write(self.folder / BLOBS / file, data)
        with self.write() as connection:
            yield connection
        blob_files.drop_others(self.folder / BLOBS / file)

    def put(self, connection: Connection, name: str, file: str, data: bytes) -> None:
        blob_files.write(self.folder / BLOBS / file, data)

    def stored(self, connection: Connection, file: str) -> bytes | None:
        try:
            return (self.folder / BLOBS / file).read_bytes()
        except FileNotFoundError:
            return None

    def mapped(self, connection: Connection, file: str) -> Contents | None:
        return blob_files.mapped(self.folder / BLOBS / file)

    def last_ids(self, connection: Connection) -> dict[str, int]:
        return {row.name: row.seq for row in connection.exec_driver_sql("SELECT * FROM sqlite_sequence")}

    def set_last_ids(self, connection: Connection, ids: Mapping[str, int]) -> None:
        connection.exec_driver_sql("DELETE FROM sqlite_sequence")
        for row in ids.items():
            connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", row)

    def purge_journal(self) -> bool:
        """The write-ahead log holds old images of pages, until no reader needs them."""
        with self._write_lock(), self._connection(self._writer, "PRAGMA busy_timeout=100") as connection:
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            finally:
                connection.exec_driver_sql("PRAGMA busy_timeout=30000")

    def seconds_locked(self) -> float:
        since = self._locked_at
        return 0.0 if since is None else time.monotonic() - since

    def close(self) -> None:
        with self._write_lock():  # the last connection to close checkpoints
            self._readers.dispose()
            self._writer.dispose()
        self._lock_file.close()
