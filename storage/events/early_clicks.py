"""Clicks that came before their impression. They wait here a moment, in case it is on its way."""

from collections.abc import Mapping

from sqlalchemy import Column, Connection, Double, Table, select

from storage.db.prepared import Prepared
from storage.db.schema import Id, metadata

early_clicks = Table(
    "early_clicks",
    metadata,
    Column("serial", Id, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
)

_ALL = Prepared(select(early_clicks))


def waiting(connection: Connection) -> dict[int, float]:
    """When each came, by serial."""
    return {row[0]: row[1] for row in _ALL.run(connection)}


def replace(connection: Connection, clicks: Mapping[int, float]) -> None:
    connection.execute(early_clicks.delete())
    if clicks:
        connection.execute(early_clicks.insert(), [{"serial": s, "at": at} for s, at in clicks.items()])
