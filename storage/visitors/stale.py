"""Visitors whose sessions or profile must be made again from their raw events."""

from collections.abc import Collection, Iterable
from operator import attrgetter

from sqlalchemy import Connection, Index

from storage.db.prepared import Prepared, inserting
from storage.db.schema import chunked, log_table
from storage.db.work_queue import Log
from storage.visitors import visitors


class Stale:
    """A log of visitors with one consumer, which is the only writer of what it mends."""

    def __init__(self, name: str) -> None:
        table = log_table(name, visitors.owner_column(), Index(None, "visitor"))
        self.log: Log[int] = Log(table, attrgetter("visitor"))
        self._add = Prepared(inserting(table, skip=1))

    def mark(self, connection: Connection, who: Iterable[int]) -> None:
        self._add.many(connection, [(visitor,) for visitor in visitors.existing(connection, who)])

    def clear(self, connection: Connection, who: Collection[int], up_to: int) -> None:
        """`up_to` is the log's end as it was when the visitors' events were read."""
        table = self.log.table
        for some in chunked(who):
            connection.execute(table.delete().where(table.c.visitor.in_(some), table.c.id <= up_to))


SESSIONS = Stale("stale_sessions")
AD_SESSIONS = Stale("stale_ad_sessions")
PROFILES = Stale("stale_profiles")
PREDICTIONS = Stale("stale_predictions")
