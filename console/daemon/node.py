"""What a home is connected to: its database, its broker, and the settings that it shares with other nodes."""

import os
import socket
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

from msgspec.structs import replace

from agents.runtime.bus import Connect
from agents.runtime.host import Wiring
from agents.runtime.zeromq import ZeroMqBus
from console.daemon import settings_file, shared_settings
from console.daemon.home import Home
from core.common.connection_urls import broker_url, database_url, with_login_of, without_secrets
from core.common.errors import UserError
from core.common.forms import Mistakes, fill
from core.common.ids import stable_id
from core.common.settings import ClusterSettings, Settings, site_settings
from storage.admin import nodes
from storage.admin import site_settings as stored_settings
from storage.campaigns import rules
from storage.db import keys
from storage.db.database import Database
from storage.db.engines import open_database
from storage.db.engines.sqlite import Sqlite
from storage.db.migrate import is_current, migrate


def node_id(home: Home) -> str:
    return f"{stable_id(socket.gethostname(), str(home.path)):x}"


def cluster_settings(home: Home, written: ClusterSettings, given: Mapping[str, Any]) -> ClusterSettings:
    """By option, environment or file, in that order. Failing all, a home stays where it was."""
    chosen: dict[str, Any] = {}
    remembered = home.memory()
    for name in ClusterSettings.__struct_fields__:
        variable = os.environ.get(f"SMARTTARGET_{name.upper()}")
        chosen[name] = given.get(name) or variable or getattr(written, name) or remembered.get(name, "")
    if isinstance(agents := chosen["agents"], str):
        chosen["agents"] = agents.replace(",", " ").split()
    try:
        cluster = fill(ClusterSettings, chosen | {"agents": list(chosen["agents"])})
    except Mistakes as mistakes:
        raise UserError("\n".join(map(str, mistakes.found))) from None
    return replace(cluster, database=database_url(cluster.database), broker=broker_url(cluster.broker))


def _written(home: Home) -> Settings:
    return settings_file.load(home.settings_file) if home.settings_file.exists() else Settings()


def database_url_of(home: Home, given: str | None) -> str:
    return cluster_settings(home, _written(home).cluster, {"database": given}).database


def existing_database(home: Home, given: str | None, purpose: str) -> Database:
    """For commands that work without the daemon."""
    url = database_url_of(home, given)
    if not (url or home.has_own_data):
        raise UserError(f"There is nothing to {purpose} in {home.path}. Give --home.")
    database = open_database(home.path, url)
    if url and not is_current(database):
        raise UserError(f"{database.name} holds no site of this release. Check the address, or start a node.")
    return database


def in_force(home: Home, database: Database) -> Settings:
    """The home's settings, under any that other nodes have made."""
    own = _written(home)
    if not database.is_shared:
        return own
    with database.read() as connection:
        return site_settings.applied(stored_settings.load(connection) or {}, own)


def former_database_url(home: Home, target: str) -> str:
    """The shared database that the home last ran on, if that is not `target`, with any password we have."""
    former: str = home.memory().get("database", "")
    if former in ("", without_secrets(target)):
        return ""
    for known in (os.environ.get("SMARTTARGET_DATABASE", ""), _written(home).cluster.database, target):
        with suppress(UserError):
            if (url := with_login_of(database_url(known), former)) != former:
                return url
    return former


def join(home: Home, own: Settings, warn: Callable[[str], None]) -> Wiring:
    """Check the database and the broker, migrate, and agree on the settings."""
    cluster, opener = own.cluster, partial(open_database, home.path, own.cluster.database)
    with closing(opener()) as database:
        migrate(database)
        with database.read() as connection:
            key = keys.hashing_key(connection)
            others = [node for node in nodes.running(connection) if node.id != node_id(home)]
            if database.is_shared and not rules.latest_number(connection):
                _refuse_to_abandon(home)
        connect = _broker(home, cluster.broker, key, others, warn)
        settings = shared_settings.agree(home, own, database, warn)
    home.remember(
        {
            "database": without_secrets(cluster.database),
            "broker": without_secrets(cluster.broker),
            "stated": shared_settings.stated_in(home),
        }
    )
    return Wiring(node_id(home), settings, opener, connect, home.path)


def _refuse_to_abandon(home: Home) -> None:
    if home.has_own_data:
        with closing(Sqlite(home.path)) as own, own.read() as connection:
            if rules.latest_number(connection):
                raise UserError(
                    f"{home.path} holds campaigns, and the new database has none. Move them first:\n"
                    "  smarttarget backup site.zip --database sqlite\n"
                    "  smarttarget restore site.zip --database postgresql://…"
                )


def _broker(
    home: Home, url: str, key: bytes, others: list[nodes.Node], warn: Callable[[str], None]
) -> Connect:
    if apart := [node.name for node in others if not (url and node.broker)]:
        raise UserError(
            f"The node {apart[0]} uses this database too, and they need one broker. Give both --broker."
        )
    if not url:
        return ZeroMqBus
    for other in [node for node in others if node.broker != without_secrets(url)][:1]:
        warn(
            f"The node {other.name} uses the broker {other.broker}, and this one {without_secrets(url)}. "
            "Unless those are one NATS cluster, give all nodes the same --broker."
        )
    if not find_spec("nats"):
        raise UserError('NATS needs the cluster extra. In the clone, run: pip install ".[cluster]"')
    from agents.runtime import nats

    try:
        nats.check(url)
    except nats.Unreachable as error:  # ads must start while it is down, but a mistyped address must not pass
        if without_secrets(url) not in (home.memory().get("broker"), *(node.broker for node in others)):
            raise UserError(f"{error}. Check the address, and that it is running.") from None
        warn(f"{error}. Ads are served meanwhile.")
    return partial(nats.NatsBus, url, key)
