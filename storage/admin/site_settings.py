"""The settings that all nodes must agree on, by dotted name. Only those that differ from the defaults."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import JSON, Column, Connection, Table, select

from core.common.settings import PublisherSettings, Settings
from core.common.settings.site_settings import applied
from storage.db.schema import metadata

site_settings = Table("site_settings", metadata, Column("settings", JSON, nullable=False))


def load(connection: Connection) -> dict[str, Any] | None:
    """None until a node has started."""
    stored: dict[str, Any] | None = connection.scalar(select(site_settings.c.settings))
    return stored


def save(connection: Connection, settings: Mapping[str, Any]) -> None:
    connection.execute(site_settings.delete())
    connection.execute(site_settings.insert().values(settings=settings))


def letterhead(connection: Connection) -> PublisherSettings:
    return applied(load(connection) or {}, Settings()).letterhead()
