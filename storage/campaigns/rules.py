"""Every version of the rules."""

import zlib
from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import JSON, Column, Connection, Double, Integer, LargeBinary, Table, Text, func, select

from core.campaigns.rules import Campaign, Rules
from storage.db.schema import metadata

rule_versions = Table(
    "rule_versions",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("author", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("changes", JSON, nullable=False),
    Column("rules", LargeBinary, nullable=False),
)


class Version(NamedTuple):
    number: int
    rules: Rules


class Change(NamedTuple):
    author: str
    action: str
    changes: dict[str, list[str]]


def latest_number(connection: Connection) -> int:
    """0 until the first rules are applied."""
    return connection.scalar(select(func.max(rule_versions.c.version))) or 0


def find(connection: Connection, number: int) -> Rules | None:
    data = connection.scalar(select(rule_versions.c.rules).where(rule_versions.c.version == number))
    return None if data is None else msgspec.json.decode(zlib.decompress(data), type=Rules)


def latest(connection: Connection) -> Version:
    number = latest_number(connection)
    return Version(number, find(connection, number) or Rules())


def add(connection: Connection, version: Version, change: Change, at: float) -> None:
    data = zlib.compress(msgspec.json.encode(version.rules), 1)
    row = {"version": version.number, "at": at, **change._asdict(), "rules": data}
    connection.execute(rule_versions.insert().values(row))


def history(connection: Connection) -> list[dict[str, Any]]:
    c = rule_versions.c
    query = select(c.version, c.at.label("made_at"), c.author, c.action, c.changes).order_by(c.version)
    return [dict(row) for row in connection.execute(query).mappings()]


def last_times(connection: Connection, verb: str) -> dict[str, float]:
    """When each campaign was last "added", or "archived". A draft counts as added again when it goes live."""
    verbs = (verb, "launched") if verb == "added" else (verb,)
    versions = history(connection)
    return {id: each["made_at"] for each in versions for v in verbs for id in each["changes"].get(v, ())}


def _last_archivings(connection: Connection) -> dict[str, int]:
    return {id: each["version"] for each in history(connection) for id in each["changes"].get("archived", ())}


def before_archiving(connection: Connection, id: str) -> Rules | None:
    """The rules as they stood just before a campaign was last archived, if it ever was."""
    number = _last_archivings(connection).get(id)
    return find(connection, number - 1) if number else None


def last_archived(connection: Connection, ids: Collection[str]) -> dict[str, Campaign]:
    """Those of these campaigns that were ever archived, as they stood just before the last time."""
    last = _last_archivings(connection) if ids else {}
    wanted = defaultdict(set)
    for id in last.keys() & set(ids):
        wanted[last[id] - 1].add(id)
    return {
        campaign.id: campaign
        for number, some in wanted.items()
        for campaign in (find(connection, number) or Rules()).campaigns
        if campaign.id in some
    }
