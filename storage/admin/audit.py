"""Who changed what through the admin port. No entry names a visitor."""

from typing import Any

from sqlalchemy import JSON, Column, Connection, Double, Text, select

from storage.db.schema import log_table

audit = log_table(
    "audit",
    Column("made_at", Double, nullable=False),
    Column("author", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("details", JSON, nullable=False),
)


def add(connection: Connection, author: str, action: str, details: dict[str, Any], now: float) -> None:
    connection.execute(audit.insert().values(made_at=now, author=author, action=action, details=details))


def latest(connection: Connection, limit: int | None) -> list[dict[str, Any]]:
    """Oldest first."""
    c = audit.c
    query = select(c.made_at, c.author, c.action, c.details).order_by(c.id.desc()).limit(limit)
    return [dict(row) for row in connection.execute(query).mappings()][::-1]


def merge(connection: Connection, entries: list[dict[str, Any]]) -> None:
    """Add those that it lacks."""
    known = {(each["made_at"], each["action"]) for each in latest(connection, None)}
    if missing := [each for each in entries if (each["made_at"], each["action"]) not in known]:
        connection.execute(audit.insert(), missing)
