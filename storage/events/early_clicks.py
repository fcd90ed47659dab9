"""Clicks that came before their impression. They wait here a moment, in case it is on its way."""

from collections.abc import Mapping

from sqlalchemy import Column, Connection, Double, Table

from storage.db.schema import Id, metadata

early_clicks = Table(
    "early_clicks",
    metadata,
    Column("serial", Id, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
)


def replace(connection: Connection, clicks: Mapping[int, float]) -> None:
    connection.execute(early_clicks.delete())
    if clicks:
        connection.execute(early_clicks.insert(), [{"serial": s, "at": at} for s, at in clicks.items()])
