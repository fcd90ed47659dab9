"""The public HTTP API. docs/http.md describes it."""

import asyncio
import socket
import time
from functools import lru_cache
from importlib.resources import files
from typing import TypeVar

import msgspec
import rjsmin
from aiohttp import web
from aiohttp.typedefs import Handler

from agents.monitor.beacons import Beacons
from agents.monitor.requests import MAX_BODY_BYTES, ConvertRequest, DecideRequest, ForgetRequest, Senders
from agents.monitor.serving import AdServer
from core.delivery.rate_limit import RateLimit
from core.delivery.rules import UPLOADED_IMAGE
from core.errors import Refusal
from storage import images
from storage.database import Unavailable

T = TypeVar("T")

MAX_HEADER_BYTES = 65_536  # other scripts' cookies can be large, and must not cost an ad
MAX_DECIDING = 500  # more at once than this would each wait a quarter of a second
FORGETS_PER_ADDRESS = 60  # a minute

_HEADERS = {
    "Access-Control-Allow-Origin": "*",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
_SANDBOX = "sandbox allow-scripts allow-popups allow-popups-to-escape-sandbox"


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


async def _body(request: web.Request, kind: type[T]) -> T:
    """JSON whatever the content type, so that browsers need no preflight."""
    try:
        return msgspec.json.decode(await request.read(), type=kind)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise Refusal(f"The body is not valid: {error}") from None


@web.middleware
async def _answer_in_kind(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        response = await handler(request)
    except Unavailable:  # the cause names paths: it is for `status`, not for the public
        response = _json({"error": "The database is not available. Try again: nothing counts twice."}, 503)
    except Refusal as refusal:
        response = _json({"error": str(refusal)}, 400)
    except web.HTTPError as error:
        response = _json({"error": error.text}, error.status)
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


class _Endpoints:
    def __init__(self, server: AdServer) -> None:
        self._server = server
        self._senders = Senders(server.settings.server)
        self.beacons = Beacons(server, self._senders)
        self._tag = rjsmin.jsmin(files(__package__).joinpath("tag.js").read_bytes())
        self._this_turn = 0  # decisions that were waiting when the event loop last looked
        self._forgets = RateLimit(FORGETS_PER_ADDRESS)
        self._image = lru_cache(maxsize=64)(self._load_image)

    async def health(self, request: web.Request) -> web.Response:
        return _json({"status": "degraded" if self._server.recorder.trouble else "ok"})

    async def tag(self, request: web.Request) -> web.Response:
        headers = {"Cache-Control": "public, max-age=3600", "Content-Type": "text/javascript; charset=utf-8"}
        response = web.Response(body=self._tag, headers=headers | {"Vary": "Accept-Encoding"})
        response.enable_compression()
        return response

    async def decide(self, request: web.Request) -> web.Response:
        if not self._this_turn:
            asyncio.get_running_loop().call_soon(self._end_turn)
        self._this_turn += 1
        if self._this_turn + self._server.visitors.loading > MAX_DECIDING:
            raise web.HTTPServiceUnavailable(text="The ad server is overloaded.")
        return _json(
            await self._server.decide(await _body(request, DecideRequest), self._senders.of(request))
        )

    def _end_turn(self) -> None:
        self._this_turn = 0

    async def convert(self, request: web.Request) -> web.Response:
        return _json(await self.beacons.convert(request, await _body(request, ConvertRequest)))

    async def forget(self, request: web.Request) -> web.Response:
        body = await _body(request, ForgetRequest)
        if not self._forgets.allows(self._senders.of(request).address, time.time()):
            raise web.HTTPTooManyRequests(text="Too many requests. Try again in a minute.")
        await self._server.forget(body.visitor)
        return _json({"forgotten": True})  # the same for everyone, so it tells nobody who has been here

    async def frame(self, request: web.Request) -> web.Response:
        ticket, _ = self.beacons.open(request, "click")
        listing = self._server.loaded.snapshot.catalogue.by_offer.get(ticket.offer)
        if listing is None or listing.ad.html is None:
            raise web.HTTPNotFound(text="This ad has ended.")
        click_url = f"{self._server.settings.server.public_url}/v1/click/{request.match_info['token']}"
        html = listing.ad.html.replace("{{click_url}}", click_url)
        page = f'<!doctype html><base target="_blank"><body style="margin:0">{html}'
        headers = {"Content-Security-Policy": _SANDBOX, "Referrer-Policy": "no-referrer"}
        return web.Response(text=page, content_type="text/html", headers=headers)

    async def image(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]
        data = await asyncio.to_thread(self._image, name)
        headers = {"Cache-Control": "public, max-age=31536000, immutable"}
        return web.Response(
            body=data, content_type=images.CONTENT_TYPES[name.rpartition(".")[2]], headers=headers
        )

    def _load_image(self, name: str) -> bytes:
        found = (
            images.blob(name).load(self._server.agent.database) if UPLOADED_IMAGE.fullmatch(name) else None
        )
        if found is None:
            raise web.HTTPNotFound(text="There is no such image.")
        return found.value

    async def preflight(self, request: web.Request) -> web.Response:
        allowed = {"Access-Control-Allow-Headers": "Content-Type", "Access-Control-Max-Age": "86400"}
        return web.Response(status=204, headers=allowed)


async def listen(server: AdServer, listener: socket.socket) -> web.AppRunner:
    endpoints = _Endpoints(server)
    application = web.Application(middlewares=[_answer_in_kind], client_max_size=MAX_BODY_BYTES)
    posts = {"/v1/decide": endpoints.decide, "/v1/convert": endpoints.convert, "/v1/forget": endpoints.forget}
    application.add_routes(
        [
            *(web.post(path, handler) for path, handler in posts.items()),
            *(web.options(path, endpoints.preflight) for path in posts),
            web.get("/v1/impression/{token}", endpoints.beacons.impression),
            web.get("/v1/impression/{token}/viewable", endpoints.beacons.viewable),
            web.get("/v1/click/{token}", endpoints.beacons.click),
            web.get("/v1/frame/{token}", endpoints.frame),
            web.get("/v1/images/{name}", endpoints.image),
            web.get("/tag.js", endpoints.tag),
            web.get("/healthz", endpoints.health),
        ]
    )
    # No access log: it would hold addresses.
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=2, max_field_size=MAX_HEADER_BYTES)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=1024).start()
    return runner
