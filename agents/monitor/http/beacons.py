"""The endpoints that count: impressions, what follows them, and clicks."""

import asyncio
import time
from base64 import b64decode
from contextlib import suppress
from functools import cache
from typing import Annotated, Literal

import msgspec
from aiohttp import web
from msgspec.structs import replace
from multidict import CIMultiDict

from agents.monitor.http.clients import Clients, is_speculative
from agents.monitor.http.server import body, headers, json
from agents.monitor.requests import Client
from agents.monitor.serving.ad_server import AdServer
from agents.monitor.serving.presenting import macro_values
from agents.monitor.tracking.counting import Beacon, report_key_of_token
from core.billing.tokens import TrackingToken
from core.campaigns.clicks import Landing, named_hosts, split_link
from core.campaigns.terms import BillingTerms
from core.common.clock import apart
from core.common.errors import UserError
from core.common.events import FOLLOW_UPS, Kind
from core.reporting.tallies import Reason, ReportKey, quarter_of
from storage.db.database import Unavailable

OUTCOME = "X-Smarttarget-Outcome"
MAX_LINKS = 20  # in one call. The tag knows it too

PIXEL = b64decode("R0lGODlhAQABAIAAAAAAAAAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==")  # a clear 1x1 GIF


class ImpressionsRequest(msgspec.Struct, frozen=True):
    links: Annotated[list[str], msgspec.Meta(max_length=MAX_LINKS)]


@cache
def _pixel_headers(outcome: str) -> CIMultiDict[str]:
    return headers("image/gif", {OUTCOME: outcome})


def appended_to(request: web.BaseRequest) -> tuple[str, str]:
    """A click link's token, and the address that follows it. It is read undecoded, with its query."""
    return split_link(request.raw_path.split("/", 3)[-1])


class Beacons:
    def __init__(self, server: AdServer, clients: Clients) -> None:
        self._server, self._clients = server, clients
        billing = server.settings.billing
        retention_s = server.settings.privacy.retention_days * 86_400  # past it, a replay could not be told
        self._expiry_s = {
            Kind.IMPRESSION: min(billing.impression_expiry_s, retention_s),
            Kind.CLICK: min(billing.click_expiry_s, retention_s),
            **dict.fromkeys(FOLLOW_UPS, min(billing.click_expiry_s, retention_s)),
        }

    async def impression(self, request: web.BaseRequest, signed: str) -> web.Response:
        return await self.pixel(Kind.IMPRESSION, request, signed)

    async def viewable(self, request: web.BaseRequest, signed: str) -> web.Response:
        return await self.pixel(Kind.VIEWABLE, request, signed)

    async def pixel(self, kind: Kind, request: web.BaseRequest, signed: str) -> web.Response:
        """An impression, or something that follows it."""
        outcome = await self._count(request, kind, *await self.open(request, signed, "impression"))
        return web.Response(body=PIXEL, headers=_pixel_headers(outcome))

    async def impressions(self, request: web.BaseRequest) -> web.Response:
        """Several links at once, and in one commit. Each has the outcome that a GET of it would have."""
        links = (await body(request, ImpressionsRequest)).links
        return json({"outcomes": await asyncio.gather(*(self._outcome(request, link) for link in links))})

    async def _outcome(self, request: web.BaseRequest, link: str) -> str:
        path = link.partition("?")[0].rpartition("/v1/")[2]
        if path.startswith("preview/"):
            return "preview"
        signed = path.removeprefix("impression/").removesuffix("/viewable")
        try:
            token, terms = await self.open(request, signed, "impression")
        except Unavailable:
            raise
        except UserError:
            return Reason.BAD_SIGNATURE
        kind = Kind.VIEWABLE if path.endswith("/viewable") else Kind.IMPRESSION
        return await self._count(request, kind, token, terms)

    async def click(self, request: web.BaseRequest, _: str) -> web.Response:
        return await self.follow(request, *appended_to(request))

    async def follow(self, request: web.BaseRequest, signed: str, appended: str = "") -> web.Response:
        token, terms = await self.open(request, signed, "click")
        outcome = "not_stored"
        with suppress(Unavailable):  # the reader gets where they were going, and the recorder tries again
            outcome = await self._count(request, Kind.CLICK, token, terms)
        values = macro_values(token, terms, self._server.signer)
        url = self._landing(token, terms, is_chained=bool(appended)).destination(appended, values)
        return web.Response(status=302, headers=headers(None, {"Location": url, OUTCOME: outcome}))

    def _landing(self, token: TrackingToken, terms: BillingTerms, *, is_chained: bool) -> Landing:
        """Of an ad that has ended, only the landing address is known."""
        if not is_chained:
            return Landing(terms.url, terms.tracks_conversions)
        if creative := self._server.loaded.snapshot.catalogue.by_terms.get(token.terms_id):
            return Landing.of_ad(creative.ad, terms.tracks_conversions)
        return Landing(terms.url, terms.tracks_conversions, named_hosts(terms.url))

    async def open(
        self, request: web.BaseRequest, signed: str, purpose: Literal["impression", "click"]
    ) -> tuple[TrackingToken, BillingTerms]:
        token = self._server.signer.verify(signed, purpose, TrackingToken)
        terms = await self._server.terms(token.terms_id) if token else None
        if token is None or terms is None:
            if not is_speculative(request):
                self._server.recorder.reject(ReportKey(quarter_of(time.time())), Reason.BAD_SIGNATURE)
            raise UserError("This link is damaged, or was not made by this server.")
        return token, terms

    async def _count(
        self, request: web.BaseRequest, kind: Kind, token: TrackingToken, terms: BillingTerms
    ) -> str:
        if is_speculative(request):
            return "speculative"
        client, now = self._clients.of(request), time.time()
        server, reason = self._server, self._reason_against(kind, token, client, now)
        placements = server.placements
        placement = (
            placements.known(token.placement) if reason else placements.shown(token.placement, client, now)
        )
        # Nothing needs to know who saw or played how much of an ad.
        visitor = None if client.gpc or kind in FOLLOW_UPS else token.visitor
        token = replace(token, placement=placement, visitor=visitor)
        if reason:
            return (
                reason
                if kind in FOLLOW_UPS
                else server.recorder.reject(report_key_of_token(token, now), reason)
            )
        reason = await server.recorder.count(Beacon(kind, token, terms, client))
        if kind is Kind.IMPRESSION and not reason:
            server.unshown.show(token, terms.campaign, client, now)
        return reason or "counted"

    def _reason_against(self, kind: Kind, token: TrackingToken, client: Client, now: float) -> Reason | None:
        """Those that can be told without the database."""
        if client.bot or token.bot:
            return Reason.BOT
        if self._server.settings.sites and not token.site:
            return Reason.FOREIGN_PAGE
        return Reason.EXPIRED if apart(token.at, now) > self._expiry_s[kind] else None
