"""Which nodes there are, and which of their processes can be asked."""

import asyncio
import time
from contextlib import suppress
from typing import Literal

import msgspec

from agents.runtime.messages import instance_of
from console.daemon.home import Home
from console.daemon.node import node_id
from storage.admin import nodes
from storage.admin.nodes import Node, Process
from storage.db.database import Connection, Database, Unavailable

_PROMPT_S = 0.5  # a slower reading of the database's clock is too vague to use


class NodeRegistry:
    def __init__(self, home: Home, database: Database) -> None:
        self._home, self._database, self._id = home, database, node_id(home)
        self._others: list[Node] = []
        self._is_current = True
        self._epoch: float | None = None  # the database's time, less our monotonic clock

    def now(self) -> float:
        """By the database's clock."""
        return time.time() if self._epoch is None else self._epoch + time.monotonic()

    def here(self) -> Node:
        facts = self._home.daemon() or {}
        facts |= {"id": self._id, "name": facts.get("node", ""), "seen_at": (now := self.now())}
        facts["clock_ahead_s"] = time.time() - now
        return msgspec.convert(facts, Node)

    async def nodes(self) -> list[Node]:
        """This one first. While the database is down, the others are as they last were."""
        if self._database.is_shared:
            try:
                await asyncio.to_thread(self._read)
                self._is_current = True
            except Unavailable:
                self._is_current = False
        return [self.here(), *self._others]

    def state(self, node: Node) -> Literal["running", "silent", "unknown"]:
        if not self._is_current and node.id != self._id:
            return "unknown"
        return "silent" if node.is_silent(self.now()) else "running"

    async def instances(self, agent: str) -> dict[str, Process]:
        """Those that are active or about to be, by their subjects."""
        listed, now = await self.nodes(), self.now()
        return {
            instance_of(node.id, process.name): process
            for node in listed
            for process in node.processes
            if process.agent == agent and process.state != "standby" and not node.is_silent(now)
        }

    async def is_missing(self, agent: str) -> bool:
        """Whether no node even stands by to run it."""
        if any(process.agent == agent for process in self.here().processes):  # which spares a query
            return False
        listed = [process.agent for node in await self.nodes() for process in node.processes]
        return bool(listed) and agent not in listed

    def _read_clock(self, connection: Connection) -> None:
        asked_at, there = time.monotonic(), nodes.database_time(connection)
        if self._epoch is None or time.monotonic() - asked_at < _PROMPT_S:
            self._epoch = there - asked_at

    def _read(self) -> None:
        with self._database.read() as connection:
            self._read_clock(connection)
            others = (node for node in nodes.listed(connection) if node.id != self._id)
            self._others = sorted(others, key=lambda node: node.name)

    def _report(self, *, leaving: bool = False) -> None:
        with suppress(Unavailable), self._database.write() as connection:
            if leaving:
                nodes.leave(connection, self._id)
            else:
                self._read_clock(connection)
                nodes.report(connection, self.here())

    async def report_forever(self) -> None:
        """Keep this node on the list: at once when its processes change, and every few seconds anyway."""
        told: Node | None = None
        due_at = 0.0
        try:
            while self._database.is_shared:
                node = self.here()
                due = time.monotonic() >= due_at
                has_changed = told and told.processes != node.processes
                if node.processes and (due or has_changed):  # none until the supervisor has described them
                    told, due_at = node, time.monotonic() + nodes.REPORT_EVERY_S
                    await asyncio.to_thread(self._report)
                await asyncio.sleep(0.5 if told and all(process.is_up for process in node.processes) else 0.1)
        finally:
            if told:
                await asyncio.to_thread(self._report, leaving=True)
