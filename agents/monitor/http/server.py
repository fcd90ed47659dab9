"""Listening, routing and errors. It is aiohttp's low-level server: an `Application` costs a tenth more."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import TypeVar

import msgspec
from aiohttp import HttpVersion11, web
from multidict import CIMultiDict

from core.common.errors import UserError
from storage.db.database import Unavailable

T = TypeVar("T")

Handler = Callable[..., Awaitable[web.StreamResponse]]  # takes the request, and what stands for the `*`
# By path and method. The third part of a path may be `*`, and after that `**` stands for all the rest.
Routes = Mapping[str, Mapping[str, Handler]]

MAX_BODY_BYTES = 65_536
MAX_HEADER_BYTES = 65_536  # other scripts' cookies can be large, and must not cost an ad

_USUAL = {
    "Access-Control-Allow-Origin": "*",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


def headers(content_type: str | None = None, others: Mapping[str, str] | None = None) -> CIMultiDict[str]:
    """Those of every response, with some more."""
    return CIMultiDict(
        {**_USUAL, **({"Content-Type": content_type} if content_type else {}), **(others or {})}
    )


_JSON = headers("application/json")


def json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, headers=_JSON)


async def body(request: web.BaseRequest, kind: type[T]) -> T:
    """JSON whatever the content type, so that browsers need no preflight."""
    if "Expect" in request.headers and request.version >= HttpVersion11 and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    try:
        return msgspec.json.decode(await request.read(), type=kind)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise UserError(f"The body is not valid: {error}") from None
    except web.RequestPayloadError:
        raise UserError("The body is not what its Content-Encoding or its length says.") from None


async def _answer(routes: Routes, request: web.BaseRequest) -> web.StreamResponse:
    parts = request.path.split("/", 5)
    variable = parts[3:4]
    parts[3:4] = "*" * len(variable)
    methods = routes.get("/".join(parts)) or (parts[4:] and routes.get("/".join([*parts[:4], "**"])))
    if not methods:
        return json({"error": "404: Not Found"}, 404)
    if (handler := methods.get("GET" if request.method == "HEAD" else request.method)) is None:
        response = json({"error": "405: Method Not Allowed"}, 405)
        response.headers["Allow"] = ", ".join(methods)
        return response
    try:
        return await handler(request, *variable)
    except Unavailable:  # the cause names paths: it is for `status`, not for the public
        return json({"error": "The database is not available. Try again: nothing counts twice."}, 503)
    except UserError as error:
        return json({"error": str(error)}, 400)
    except web.HTTPError as error:
        return json({"error": error.text}, error.status)


async def listen(routes: Routes, listener: socket.socket) -> web.ServerRunner:
    server = web.Server(
        partial(_answer, routes),
        request_factory=partial(
            web.BaseRequest, loop=asyncio.get_running_loop(), client_max_size=MAX_BODY_BYTES
        ),
        access_log=None,  # it would hold addresses
        max_field_size=MAX_HEADER_BYTES,
    )
    runner = web.ServerRunner(server, shutdown_timeout=2)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=1024).start()
    return runner
