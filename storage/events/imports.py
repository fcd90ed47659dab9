"""Imported files: how far each has got, and the fingerprints of their lines, which outlive raw events."""

from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    bindparam,
    func,
    select,
)

from core.weblogs.fingerprints import Batch
from core.weblogs.reader import Reader
from core.weblogs.totals import Totals
from storage.db import clock
from storage.db.codec import pack, unpack
from storage.db.prepared import Prepared, inserting
from storage.db.schema import chunked, log_table

ABANDONED_AFTER_S = 86_400

_COUNTS = ("records", "page_views", "ad_events", "rejected", "known", "bots")

imports = log_table(
    "imports",
    Column("upload", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("finished", Boolean, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("progress", LargeBinary, nullable=False),
    *(Column(name, BigInteger, nullable=False) for name in _COUNTS),
)


def _batch_table(name: str, *indexes: Index) -> Table:
    return log_table(
        name,
        Column("file", BigInteger, nullable=False),
        Column("hour", Integer, nullable=False),
        Column("first", BigInteger, nullable=False),
        Column("last", BigInteger, nullable=False),
        Column("prints", LargeBinary, nullable=False),
        *indexes,
    )


# Each line that was new in its file.
fingerprints = _batch_table("import_fingerprints", Index(None, "hour", "last", "first", "file"))
# The lines that were not. They matter only until the file ends.
matches = _batch_table("import_matches", Index(None, "file", "hour", "last", "first"))

_ADD_FINGERPRINTS, _ADD_MATCHES = (Prepared(inserting(table, skip=1)) for table in (fingerprints, matches))
_FIND = Prepared(
    select(imports.c.id, imports.c.progress, imports.c.finished, imports.c.updated_at).where(
        imports.c.upload == bindparam("upload")
    )
)


class ImportProgress(msgspec.Struct, frozen=True):
    pieces: int = 0
    reader: Reader = msgspec.field(default_factory=Reader)
    totals: Totals = Totals()
    origins: frozenset[str] = frozenset()  # of the sites, at this import and all before it


class LogFile(msgspec.Struct, frozen=True):
    id: int | None = None  # until its first piece is stored
    progress: ImportProgress = msgspec.field(default_factory=ImportProgress)
    closed: bool = False  # finished or abandoned


def find(connection: Connection, upload: str, now: float) -> LogFile:
    for id, progress, finished, updated_at in _FIND.run(connection, upload):
        return LogFile(
            id, unpack(progress, ImportProgress), bool(finished) or updated_at < now - ABANDONED_AFTER_S
        )
    return LogFile()


def origins(connection: Connection) -> frozenset[str]:
    """Of every site that a log may have been imported for."""
    latest = connection.scalar(select(imports.c.progress).order_by(imports.c.id.desc()).limit(1))
    return unpack(latest, ImportProgress).origins if latest else frozenset()


def save(
    connection: Connection, upload: str, name: str, progress: ImportProgress, finished: bool, now: float
) -> int:
    """Record how far a file has got, in the transaction that stores its piece. Returns the file's id."""
    values = {count: getattr(progress.totals, count) for count in _COUNTS}
    values |= {
        "upload": upload,
        "name": name,
        "finished": finished,
        "updated_at": now,
        "progress": pack(progress),
    }
    statement = (
        imports.insert() if progress.pieces == 1 else imports.update().where(imports.c.upload == upload)
    )
    connection.execute(statement, values)  # RETURNING would need SQLite 3.35, and RHEL 9 has 3.34
    id: int = connection.execute(select(imports.c.id).where(imports.c.upload == upload)).scalar_one()
    return id


def _overlapping(connection: Connection, table: Table, whose: Any, batches: Sequence[Batch]) -> bytes:
    c = table.c
    found: list[bytes] = []
    for some in chunked(batches):
        near = (c.hour.in_([batch.hour for batch in some]), c.last >= some[0].first, c.first <= some[-1].last)
        found += connection.scalars(select(c.prints).where(whose, *near))
    return b"".join(found)


def seen(connection: Connection, file: int | None, batches: Sequence[Batch]) -> tuple[bytes, bytes]:
    """From the time of these batches: other files' fingerprints, and those that this file has matched."""
    stored = _overlapping(connection, fingerprints, fingerprints.c.file != (file or 0), batches)
    return stored, _overlapping(
        connection, matches, matches.c.file == file, batches
    ) if stored and file else b""


def remember(connection: Connection, file: int, new: Sequence[Batch], matched: Sequence[Batch]) -> None:
    _ADD_FINGERPRINTS.many(connection, [(file, *batch) for batch in new])
    _ADD_MATCHES.many(connection, [(file, *batch) for batch in matched])


def spent_matches(connection: Connection, now: float, limit: int = 200) -> list[int]:
    """Some of the matches of files that are closed."""
    abandoned_before = clock.no_later_than_trusted(connection, now) - ABANDONED_AFTER_S
    closed = imports.c.finished | (imports.c.updated_at < abandoned_before)
    its_file = select(imports.c.id).where(imports.c.id == matches.c.file, closed)
    return list(connection.scalars(select(matches.c.id).where(its_file.exists()).limit(limit)))


def drop_matches(connection: Connection, ids: Sequence[int]) -> None:
    connection.execute(matches.delete().where(matches.c.id.in_(ids)))


def totals(connection: Connection) -> dict[str, int]:
    sums = (func.coalesce(func.sum(imports.c[name]), 0).label(name) for name in _COUNTS)
    row = connection.execute(select(func.count().label("files"), *sums)).mappings().one()
    return {name: int(value) for name, value in row.items()}


def recent(connection: Connection, limit: int = 10) -> list[dict[str, Any]]:
    rows = connection.execute(select(imports).order_by(imports.c.id.desc()).limit(limit))
    return [
        {"name": row.name, "finished": row.finished, "updated_at": row.updated_at}
        | msgspec.json.decode(msgspec.json.encode(unpack(row.progress, ImportProgress).totals))
        for row in rows
    ]
