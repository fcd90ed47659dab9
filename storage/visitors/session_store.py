"""What the tables of page sessions and of ad sessions share."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    Index,
    LargeBinary,
    bindparam,
    exists,
    func,
    select,
)

from core.usage.sessions import Session, merge
from storage.db.codec import pack, unpack
from storage.db.prepared import Prepared, inserting, is_among
from storage.db.schema import chunked, log_table
from storage.db.work_queue import Log
from storage.visitors import visitors

S = TypeVar("S", bound=Session)
E = TypeVar("E")


@dataclass(frozen=True)
class Revision(Generic[S]):
    """A change that is worked out on a read connection, and applied later."""

    removed: list[int]  # row ids
    added: list[S]


class SessionStore(Generic[S, E]):
    """Sessions made from a log of events. A changed session gets a new row, so `log` tells of changes too."""

    def __init__(self, name: str, kind: type[S], events: Log[E]) -> None:
        self.table = log_table(
            name,
            visitors.owner_column(),
            Column("visit", BigInteger, nullable=False),
            Column("consented", Boolean, nullable=False),
            Column("began", Double, nullable=False),
            Column("ended", Double, nullable=False),
            Column("record", LargeBinary, nullable=False),
            Index(None, "visitor", "ended"),
        )
        self.log = Log(self.table, lambda row: unpack(row.record, kind))
        self.events = events
        self._kind = kind
        self._add = Prepared(inserting(self.table, skip=1))
        c = self.table.c
        self._remove = Prepared(self.table.delete().where(is_among(c.id)))
        near = c.ended >= bindparam("first"), c.began <= bindparam("last")
        self._near = Prepared(select(c.id, c.record).where(is_among(c.visitor), *near))

    def count(self, connection: Connection) -> int:
        return connection.scalar(select(func.count()).select_from(self.table)) or 0

    def newest(self, connection: Connection, limit: int) -> Iterator[S]:
        """The sessions that were stored or changed last, streamed."""
        for records in self.newest_values(connection, self.table.c.record, limit):
            yield from (unpack(record, self._kind) for record in records)

    def newest_values(self, connection: Connection, column: Column[Any], limit: int) -> Iterator[list[Any]]:
        """One column of those. Each batch has its own query, so a reader that stops leaves none open."""
        key, last = self.table.c.id, self.log.end(connection)
        query = select(key, column).order_by(key.desc())
        while rows := connection.execute(query.where(key <= last).limit(min(limit, 2000))).all():
            yield [value for _, value in rows]
            last, limit = rows[-1].id - 1, limit - len(rows)

    def of_visitors(
        self, connection: Connection, who: Collection[int], *conditions: ColumnElement[bool]
    ) -> dict[int, S]:
        """By row id."""
        c = self.table.c
        query = select(c.id, c.record).where(*conditions)
        return {
            id: unpack(record, self._kind)
            for some in chunked(who)
            for id, record in connection.execute(query.where(c.visitor.in_(some))).all()
        }

    def consented_events(
        self, connection: Connection, who: Collection[int], consumer: str, *conditions: ColumnElement[bool]
    ) -> list[E]:
        """The visitors' consented events, as far as the consumer has read."""
        table = self.events.table
        read = table.c.id <= self.events.position(connection, consumer)
        query = select(table).where(table.c.consented, read, *conditions)
        return [
            self.events.decode(row)
            for some in chunked(who)
            for row in connection.execute(query.where(table.c.visitor.in_(some)))
        ]

    def adding(self, connection: Connection, fresh: Sequence[S], gap_s: float) -> Revision[S]:
        """The revision that merges sessions of new events with the stored ones that they touch."""
        if not fresh:
            return Revision([], [])
        margin = gap_s + 1  # so that rounding can't leave out a session that `merge` would join
        first, last = min(s.began for s in fresh) - margin, max(s.ended for s in fresh) + margin
        rows = self._near.among(connection, {s.visitor for s in fresh}, first, last)
        stored = {row: unpack(record, self._kind) for row, record in rows}
        merged = {id(session): session for session in merge([*stored.values(), *fresh], gap_s)}
        removed = [row for row, session in stored.items() if merged.pop(id(session), None) is None]
        return Revision(removed, list(merged.values()))

    def replacing(self, connection: Connection, who: Collection[int], rebuilt: list[S]) -> Revision[S]:
        """The revision that leaves the visitors with just these consented sessions."""
        wanted = {(session.lane, session.began): session for session in rebuilt}
        removed = []
        for row, session in self.of_visitors(connection, who, self.table.c.consented).items():
            if wanted.get((session.lane, session.began)) == session:
                del wanted[session.lane, session.began]
            else:
                removed.append(row)
        return Revision(removed, list(wanted.values()))

    def apply(self, connection: Connection, revision: Revision[S]) -> None:
        """A visitor who was forgotten since the revision was made gets nothing."""
        self._remove.among(connection, revision.removed)
        present = visitors.existing(connection, {session.visitor for session in revision.added})
        rows = [
            (s.visitor, s.visit, int(s.consented), s.began, s.ended, pack(s))
            for s in revision.added
            if s.visitor in present
        ]
        self._add.many(connection, rows)

    def covers_event(self) -> ColumnElement[bool]:
        """The condition that joins a session to its raw events."""
        session, event = self.table.c, self.events.table.c
        return (
            (event.visitor == session.visitor)
            & event.at.between(session.began, session.ended)
            & (event.visit == session.visit)
            & (event.consented == session.consented)
        )

    def delete_emptied(self, connection: Connection, who: Collection[int], first: float, last: float) -> None:
        """Delete the visitors' sessions around that time which have no raw event left."""
        c = self.table.c
        emptied = self.table.delete().where(
            c.ended >= first, c.began <= last, ~exists().where(self.covers_event())
        )
        for some in chunked(who):
            connection.execute(emptied.where(c.visitor.in_(some)))
