"""A page opened by a preview link. Nothing here is counted, billed, reserved or learned."""

import asyncio
import time
from typing import Any

from aiohttp import web
from msgspec.structs import replace

from agents.monitor.http.beacons import appended_to
from agents.monitor.http.server import headers
from agents.monitor.http.verdicts import VERDICT_POLICY, Trial, verdict_page
from agents.monitor.requests import DecideRequest
from agents.monitor.serving.ad_server import AdServer
from agents.monitor.serving.presenting import trial_values, with_links
from core.campaigns.clicks import Landing
from core.campaigns.creatives import Creative
from core.campaigns.previews import MARK, Ticket
from core.campaigns.rules import Campaign
from core.campaigns.sizes import Fitting
from core.targeting.eligibility import Slot
from storage.campaigns import images

_WHY = "This is a preview. Only those who have this link see it, and nothing is counted."


def _is_placed_in(campaign: Campaign, slot: Slot) -> bool:
    wanted, barred = (
        {p.lower() for p in side.placements} for side in (campaign.target, campaign.target.exclude)
    )
    return slot.placement not in barred and (not wanted or slot.placement in wanted)


class Previews:
    def __init__(self, server: AdServer) -> None:
        self._server = server

    def _ticket(self, signed: str) -> Ticket | None:
        ticket = self._server.signer.verify(signed, "preview", Ticket)
        return ticket if ticket and time.time() < ticket.expires_at else None

    async def _creatives(self, ticket: Ticket) -> list[Creative]:
        rules = self._server.loaded.snapshot.catalogue.rules
        found = [campaign for campaign in rules.campaigns if campaign.id == ticket.campaign]
        pixels = await asyncio.to_thread(images.pixels, self._server.agent.database, found)
        return [
            Creative.of(c, ad, pixels, rules.advertiser(c.advertiser).title)
            for c in found
            for ad in c.ads
            if ticket.ad in (None, ad.id)
        ]

    async def decide(self, request: DecideRequest) -> dict[str, Any] | None:
        """Its ads go where their sizes and placements fit. None if the link is damaged or has expired."""
        if (ticket := self._ticket(request.url.rpartition(MARK)[2])) is None:
            return None
        creatives = [each for each in await self._creatives(ticket) if ticket.ad or not each.ad.paused]
        creatives = [each for each in creatives if "web" in each.content.channels]
        fitting, placed = Fitting([each.content.banner for each in creatives]), set(request.ads_nearby or ())
        slots = []
        for asked in request.slots:
            slot, ad = asked.slot({}), None
            misfits = fitting.misfits(slot.sizes, slot.width, slot.height)
            for creative, is_misfit in zip(creatives, misfits, strict=True):
                names = creative.campaign.id, creative.ad.id
                if not is_misfit and names not in placed and _is_placed_in(creative.campaign, slot):
                    placed.add(names)
                    ad = self._present(creative, ticket)
                    break
            slots.append({"id": asked.id, "ad": ad})
        return {"mode": "contextual", "page_view": "preview", "slots": slots}

    def _present(self, creative: Creative, ticket: Ticket) -> dict[str, Any]:
        [signed] = self._server.signer.sign(replace(ticket, ad=creative.ad.id), "preview")
        base = f"{self._server.settings.server.public_url}/v1"
        own = f"{base}/preview/{signed}"
        return with_links(creative, base, f"{own}/impression", f"{own}/click", f"{own}/frame", _WHY)

    async def creative(self, signed: str) -> Creative:
        if not ((ticket := self._ticket(signed)) and (found := await self._creatives(ticket))):
            raise web.HTTPNotFound(text="This preview has expired, or its ad is gone.")
        return found[0]

    async def seen(self, request: web.BaseRequest, signed: str) -> web.Response:
        return web.Response(status=204, headers=headers())

    async def click(self, request: web.BaseRequest, signed: str) -> web.Response:
        if not request.path.split("/")[4].startswith("click"):
            raise web.HTTPNotFound
        creative = await self.creative(signed)
        landing = Landing.of_ad(creative.ad, creative.terms.tracks_conversions)
        url = landing.destination(appended_to(request)[1], trial_values(creative.campaign.id, creative.ad.id))
        return web.Response(status=302, headers=headers(None, {"Location": url}))

    async def trial(self, request: web.BaseRequest, _: str) -> web.Response:
        """A click on an ad that the dashboard is running, which may never have been saved."""
        signed, appended = appended_to(request)
        trial = self._server.signer.verify(signed, "click trial", Trial)
        if trial is None or trial.expires_at < time.time():
            raise web.HTTPNotFound(text="This test has expired. Run the ad again.")
        page = verdict_page(trial.landing, appended, trial_values(trial.campaign, trial.ad))
        confined = {"Content-Security-Policy": VERDICT_POLICY, "Referrer-Policy": "no-referrer"}
        return web.Response(text=page, headers=headers("text/html; charset=utf-8", confined))
