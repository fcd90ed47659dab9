"""Agreeing on the site's settings, between a home's file and the database."""

import json
import shutil
import socket
import time
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomlkit

from console.daemon import settings_file
from console.daemon.home import Home
from core.common.connection_urls import without_secrets
from core.common.forms import fill
from core.common.settings import Settings, site_settings
from storage.admin import audit
from storage.admin import site_settings as stored
from storage.campaigns import rules
from storage.db.database import Connection, Database

Changes = dict[str, dict[str, Any]]


def stated_in(home: Home) -> dict[str, Any]:
    """Unchecked, since a file that has just been restored may name paths of another machine."""
    own = fill(Settings, tomllib.loads(home.settings_file.read_text("utf-8-sig")))
    return site_settings.stated(own, settings_file.written(home.settings_file))


def as_written(home: Home, in_force: Settings) -> dict[str, Any]:
    """The values that make the home's file say this, with defaults for lines that say otherwise."""
    lines = settings_file.written(home.settings_file) if home.settings_file.exists() else set()
    return site_settings.stated(in_force, {"sites", *lines})


def described(changes: Changes) -> list[str]:
    return [f"{name} from {json.dumps(c['from'])} to {json.dumps(c['to'])}" for name, c in changes.items()]


def store(connection: Connection, home: Home, own: Settings, values: Mapping[str, Any]) -> Changes:
    """Check them, put them in force, and record what that changes."""
    settings_file.check(settings := site_settings.applied(values, own))
    before, after = stored.load(connection), site_settings.stated(settings)
    if after != before:
        stored.save(connection, after)
    if changes := {} if before is None else site_settings.changed(before, after):
        author = f"{home.settings_file} on {own.cluster.node or socket.gethostname()}"
        audit.add(connection, author, "settings", changes, time.time())
    return changes


def agree(home: Home, own: Settings, database: Database, warn: Callable[[str], None]) -> Settings:
    """A node passes on its file's edits. One that is new to a site has made none, whatever its file says."""
    stated, memory = stated_in(home), home.memory()
    is_member = "stated" in memory and memory.get("database") == without_secrets(own.cluster.database)
    with database.write() as connection:
        shared, has_rules = stored.load(connection), rules.latest_number(connection)
        if not database.is_shared or shared is None or not (shared or has_rules or is_member):
            agreed = stated
        else:
            agreed = site_settings.revised(shared, memory["stated"] if is_member else stated, stated)
        changes = store(connection, home, own, agreed)
    settings = site_settings.applied(agreed, own)
    if has_rules and (currency := changes.get("billing.currency")):
        warn(
            f"The currency changes from {currency['from']} to {currency['to']}, and nothing is converted. "
            f"If ads have been served, priced campaigns stay in {currency['from']}. "
            f"Give one a new id to bill it in {currency['to']}."
        )
    for change in described(changes) if database.is_shared else ():
        warn(f"This changes {change} for all nodes. Restart the others.")
    for name, value in site_settings.differences(stated, settings).items():
        warn(
            f"All nodes have {name} set to {json.dumps(value)}. That holds here too, and not "
            f"{json.dumps(stated[name])}. To change it for all, run: smarttarget share-settings"
        )
    return settings


def write_into_file(home: Home, in_force: Mapping[str, Any], aside: Path) -> Changes:
    """Make the file say what is in force. If that changes anything, the old one is kept `aside`."""
    file = home.settings_file
    if not file.exists():
        file.write_text(settings_file.template(), "utf-8")
    changes = site_settings.changed(stated_in(home), in_force)
    if changes:
        aside.mkdir(exist_ok=True)
        shutil.copy(file, aside)
        document = tomlkit.parse(file.read_text("utf-8-sig"))
        for name, change in changes.items():
            section, _, key = name.rpartition(".")
            (document.setdefault(section, tomlkit.table()) if section else document)[key] = change["to"]
        file.write_text(tomlkit.dumps(document), "utf-8")
    return changes
