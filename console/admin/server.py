"""The admin server's process."""

import asyncio
import hmac
import logging
import socket
from functools import partial

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from agents.runtime.bus import ZeroMqBus
from agents.runtime.caller import Caller
from agents.runtime.vitals import Vitals
from console.admin import campaigns, experiments, learning, people, processes, reports  # noqa: F401  (they declare operations)
from console.admin.operation import OPERATIONS, Backend, Operation
from console.home import Home
from core.errors import Refusal
from core.settings import Settings
from storage.database import Database, Unavailable

MAX_BODY_BYTES = 32_000_000

log = logging.getLogger("admin")


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


async def _perform(operation: Operation, backend: Backend, request: web.Request) -> web.Response:
    try:
        if operation.method == "GET":
            given = msgspec.convert(dict(request.query), operation.given, strict=False)
        else:
            given = msgspec.json.decode(await request.read() or b"{}", type=operation.given)
    except msgspec.DecodeError as error:
        raise Refusal(f"The request is not valid: {error}") from None
    return _json(await operation.run(backend, given))


def application(backend: Backend, token: str) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        shown = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(shown, f"Bearer {token}".encode()):
            return _json(
                {"error": "The token is missing or wrong. It is in the home folder's admin-token."}, 401
            )
        try:
            return await handler(request)
        except Refusal as refusal:
            return _json({"error": str(refusal)}, 503 if isinstance(refusal, Unavailable) else 400)
        except web.HTTPError as error:
            return _json({"error": error.text}, error.status)
        except Exception as error:
            log.exception("%s failed", request.path)
            return _json({"error": f"The admin server failed ({error!r}). Its log has the details."}, 500)

    app = web.Application(middlewares=[guard], client_max_size=MAX_BODY_BYTES)
    for each in OPERATIONS:
        app.router.add_route(each.method, f"/api/{each.path}", partial(_perform, each, backend))
    return app


async def serve(
    app: web.Application, listener: socket.socket, vitals: Vitals, ready: asyncio.Event | None = None
) -> None:
    """Serve until the supervisor says to stop. The process counts as running once it is `ready`."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    while not vitals.should_stop():
        if ready is None or ready.is_set():
            vitals.beat()
        await asyncio.sleep(0.5)
    await runner.cleanup()


def run_admin(home: Home, settings: Settings, listener: socket.socket, vitals: Vitals) -> int:
    async def main() -> None:
        backend = Backend(home, settings, Database(home.path), Caller(ZeroMqBus))
        await serve(application(backend, home.admin_token()), listener, vitals)
        backend.caller.close()

    asyncio.run(main())
    return 0
