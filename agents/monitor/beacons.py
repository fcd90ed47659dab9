"""The endpoints that count: impressions, their viewability, and clicks."""

import time
from base64 import b64decode
from contextlib import suppress
from functools import cache
from string import punctuation
from typing import Literal
from urllib.parse import quote

from aiohttp import web
from msgspec.structs import replace
from multidict import CIMultiDict

from agents.monitor.counting import Beacon, cell_of_ticket
from agents.monitor.http import headers
from agents.monitor.requests import Sender, Senders, is_speculative
from agents.monitor.serving import AdServer
from core.clock import apart
from core.delivery.offers import Offer
from core.delivery.tallies import Cell, Reason, quarter_of
from core.delivery.tokens import ClickId, Ticket
from core.errors import Refusal
from core.events import Kind
from storage.database import Unavailable

OUTCOME = "X-Smarttarget-Outcome"

_PIXEL = b64decode("R0lGODlhAQABAIAAAAAAAAAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==")  # a clear 1x1 GIF


@cache
def _pixel_headers(outcome: str) -> CIMultiDict[str]:
    return headers("image/gif", {OUTCOME: outcome})


def _with_parameter(url: str, parameter: str) -> str:
    address, mark, fragment = url.partition("#")
    return f"{address}{'&' if '?' in address else '?'}{parameter}{mark}{fragment}"


class Beacons:
    def __init__(self, server: AdServer, senders: Senders) -> None:
        self._server, self._senders = server, senders
        billing = server.settings.billing
        retention_s = server.settings.privacy.retention_days * 86_400  # past it, a replay could not be told
        self._expiry_s = {
            Kind.IMPRESSION: min(billing.impression_expiry_s, retention_s),
            Kind.CLICK: min(billing.click_expiry_s, retention_s),
            Kind.VIEWABLE: min(billing.click_expiry_s, retention_s),
        }

    async def impression(self, request: web.BaseRequest, token: str) -> web.Response:
        outcome = await self._count(request, Kind.IMPRESSION, *await self.open(request, token, "impression"))
        return web.Response(body=_PIXEL, headers=_pixel_headers(outcome))

    async def viewable(self, request: web.BaseRequest, token: str) -> web.Response:
        outcome = await self._count(request, Kind.VIEWABLE, *await self.open(request, token, "impression"))
        return web.Response(body=_PIXEL, headers=_pixel_headers(outcome))

    async def click(self, request: web.BaseRequest, token: str) -> web.Response:
        ticket, offer = await self.open(request, token, "click")
        outcome = "not_stored"
        with suppress(Unavailable):  # the reader still gets where they were going
            outcome = await self._count(request, Kind.CLICK, ticket, offer)
        url = quote(offer.url, safe=punctuation)
        if offer.tracks_conversions:
            [click_id] = self._server.signer.sign(
                ClickId(ticket.serial, ticket.offer, time.time()), "conversion"
            )
            url = _with_parameter(url, f"click_id={click_id}")
        return web.Response(status=302, headers=headers(None, {"Location": url, OUTCOME: outcome}))

    async def open(
        self, request: web.BaseRequest, token: str, purpose: Literal["impression", "click"]
    ) -> tuple[Ticket, Offer]:
        ticket = self._server.signer.verify(token, purpose, Ticket)
        offer = await self._server.offer(ticket.offer) if ticket else None
        if ticket is None or offer is None:
            if not is_speculative(request):
                self._server.recorder.reject(Cell(quarter_of(time.time())), Reason.BAD_SIGNATURE)
            raise Refusal("This link is damaged, or was not made by this server.")
        return ticket, offer

    async def _count(self, request: web.BaseRequest, kind: Kind, ticket: Ticket, offer: Offer) -> str:
        if is_speculative(request):
            return "speculative"
        sender, now = self._senders.of(request), time.time()
        server, reason = self._server, self._reason_against(kind, ticket, sender, now)
        placements = server.placements
        placement = (
            placements.known(ticket.placement) if reason else placements.shown(ticket.placement, sender, now)
        )
        # Nothing needs to know who saw an ad in full.
        visitor = None if sender.gpc or kind is Kind.VIEWABLE else ticket.visitor
        ticket = replace(ticket, placement=placement, visitor=visitor)
        if reason:
            return (
                reason
                if kind is Kind.VIEWABLE
                else server.recorder.reject(cell_of_ticket(ticket, now), reason)
            )
        reason = await server.recorder.count(Beacon(kind, ticket, offer, sender))
        if kind is Kind.IMPRESSION and not reason:
            server.unshown.show(ticket, offer.campaign, sender, now)
        return reason or "counted"

    def _reason_against(self, kind: Kind, ticket: Ticket, sender: Sender, now: float) -> Reason | None:
        """Those that can be told without the database."""
        if sender.bot or ticket.bot:
            return Reason.BOT
        if self._server.settings.sites and not ticket.site:
            return Reason.FOREIGN_PAGE
        return Reason.EXPIRED if apart(ticket.at, now) > self._expiry_s[kind] else None
