"""How an operation is declared, and what it can reach."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any, Literal, TypeVar, cast, get_type_hints

import msgspec
from aiohttp import web

from agents.runtime.caller import Caller
from agents.runtime.calls import Authored, Call, CatchUp, RuleChange
from console.admin.registry import NodeRegistry
from console.daemon.home import Home
from core.common.errors import UserError
from core.common.settings import Settings
from storage.admin import audit, pauses
from storage.admin.access import User
from storage.db import home_copies
from storage.db.database import Connection, Database, Unavailable

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

NOBODY = User("nobody", admin=False)

# The parameters that the record of changes keeps. Any other may be bulky, secret or a visitor's id.
_RECORDED = ("name", "credit", "admin", "advertiser", "link", "campaign", "agent", "paused", "version")
_COPYING = threading.Lock()  # so that an older copy never replaces a newer one
_GRANTING = ("tokens/", "links/", "advertiser/key")


class Forbidden(UserError):
    """The caller is known, and may not do this."""


STATUSES: dict[type[UserError], int] = {Forbidden: 403, Unavailable: 503}  # any other is 400


def too_large(request: web.Request) -> str:
    megabytes = request.client_max_size // 10**6
    return f"What was sent is over {megabytes} MB, so nothing was changed. Send less at a time."


class Params(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An operation's parameters: the query of a GET, or the JSON body of a POST."""


@dataclass(frozen=True)
class Backend:
    home: Home
    settings: Settings
    database: Database
    caller: Caller
    registry: NodeRegistry
    user: User = NOBODY

    def acting_as(self, user: User) -> "Backend":
        """Operations run with this user's rights, and their changes are recorded under the name."""
        return replace(self, user=user)

    def require_admin(self) -> None:
        if not self.user.admin:
            raise Forbidden(f"This needs admin rights, and {self.user.name} may only read.")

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

    async def copy_to_home(self, keep: Callable[[Connection, Path], None]) -> None:
        """What fails now is made up for by the next round of `copy_to_home_forever`."""

        def copy() -> None:
            with _COPYING, suppress(Unavailable, OSError), self.database.read() as connection:
                keep(connection, self.home.path)

        await asyncio.to_thread(copy)

    async def ask(self, agent: str, call: Call) -> Any:
        if agent in await self.read(pauses.paused):
            raise UserError(f"Agent {agent} is paused. Run: smarttarget agent resume {agent}")
        if isinstance(call, RuleChange):
            self.require_admin()
            call = Authored(author=self.user.name, change=call)
        return await self.ask_any(agent, call)

    async def ask_any(self, agent: str, call: Call) -> Any:
        """The first answer, even from an agent that is paused."""
        if await self.registry.is_missing(agent):
            raise UserError(f"No node runs Agent {agent}. Start one with it among its --agents.")
        return await self.caller.ask(agent, call)

    async def ask_each(self, agent: str, call: Call) -> list[Any]:
        """The answer of every active instance. One whose node falls silent meanwhile is left out."""
        asked = {
            instance: asyncio.create_task(self.caller.ask(agent, call, instance))
            for instance in await self.registry.instances(agent)
        }
        try:
            while asked and (await asyncio.wait(asked.values(), timeout=1))[1]:
                for gone in asked.keys() - (await self.registry.instances(agent)).keys():
                    asked.pop(gone).cancel()
            return await asyncio.gather(*asked.values())
        finally:
            for task in asked.values():
                task.cancel()

    async def catch_up(self, *agents: str) -> None:
        """One after another, since each feeds the next. A paused miner is refused; a paused M still loads."""
        for agent in agents:
            await (self.ask_each if agent == "M" else self.ask)(agent, CatchUp())

    async def tell(self, agent: str, call: Call) -> list[str]:
        """Pass on a change that is stored. It holds whether or not they answer, so the worst is a warning."""
        try:
            await self.ask_each(agent, call)
        except UserError as error:
            return [f"The change is stored, but Agent {agent} has yet to confirm it. {error}"]
        return []

    async def freshen(self, *agents: str) -> bool:
        """Catch up if that is quick, and say whether it was."""
        with suppress(TimeoutError, UserError):
            async with asyncio.timeout(2):
                await self.catch_up(*agents)
            return True
        return False


@dataclass(frozen=True)
class Operation:
    method: Literal["GET", "POST"]  # a GET changes nothing
    path: str
    params: type[Any]
    answer: type[Any]
    key: str
    run: Callable[[Backend, Any], Awaitable[object]]
    for_admins: bool


OPERATIONS: list[Operation] = []


async def _record(backend: Backend, path: str, params: msgspec.Struct) -> None:
    fields = msgspec.structs.asdict(params)
    if fields.get("dry_run") or fields.get("last") is False:  # a file's pieces are one change
        return
    details = {name: fields[name] for name in _RECORDED if fields.get(name) is not None}
    with suppress(Unavailable):  # the change is made, and `stop` must work on a full disk
        await backend.write(lambda c: audit.add(c, backend.user.name, path, details, time.time()))
    if path.startswith(_GRANTING):
        await backend.copy_to_home(home_copies.keep_grants)


def operation(
    method: Literal["GET", "POST"], path: str, *, changes: bool = True, private: bool = False, key: str = ""
) -> Callable[[F], F]:
    """Publish `async def run(backend, params: A) -> B` at `/api/<path>`. Both types go into OpenAPI.

    With a `key`, the JSON answer is an object that holds the result under that key.
    A POST is for admins and is recorded, unless it says that it `changes` nothing. A `private` operation
    is for admins too. The function itself is guarded, so this also holds for the dashboard's calls.
    """
    is_change = method == "POST" and changes

    def register(run: F) -> F:
        @wraps(run)
        async def guarded(backend: Backend, params: Any) -> object:
            if is_change or private:
                backend.require_admin()
            answer = await run(backend, params)
            if is_change:
                await _record(backend, path, params)
            return answer

        _, params, answer = get_type_hints(run).values()
        OPERATIONS.append(Operation(method, path, params, answer, key, guarded, is_change or private))
        return cast(F, guarded)

    return register
