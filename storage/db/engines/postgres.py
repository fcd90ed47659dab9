"""Several machines: PostgreSQL, which holds the blobs too.

Advisory locks do the coordinating. One gives turns at counting and one at mining, and any other write takes
both. One for each role names its leader. The nodes' sessions share another, which a restore needs for itself.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from psycopg.adapt import Dumper
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import IntLoader
from sqlalchemy import Connection, Engine, create_engine, select
from sqlalchemy.exc import DBAPIError

from core.common.connection_urls import ESCAPES, without_secrets
from core.common.errors import UserError
from storage.db import blob_files
from storage.db.blobs import blob_parts
from storage.db.codec import Contents, has_arrays
from storage.db.database import Database, Unavailable
from storage.db.prepared import storable

LEAST_VERSION = 14
PING_S = 2
LEADER_SILENT_S = 10  # then the server ends its session, and a standby takes over
WRITER_SILENT_S = 5  # then the server ends its turn

COPIES = "model-copies"

_PART_BYTES = 4_000_000
_LEAST_COPIED_BYTES = 500_000
_DEFAULTS = {
    "application_name": "smarttarget",
    "connect_timeout": 3,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
    "target_session_attrs": "read-write",  # of several hosts, the primary
}
# Every query has its index. A plan that was made while a log was short would otherwise go on scanning it.
_SESSION = """
    SET enable_seqscan = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET jit = off;
    SET client_encoding = 'UTF8';
    SET extra_float_digits = 3;
    SET default_transaction_isolation = 'read committed';
    SET tcp_keepalives_idle = 5;
    SET tcp_keepalives_interval = 2;
    SET tcp_user_timeout = 10000;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
_OVERHAULING = "smarttarget overhaul"
_OUTAGES = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    psycopg.errors.ReadOnlySqlTransaction,  # the primary has been demoted
)

_Session = psycopg.Connection[Any]


class _TextDumper(Dumper):
    def dump(self, text: str) -> bytes:
        return storable(text).encode()


def _lock(name: str) -> str:
    return f"hashtextextended(current_schema() || '{name}', 0)"  # installations may share a database


def _evicting(name: str, silent_s: float) -> str:
    """The server's own timeouts miss a holder that has stopped in the middle of a statement."""
    return f"""
        SELECT pg_stat_clear_snapshot();
        SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = {_lock(name)}
        AND datname = current_database() AND usename = current_user AND application_name <> '{_OVERHAULING}'
        AND wait_event_type = 'Client' AND clock_timestamp() - state_change > interval '{silent_s}s'
    """


def _begin() -> str:
    return f"BEGIN; SET LOCAL idle_in_transaction_session_timeout = '{WRITER_SILENT_S}s'"


COUNTING, MINING = ".write", ".mine"
_BOTH = MINING, COUNTING  # in this order, so that whoever waits for a miner holds up no counting


def _run(connection: Connection, statements: str, locks: Sequence[str]) -> None:
    """Several, and then the wait for a turn, in one round trip.

    A waiter asks anew every second, so that those on a frozen node leave the queue.
    """
    taking = "".join(f"SELECT pg_advisory_xact_lock({_lock(name)});" for name in locks)
    waiting = f"SET LOCAL lock_timeout = '1s'; {taking} SET LOCAL lock_timeout = 0; RELEASE turn"
    if locks:
        statements = f"{statements}; SAVEPOINT turn; {waiting}"
    while True:
        try:
            connection.connection.cursor().execute(statements)
            return
        except psycopg.errors.LockNotAvailable:
            evicting = ";".join(_evicting(name, WRITER_SILENT_S) for name in locks)
            statements = f"ROLLBACK TO turn; {evicting}; {waiting}"


