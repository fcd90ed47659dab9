"""The tag's word that a slot went to backfill."""

import time
from typing import Annotated
from zoneinfo import ZoneInfo

import msgspec
from aiohttp import web

from agents.monitor.http.clients import Clients
from agents.monitor.http.server import body, headers
from agents.monitor.requests import MAX_FLOOR
from agents.monitor.serving.ad_server import AdServer
from core.campaigns.schedule import day_at
from core.common.money import MILLION
from core.common.rate_limit import RateLimit
from core.reporting.backfill import BackfillKey, Source, Tally

REPORTS_PER_ADDRESS = 120  # a minute


class BackfillRequest(msgspec.Struct, frozen=True):
    page_view: str
    placement: Annotated[str, msgspec.Meta(max_length=200)]
    source: Source
    bid: Annotated[float, msgspec.Meta(ge=0, le=MAX_FLOOR)] | None = None  # for a thousand


class Backfill:
    def __init__(self, server: AdServer, clients: Clients) -> None:
        self._server, self._clients = server, clients
        self._limit = RateLimit(REPORTS_PER_ADDRESS)

    async def report(self, request: web.BaseRequest) -> web.Response:
        """The answer is the same whether or not it is believed."""
        said, server = await body(request, BackfillRequest), self._server
        client, now, billing = self._clients.of(request), time.time(), server.settings.billing
        page_view = server.signer.verify(said.page_view, "open page", list)
        if (
            not (client.bot or server.is_foreign(client))
            and page_view
            and self._limit.allows(client.address, now)
        ):
            bid = round((said.bid or 0) * MILLION) if said.source == "prebid" else 0
            day = str(day_at(now, ZoneInfo(billing.timezone)))
            placement = server.placements.known(said.placement.lower())
            key = BackfillKey(day, placement, billing.currency, said.source, bid.bit_length())
            server.recorder.note_backfill(key, Tally(1, bid))
        return web.Response(status=204, headers=headers())
