"""Calls to agents that the broker did not carry, and their replies. A row lasts while its caller waits."""

from collections.abc import Collection

from sqlalchemy import Column, Connection, Double, Integer, LargeBinary, Table, Text, func, select

from core.common.clock import apart
from storage.admin.nodes import database_time
from storage.db.schema import metadata, upsert

LAPSES_AFTER_S = 30  # unless it is posted again, so that nothing is done long after its caller has died

calls = Table(
    "calls",
    metadata,
    Column("id", Text, primary_key=True),
    Column("subject", Text, nullable=False),
    Column("request", LargeBinary, nullable=False),
    Column("posted_at", Double, nullable=False),
    Column("beats", Integer, nullable=False),  # signs of life from the agent that is working on it
    Column("reply", LargeBinary),
)

_c = calls.c
_UNANSWERED = select(_c.subject, _c.posted_at, _c.request).where(_c.reply.is_(None)).order_by(_c.posted_at)


def post(connection: Connection, id: str, subject: str, request: bytes) -> None:
    now = database_time(connection)
    connection.execute(calls.delete().where(func.abs(_c.posted_at - now) > LAPSES_AFTER_S))
    row = upsert(calls).values(id=id, subject=subject, request=request, posted_at=now, beats=0)
    connection.execute(row.on_conflict_do_update(index_elements=["id"], set_={"posted_at": now}))


def waiting(connection: Connection, subjects: Collection[str]) -> list[bytes]:
    rows = [row for row in connection.execute(_UNANSWERED) if row.subject in subjects]
    now = database_time(connection) if rows else 0.0
    return [row.request for row in rows if apart(row.posted_at, now) <= LAPSES_AFTER_S]


def beat(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(calls.update().where(_c.id.in_(ids)).values(beats=_c.beats + 1))


def answer(connection: Connection, id: str, reply: bytes) -> None:
    connection.execute(calls.update().where(_c.id == id, _c.reply.is_(None)).values(reply=reply))


def progress(connection: Connection, id: str) -> tuple[int, bytes | None]:
    """The signs of life so far, and the reply."""
    row = connection.execute(select(_c.beats, _c.reply).where(_c.id == id)).first()
    return (row.beats, row.reply) if row else (0, None)


def withdraw(connection: Connection, id: str) -> None:
    connection.execute(calls.delete().where(_c.id == id))