class Postgres(Database):
    is_shared = True

    def __init__(self, url: str, folder: Path | None = None) -> None:
        """Large models are copied into the `folder`, to be mapped from there."""
        self.name, self._folder = without_secrets(url), folder
        try:
            self._parameters: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except psycopg.ProgrammingError:  # its text may quote the password
            raise UserError(
                f"{self.name} has a parameter or an escape that libpq does not know. {ESCAPES}"
            ) from None
        self._readers = self._writers = self._engine(self._connect, pool_size=3, max_overflow=-1)
        self._candidate: _Session | None = None
        self._turn = threading.Lock()
        self._deposed = threading.Event()
        self._is_attached = False
        self._restore_marks: list[Any] | None = None

    def _connect(self) -> _Session:
        session = psycopg.connect(**self._parameters, autocommit=True)
        session.adapters.register_dumper(str, _TextDumper)
        session.adapters.register_loader("numeric", IntLoader)  # only sums of integers are numeric
        session.execute(_SESSION)
        if self._is_attached and (objection := self._enter(session)):
            session.close()
            raise psycopg.OperationalError(objection)
        return session

    def _enter(self, session: _Session) -> str | None:
        """Why the session may not be used."""
        if session.execute(f"SELECT pg_try_advisory_lock_shared({_lock('.nodes')})").fetchone() != (True,):
            return "it is being restored"
        try:
            marks = session.execute("SELECT secret FROM keys WHERE purpose = 'restore'").fetchall()
        except psycopg.errors.UndefinedTable:
            return "it holds no site"
        if self._restore_marks not in (None, marks):
            self._deposed.set()
            return "it has been restored since this process started"
        self._restore_marks = marks
        return None

    def attach(self) -> None:
        self._is_attached = True

    @contextmanager
    def alone(self) -> Iterator[bool]:
        with self._outages(), closing(self._connect()) as session:
            try:  # the sessions of a node that has just stopped take a moment to end
                session.execute(f"SET lock_timeout = '2s'; SELECT pg_advisory_lock({_lock('.nodes')})")
                is_alone = True
            except psycopg.errors.LockNotAvailable:
                is_alone = False
            yield is_alone

    def _engine(self, connect: Callable[[], _Session], **pool: int) -> Engine:
        return create_engine(
            "postgresql+psycopg://", creator=connect, hide_parameters=True, use_native_hstore=False, **pool
        )

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, psycopg.Error) as error:
            cause = getattr(error, "orig", error)
            if not isinstance(cause, _OUTAGES) or isinstance(cause, psycopg.errors.ProgramLimitExceeded):
                raise
            said = str(cause).partition("\n")[0].rpartition("failed: ")[2].strip()
            raise Unavailable(f"The database {self.name} can't be used: {said}") from error

    @contextmanager
    def _transaction(self, engine: Engine, beginning: str, *locks: str) -> Iterator[Connection]:
        with self._outages(), engine.connect() as connection:
            try:
                _run(connection, beginning, locks)
            except _OUTAGES:  # the server may have restarted since the pool's sessions were last used
                connection.invalidate()
                engine.pool.dispose()
                _run(connection, beginning, locks)
            with connection.begin():
                yield connection

    def read(self) -> AbstractContextManager[Connection]:
        return self._transaction(self._readers, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    @contextmanager
    def glance(self) -> Iterator[Connection]:
        with self._outages(), self._readers.connect() as connection:
            try:
                yield connection
            except _OUTAGES:
                connection.invalidate()
                raise

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._turn, self._transaction(self._writers, _begin(), *_BOTH) as connection:
            yield connection

    def counting(self) -> AbstractContextManager[Connection]:
        """It doesn't wait for this process's other writers either, which may be waiting for a miner."""
        return self._transaction(self._writers, _begin(), COUNTING)

    @contextmanager
    def mining(self) -> Iterator[Connection]:
        with self._turn, self._transaction(self._writers, _begin(), MINING) as connection:
            yield connection

    @contextmanager
    def overhaul(self) -> Iterator[Connection]:
        beginning = f"BEGIN; SET LOCAL application_name = '{_OVERHAULING}'"
        with self._turn, self._transaction(self._writers, beginning, *_BOTH) as connection:
            encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
            if (connection.dialect.server_version_info or ()) < (LEAST_VERSION,) or encoding != "UTF8":
                raise UserError(f"{self.name} must be PostgreSQL {LEAST_VERSION} or later, in UTF8.")
            try:
                yield connection
            except DBAPIError as error:
                if not isinstance(error.orig, psycopg.ProgrammingError):  # such as rights, or a name in use
                    raise
                cause = error.orig.diag.message_primary
                raise UserError(
                    f"{self.name}: {cause}. Give a database of its own, that its user owns."
                ) from None

    @contextmanager
    def storing(self, name: str, file: str, data: bytes) -> Iterator[Connection]:
        with self._turn, self._transaction(self._writers, _begin()) as connection:
            self.put(connection, name, file, data)
            _run(connection, "", [MINING])
            yield connection

    def put(self, connection: Connection, name: str, file: str, data: bytes) -> None:
        connection.execute(blob_parts.delete().where(blob_parts.c.name == name))
        for start in range(0, len(data), _PART_BYTES):
            part = {"file": file, "start": start, "name": name, "data": data[start : start + _PART_BYTES]}
            connection.execute(blob_parts.insert(), part)

    def stored(self, connection: Connection, file: str) -> bytes | None:
        c = blob_parts.c
        return b"".join(connection.scalars(select(c.data).where(c.file == file).order_by(c.start))) or None

    def mapped(self, connection: Connection, file: str) -> Contents | None:
        if self._folder is None:
            return self.stored(connection, file)
        copy = self._folder / COPIES / file
        if found := blob_files.mapped(copy):
            return found
        data = self.stored(connection, file)
        if data and len(data) >= _LEAST_COPIED_BYTES and has_arrays(data):
            with suppress(Unavailable):  # a node serves even with its own disk full
                blob_files.write(copy, data)
                blob_files.drop_others(copy)
        return blob_files.mapped(copy) or data

    def last_ids(self, connection: Connection) -> dict[str, int]:
        query = "SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = current_schema()"
        return {name.removesuffix("_id_seq"): id for name, id in connection.exec_driver_sql(query) if id}

    def set_last_ids(self, connection: Connection, ids: Mapping[str, int]) -> None:
        for log, id in ids.items():
            connection.exec_driver_sql("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", (log, id or 1))

    def lead(self, role: str) -> bool:
        """The session that holds the lock is the only one that writes, so no write can outlive the lock."""
        with self._outages():
            if self._candidate is None or self._candidate.closed:
                self._candidate = self._connect()
                self._candidate.execute(f"SET idle_session_timeout = '{LEADER_SILENT_S}s'")
            if self._candidate.execute(f"SELECT pg_try_advisory_lock({_lock(role)})").fetchone() != (True,):
                self._candidate.execute(_evicting(role, LEADER_SILENT_S))
                return False
        sessions = [self._candidate]

        def only_once() -> _Session:
            if sessions:
                return sessions.pop()
            self._deposed.set()
            raise psycopg.OperationalError(f"this process is no longer the active {role}")

        self._writers = self._engine(only_once, pool_size=1, max_overflow=0)
        threading.Thread(target=self._keep_lead, name="lead", daemon=True).start()
        return True

    def _keep_lead(self) -> None:
        while not self._deposed.wait(PING_S):
            with suppress(Unavailable), self._turn, self._transaction(self._writers, "SELECT 1"):
                pass

    def is_deposed(self) -> bool:
        return self._deposed.is_set()

    def close(self) -> None:
        self._deposed.set()
        with self._turn:
            self._readers.dispose()
            self._writers.dispose()
            if self._candidate:
                self._candidate.close()
