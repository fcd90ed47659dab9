"""Campaigns' pauses, which a restore keeps just as a rollback does."""

from collections.abc import Mapping

from msgspec.structs import replace
from sqlalchemy import Connection, select

from storage.campaigns import rules


def last_change(connection: Connection) -> float:
    """When the latest version of the rules was made. Unlike its number, a restore never uses that again."""
    c = rules.rule_versions.c
    return connection.scalar(select(c.at).order_by(c.version.desc()).limit(1)) or 0.0


def in_force(connection: Connection) -> dict[str, float]:
    """When each paused campaign was paused, or ended."""
    current = rules.latest(connection).rules
    if not current.paused:
        return {}
    paused, ended = (rules.last_times(connection, verb) for verb in ("paused", "ended"))
    return {id: at for id in current.paused if (at := (ended if id in current.ended else paused).get(id))}


def repeat(connection: Connection, pauses: Mapping[str, float], now: float) -> list[str]:
    """In a backup, make those pauses that its history lacks. Returns the campaigns that this stops."""
    number, old = rules.latest(connection)
    known = {version["made_at"] for version in rules.history(connection)}
    running = {campaign.id for campaign in old.campaigns} - old.paused
    ids = sorted(id for id, at in pauses.items() if id in running and at not in known)
    if ids:
        new = rules.Version(number + 1, replace(old, paused=old.paused.union(ids)))
        rules.add(connection, new, rules.Change("restore", f"pause {', '.join(ids)}", {"paused": ids}), now)
    return ids
