"""The admin server's process."""

import asyncio
import logging
import socket
from collections.abc import Callable
from functools import partial

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from agents.monitor.http.server import MAX_HEADER_BYTES
from agents.runtime.caller import Caller
from agents.runtime.host import Wiring
from agents.runtime.memory import release_freed_memory, share_one_heap
from agents.runtime.vitals import PULSE_S, RESTART, Vitals
from console import dashboard
from console.admin import access, openapi, plan, previews, privacy  # noqa: F401 (the dashboard imports the others)
from console.admin.home_copies import copy_to_home_forever
from console.admin.mail import send_mail_forever
from console.admin.metrics import metrics
from console.admin.operation import OPERATIONS, STATUSES, Backend, Operation, too_large
from console.admin.origins import check_browser
from console.admin.registry import NodeRegistry
from console.admin.report_csv import report_csv
from console.admin.statements import file_closed_months_forever
from console.daemon.home import Home
from console.dashboard.login import ask_to_log_in
from core.common.errors import UserError
from core.common.rate_limit import RateLimit

MAX_BODY_BYTES = 32_000_000

log = logging.getLogger("admin")


def _security_headers(public_url: str) -> dict[str, str]:
    return {
        "Content-Security-Policy": (
            f"default-src 'self'; img-src 'self' data: {public_url}/v1/images/; object-src 'none'; "
            "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
        ),
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "same-origin",  # under no-referrer, our own forms would send `Origin: null`
        "X-Content-Type-Options": "nosniff",
        "X-Robots-Tag": "noindex",
    }


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


async def _perform(operation: Operation, backend: Backend, request: web.Request) -> web.Response:
    backend = backend.acting_as(request[access.USER])
    if operation.for_admins:
        backend.require_admin()  # before the body is read
    try:
        if operation.method == "GET":
            params = msgspec.convert(dict(request.query), operation.params, strict=False)
        elif request.content_type == "application/msgpack":
            params = msgspec.msgpack.decode(await request.read(), type=operation.params)
        else:
            params = msgspec.json.decode(await request.read() or b"{}", type=operation.params)
    except msgspec.DecodeError as error:
        raise UserError(f"The request is not valid: {error}") from None
    answer = await operation.run(backend, params)
    return _json({operation.key: answer} if operation.key else answer)


def _failure(request: web.Request, text: str, status: int) -> web.Response:
    is_api = request.path.startswith("/api/")
    return _json({"error": text}, status) if is_api else web.Response(text=text, status=status)


async def _turn_away(backend: Backend, request: web.Request) -> web.Response:
    if not request.path.startswith(("/api/", "/metrics")):
        return await ask_to_log_in(backend, request)
    text = "The token is missing, wrong or revoked. The owner's is in the home folder's admin-token."
    response = _failure(request, text, 401)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def application(backend: Backend) -> web.Application:
    server = backend.settings.server

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        path = request.rel_url.path_safe  # as the router reads it
        try:
            if path == "/login":
                check_browser(request, server.admin_url)
            elif not path.startswith(("/assets/", "/share/")):
                if not (user := await access.identify(backend, request)):
                    return await _turn_away(backend, request)
                request[access.USER] = user
            return await handler(request)
        except UserError as error:
            return _failure(request, str(error), STATUSES.get(type(error), 400))
        except web.HTTPRequestEntityTooLarge:
            return _failure(request, too_large(request), 413)
        except web.HTTPException as error:
            if not path.startswith("/api/"):
                raise
            return _json({"error": error.text}, error.status)
        except Exception as error:
            log.exception("%s failed", request.match_info.route.resource)  # the path may hold a secret
            cause = f" ({error!r})" if access.USER in request else ""
            return _failure(request, f"The admin server failed{cause}. Its log has the details.", 500)

    async def protect(request: web.Request, response: web.StreamResponse) -> None:
        for name, value in headers.items():
            response.headers.setdefault(name, value)
        response.headers.setdefault(
            "Cache-Control", "no-cache" if request.path.startswith("/assets/") else "no-store"
        )

    headers = _security_headers(server.public_url)
    app = web.Application(middlewares=[guard], client_max_size=MAX_BODY_BYTES)
    app[access.FAILURES] = RateLimit(access.FAILURES_A_MINUTE)
    app.on_response_prepare.append(protect)
    app.router.add_get("/metrics", partial(metrics, backend))
    app.router.add_get("/api/report.csv", partial(report_csv, backend))
    for each in OPERATIONS:
        app.router.add_route(each.method, f"/api/{each.path}", partial(_perform, each, backend))
    app.add_routes(dashboard.routes(backend))
    return app


async def serve(
    app: web.Application,
    listener: socket.socket,
    vitals: Vitals,
    ready: asyncio.Event | None = None,
    is_over: Callable[[], bool] = lambda: False,
) -> None:
    """Serve until the supervisor says to stop. The process counts as running once it is `ready`."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5, max_field_size=MAX_HEADER_BYTES)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    while not (vitals.should_stop() or is_over()):
        if running := ready is None or ready.is_set():
            vitals.beat()
        release_freed_memory()
        await vitals.rest(PULSE_S if running else 0.2)
    await runner.cleanup()


def run_admin(home: Home, wiring: Wiring, listener: socket.socket, vitals: Vitals) -> int:
    share_one_heap()
    database = wiring.open_database()

    async def main() -> None:
        database.attach()
        backend = Backend(
            home, wiring.settings, database, Caller(wiring.connect, database), NodeRegistry(home, database)
        )
        jobs = (
            backend.registry.report_forever(),
            file_closed_months_forever(backend),
            copy_to_home_forever(backend),
            send_mail_forever(backend),
        )
        tasks = [asyncio.create_task(job) for job in jobs]
        await serve(application(backend), listener, vitals, is_over=database.is_deposed)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        backend.caller.close()

    # glibc sizes what it keeps by the largest block freed. It would otherwise hand back the buffers of each
    # piece of an import, and fault them in again for the next.
    bytes(MAX_BODY_BYTES // 4)
    asyncio.run(main())
    return RESTART if database.is_deposed() else 0
