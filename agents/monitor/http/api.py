"""The public HTTP API. docs/reference/http.md describes it."""

import asyncio
import time
from functools import lru_cache

from aiohttp import web
from msgspec.structs import replace

from agents.monitor.http import tag
from agents.monitor.http.backfill import Backfill
from agents.monitor.http.beacons import Beacons
from agents.monitor.http.clients import Clients, is_prefetch
from agents.monitor.http.conversions import Conversions, ConvertRequest
from agents.monitor.http.frames import Frames
from agents.monitor.http.media import MediaFiles
from agents.monitor.http.newsletters import Newsletters
from agents.monitor.http.players import for_players
from agents.monitor.http.previews import Previews
from agents.monitor.http.server import Routes, body, headers, json
from agents.monitor.http.vast import Vast
from agents.monitor.requests import DecideRequest, ForgetRequest
from agents.monitor.serving.ad_server import AdServer
from core.campaigns.previews import MARK
from core.campaigns.rules import UPLOADED_IMAGE
from core.common.rate_limit import RateLimit
from storage.campaigns import images

MAX_DECIDING = 500  # more at once than this would each wait a quarter of a second
FORGETS_PER_ADDRESS = 60  # a minute


class Endpoints:
    def __init__(self, server: AdServer) -> None:
        self._server = server
        self._clients = Clients(server.settings.server)
        self._beacons = Beacons(server, self._clients)
        self._conversions = Conversions(server, self._clients)
        self._previews = Previews(server)
        self._media = MediaFiles(
            server.agent.database, server.agent.context.home, server.settings.server.public_url
        )
        self._frames = Frames(server, self._beacons, self._previews, self._media)
        self._newsletters = Newsletters(server, self.image)
        self._backfill = Backfill(server, self._clients)
        self._tag, self._modules = tag.script(), tag.modules(server.settings.billing.currency)
        self._vast = Vast(server, self._clients, self._beacons, self._media)
        self._deciding = 0
        self._forgets = RateLimit(FORGETS_PER_ADDRESS)
        self._image = lru_cache(maxsize=64)(self._load_image)

    def tidy(self) -> None:
        self._clients.forget()
        self._newsletters.clients.forget()
        self._server.tidy()

    def routes(self) -> Routes:
        return {
            "/v1/decide": {"POST": self.decide, "OPTIONS": self.preflight},
            "/v1/convert": {"POST": self.convert, "OPTIONS": self.preflight},
            "/v1/backfill": {"POST": self._backfill.report, "OPTIONS": self.preflight},
            "/v1/forget": {"POST": self.forget, "OPTIONS": self.preflight},
            "/v1/impressions": {"POST": self._beacons.impressions, "OPTIONS": self.preflight},
            "/v1/impression/*": {"GET": self._beacons.impression},
            "/v1/impression/*/viewable": {"GET": self._beacons.viewable},
            "/v1/click/*": {"GET": self._beacons.click},
            "/v1/click/*/**": {"GET": self._beacons.click},
            "/v1/frame/*": {"GET": self._frames.served},
            "/v1/preview/*/impression": {"GET": self._previews.seen},
            "/v1/preview/*/impression/viewable": {"GET": self._previews.seen},
            "/v1/preview/*/**": {"GET": self._previews.click},
            "/v1/preview/*/frame": {"GET": self._frames.previewed},
            "/v1/trial/*": {"GET": self._previews.trial},
            "/v1/trial/*/**": {"GET": self._previews.trial},
            "/v1/email/*": {"GET": self._newsletters.answer},
            "/v1/images/*": {"GET": self.image},
            "/v1/media/*": for_players(self._media.clip),
            "/v1/media/*/**": {"GET": self._media.in_bundle},
            "/v1/tag/*": {"GET": self.tag},
            "/tag.js": {"GET": self.tag},
            **self._vast.routes(),
            "/healthz": {"GET": self.health},
            "/livez": {"GET": self.alive},
        }

    async def health(self, request: web.BaseRequest) -> web.Response:
        """For balancers. A lone node that can't write stays in: no other could serve its readers better."""
        is_cut_off = self._server.deployment.is_cut_off()
        status = "degraded" if is_cut_off or self._server.recorder.trouble else "ok"
        return json({"status": status}, 503 if is_cut_off else 200)

    async def alive(self, request: web.BaseRequest) -> web.Response:
        return json({"status": "alive"})

    async def tag(self, request: web.BaseRequest, module: str | None = None) -> web.Response:
        """A browser may use a stale copy, so that backfill works while the server is away."""
        if (code := self._tag if module is None else self._modules.get(module)) is None:
            raise web.HTTPNotFound(text="The tag has no such module.")
        lasting = "public, max-age=3600, stale-while-revalidate=86400"
        caching = {"Cache-Control": lasting, "Vary": "Accept-Encoding"}
        response = web.Response(body=code, headers=headers("text/javascript; charset=utf-8", caching))
        response.enable_compression()
        return response

    async def decide(self, request: web.BaseRequest) -> web.Response:
        asked = await body(request, DecideRequest)
        if self._deciding >= MAX_DECIDING:
            return json({"error": "The ad server is overloaded."}, 503)
        if MARK in asked.url and (preview := await self._previews.decide(asked)):
            return json(preview)
        client = self._clients.of(request)
        if is_prefetch(request):  # nobody may ever see the page
            client = replace(client, bot=True)
        self._deciding += 1
        try:
            # Requests that came together are read, then decided, then answered. Doing one kind of work
            # at a time keeps the processor's caches warm, and shows how many are waiting.
            await asyncio.sleep(0)
            answer = await self._server.decide(asked, client)
            await asyncio.sleep(0)
        finally:
            self._deciding -= 1
        return json(answer)

    async def convert(self, request: web.BaseRequest) -> web.Response:
        return json(await self._conversions.convert(request, await body(request, ConvertRequest)))

    async def forget(self, request: web.BaseRequest) -> web.Response:
        asked = await body(request, ForgetRequest)
        if not self._forgets.allows(self._clients.of(request).address, time.time()):
            raise web.HTTPTooManyRequests(text="Too many requests. Try again in a minute.")
        await self._server.erase(self._server.key_of(asked.visitor))
        return json({"forgotten": True})  # the same for everyone, so it tells nobody who has been here

    async def image(self, request: web.BaseRequest, name: str) -> web.Response:
        data = await asyncio.to_thread(self._image, name)
        caching = {"Cache-Control": "public, max-age=31536000, immutable"}
        return web.Response(
            body=data, headers=headers(images.CONTENT_TYPES[name.rpartition(".")[2]], caching)
        )

    def _load_image(self, name: str) -> bytes:
        found = (
            images.blob(name).load(self._server.agent.database) if UPLOADED_IMAGE.fullmatch(name) else None
        )
        if found is None:
            raise web.HTTPNotFound(text="There is no such image.")
        return found.value

    async def preflight(self, request: web.BaseRequest) -> web.Response:
        allowed = {"Access-Control-Allow-Headers": "Content-Type", "Access-Control-Max-Age": "86400"}
        return web.Response(status=204, headers=headers(None, allowed))
