"""What has been mailed. A node claims a subject before it sends, so that no other sends it too."""

from collections.abc import Iterable

from sqlalchemy import Boolean, Column, Connection, Double, Table, Text, func, select

from storage.db.schema import metadata, upsert

RETRY_S = 240  # for mail that failed, or whose sender died. Less than a round, and more than a sending
KEPT_S = 60 * 86_400

mailings = Table(
    "mailings",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("tried_at", Double, nullable=False),
    Column("sent", Boolean, nullable=False),
    Column("problem", Text),
)
_c = mailings.c


def taken(connection: Connection, now: float, repeat_s: float) -> set[str]:
    """The subjects that were sent within `repeat_s`, or that someone is sending now."""
    age = func.abs(_c.tried_at - now)
    is_taken = (_c.sent & (age < repeat_s)) | (~_c.sent & _c.problem.is_(None) & (age < RETRY_S))
    return set(connection.scalars(select(_c.subject).where(is_taken)))


def claim(connection: Connection, subjects: Iterable[str], now: float, repeat_s: float) -> set[str]:
    """Those of them that are now this node's to send."""
    connection.execute(mailings.delete().where(_c.tried_at < now - KEPT_S))
    free = set(subjects) - taken(connection, now, repeat_s)
    record(connection, free, now, sent=False)
    return free


def record(
    connection: Connection, subjects: Iterable[str], now: float, *, sent: bool, problem: str | None = None
) -> None:
    values = {"tried_at": now, "sent": sent, "problem": problem}
    if rows := [values | {"subject": subject} for subject in subjects]:
        connection.execute(
            upsert(mailings).on_conflict_do_update(index_elements=["subject"], set_=values), rows
        )


def problems(connection: Connection, now: float) -> list[str]:
    """Why mail failed in the last few rounds."""
    query = select(_c.problem).where(_c.problem.is_not(None), func.abs(_c.tried_at - now) < 4 * RETRY_S)
    return sorted(connection.scalars(query.distinct()))


def last_sent_at(connection: Connection) -> float | None:
    at: float | None = connection.scalar(select(func.max(_c.tried_at)).where(_c.sent))
    return at
