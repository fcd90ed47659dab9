"""The machines that share a database, as each last described itself."""

import time
from typing import Literal

import msgspec
from sqlalchemy import Column, Connection, Double, LargeBinary, Table, Text, func, select

from core.common.clock import apart
from storage.db.codec import pack, unpack
from storage.db.schema import metadata

REPORT_EVERY_S = 2.0
SILENT_AFTER_S = 8.0
DROPPED_AFTER_S = 3600.0

nodes = Table(
    "nodes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
    Column("record", LargeBinary, nullable=False),
)


class Process(msgspec.Struct, frozen=True):
    name: str  # an agent's or a service's. M's further workers are M.2, M.3 and so on
    state: Literal["starting", "standby", "running", "restarting"]
    pid: int | None
    restarts: int

    @property
    def agent(self) -> str:
        return self.name.partition(".")[0]

    @property
    def is_up(self) -> bool:
        return self.state in ("standby", "running")


class Node(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    name: str
    seen_at: float  # by `database_time`
    clock_ahead_s: float = 0.0  # of that
    admin_url: str = ""
    broker: str = ""
    settings: int = 0  # a fingerprint of the site's settings that it started with
    processes: list[Process] = []

    def is_silent(self, now: float) -> bool:
        return apart(self.seen_at, now) > SILENT_AFTER_S


def database_time(connection: Connection) -> float:
    """The one clock that all nodes can read, however far apart their own are."""
    if connection.dialect.name == "sqlite":
        return time.time()
    return float(connection.exec_driver_sql("SELECT date_part('epoch', clock_timestamp())").scalar_one())


def report(connection: Connection, node: Node) -> None:
    stale = func.abs(nodes.c.seen_at - node.seen_at) > DROPPED_AFTER_S
    connection.execute(nodes.delete().where(stale | (nodes.c.id == node.id)))
    connection.execute(nodes.insert(), {"id": node.id, "seen_at": node.seen_at, "record": pack(node)})


def leave(connection: Connection, id: str) -> None:
    connection.execute(nodes.delete().where(nodes.c.id == id))


def listed(connection: Connection) -> list[Node]:
    return [unpack(record, Node) for record in connection.scalars(select(nodes.c.record))]


def running(connection: Connection) -> list[Node]:
    now = database_time(connection)
    return [node for node in listed(connection) if not node.is_silent(now)]
