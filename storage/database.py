"""Transactions on the SQLite file that all processes share."""

import fcntl
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, create_engine
from sqlalchemy.exc import DatabaseError
from sqlalchemy.pool import QueuePool

from core.errors import Refusal

__all__ = ["FILE", "Connection", "Database", "Unavailable"]

FILE = "central.db"

_PRAGMAS = (
    "synchronous=FULL",
    "foreign_keys=ON",
    "secure_delete=ON",  # a forgotten visitor must not linger in free pages
    "wal_autocheckpoint=4000",  # pages. The busiest are then copied once for many commits
    "journal_size_limit=67108864",
)


class Unavailable(Refusal):
    """The database can't be used just now, as on a full disk. The work is not at fault: try it again."""


class Database:
    """One per process. Any thread may use it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / FILE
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
            if type(cause) not in (
                sqlite3.OperationalError,
                sqlite3.DatabaseError,
            ):  # the statement is at fault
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

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent view, which neither waits for writers nor holds them up."""
        with self._connection(self._readers, "BEGIN") as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends. Keep it short: M's counting waits for it."""
        with self._write_lock(), self._connection(self._writer, "BEGIN IMMEDIATE") as connection:
            yield connection

    def use_write_ahead_log(self) -> None:
        with self._write_lock(), self._connection(self._writer, "PRAGMA journal_mode=WAL"):
            pass

    def purge_journal(self) -> bool:
        """Drop the old page images in the write-ahead log. False if a reader still needs them."""
        with self._write_lock(), self._connection(self._writer, "PRAGMA busy_timeout=100") as connection:
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            finally:
                connection.exec_driver_sql("PRAGMA busy_timeout=30000")

    def seconds_locked(self) -> float:
        """How long this process has been holding the write lock."""
        since = self._locked_at
        return 0.0 if since is None else time.monotonic() - since

    def close(self) -> None:
        with self._write_lock():  # the last connection to close checkpoints
            self._readers.dispose()
            self._writer.dispose()
        self._lock_file.close()
