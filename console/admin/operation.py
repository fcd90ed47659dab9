"""How an operation is declared, and what it can reach."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_type_hints

import msgspec

from agents.runtime.caller import Caller
from agents.runtime.calls import Call, CatchUp
from console.home import Home
from core.errors import Refusal
from core.settings import Settings
from storage import pauses
from storage.database import Connection, Database

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

Answer = dict[str, Any]


class Given(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An operation's parameters: the query of a GET, or the JSON body of a POST."""


@dataclass(frozen=True)
class Backend:
    home: Home
    settings: Settings
    database: Database
    caller: Caller

    async def read(self, query: Callable[[Connection], T]) -> T:
        def in_transaction() -> T:
            with self.database.read() as connection:
                return query(connection)

        return await asyncio.to_thread(in_transaction)

    async def write(self, change: Callable[[Connection], T]) -> T:
        def in_transaction() -> T:
            with self.database.write() as connection:
                return change(connection)

        return await asyncio.to_thread(in_transaction)

    async def ask(self, agent: str, call: Call) -> Any:
        if agent in await self.read(pauses.paused):
            raise Refusal(f"Agent {agent} is paused. Run: smarttarget agent resume {agent}")
        return await self.caller.ask(agent, call)

    async def catch_up(self, *agents: str) -> None:
        """One after another, since each feeds the next. A paused miner is refused; a paused M still loads."""
        for agent in agents:
            await (self.caller.ask if agent == "M" else self.ask)(agent, CatchUp())

    async def freshen(self, *agents: str) -> bool:
        """Catch up if that is quick, and say whether it was."""
        with suppress(TimeoutError, Refusal):
            async with asyncio.timeout(2):
                await self.catch_up(*agents)
            return True
        return False


@dataclass(frozen=True)
class Operation:
    method: Literal["GET", "POST"]  # a GET changes nothing
    path: str
    given: type[Any]
    run: Callable[[Backend, Any], Awaitable[Answer]]


OPERATIONS: list[Operation] = []


def operation(method: Literal["GET", "POST"], path: str) -> Callable[[F], F]:
    """Publish `async def run(backend, given: SomeStruct)` at `/api/<path>`."""

    def register(run: F) -> F:
        OPERATIONS.append(Operation(method, path, get_type_hints(run)["given"], run))
        return run

    return register
