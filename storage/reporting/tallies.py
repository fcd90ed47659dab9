"""Counts of slots and rejections, on their way to the roll-ups. P1 adds them together with the events of
the same time, which mostly touch the same rows."""

from sqlalchemy import Column, Connection, LargeBinary

from core.reporting.tallies import ReportKey, Tallies
from storage.db.codec import pack, unpack
from storage.db.schema import log_table
from storage.db.work_queue import Log

Counts = list[tuple[ReportKey, dict[str, int]]]

tallies = log_table("tallies", Column("counts", LargeBinary, nullable=False))

LOG: Log[Counts] = Log(tallies, lambda row: unpack(row.counts, Counts))


def append(connection: Connection, counts: Tallies) -> None:
    if counts:
        connection.execute(tallies.insert(), {"counts": pack([(key, dict(n)) for key, n in counts.items()])})


def discard(connection: Connection, through: int) -> None:
    connection.execute(tallies.delete().where(tallies.c.id <= through))
