"""The list of campaigns, and each one's page with its ads."""

import asyncio
from collections import Counter

import msgspec
from aiohttp import web

from agents.runtime.calls import PauseCampaign
from console.admin import campaigns, reports, standings
from console.admin.operation import Given
from console.dashboard import delivery, fields
from console.dashboard.visit import Visit, page, redirect
from core.campaigns.rules import UPLOADED_IMAGE, Ad, Campaign
from core.common.errors import UserError
from storage.campaigns import images

_SORTS = ("impressions", "clicks", "ctr", "spend")

# An advertiser's markup may look as it likes, but runs no script and loads nothing.
_FRAME_POLICY = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
)


@page("/campaigns")
async def listing(visit: Visit) -> web.Response:
    everything = (await standings.campaigns(visit.backend, Given()))["campaigns"]
    ads = {}
    if visit.asked("q"):
        shown = await campaigns.show(visit.backend, campaigns.SomeVersion())
        ads = {c.id: " ".join(f"{ad.id} {ad.title}" for ad in c.ads) for c in shown["campaigns"]}
    rows = visit.matching(everything, lambda row: f"{row['id']} {row['advertiser']} {ads.get(row['id'], '')}")
    rows = [row for row in rows if visit.asked("state") in ("", row["state"])]
    sort = visit.asked("sort")
    rows.sort(key=lambda row: (-(row[sort] or 0) if sort in _SORTS else 0, row["id"].casefold()))
    states = Counter(row["state"] for row in everything)
    return visit.render("campaigns.html", sheet=visit.sheet(rows), states=states, everything=everything)


@page("/campaigns/show")
async def show(visit: Visit) -> web.Response:
    standing = await standings.campaign(visit.backend, visit.given(standings.OneCampaign))
    campaign: Campaign = standing["rules"]
    delivered = await delivery.as_asked(visit, campaign=campaign.id)
    query = reports.Query(by="ad", campaign=campaign.id, first=delivered.first)
    written = msgspec.to_builtins(campaign)
    return visit.render(
        "campaign.html",
        standing=standing,
        campaign=campaign,
        terms=[(field, text) for field in fields.CAMPAIGN if (text := field.shown(written))],
        delivery=delivered,
        periods=delivery.PERIODS,
        by_ad={row["ad"]: row for row in (await reports.report(visit.backend, query))["rows"]},
        sheet=visit.sheet(visit.matching(campaign.ads, lambda ad: f"{ad.id} {ad.title} {ad.text}"), 12),
    )


async def _ad(visit: Visit) -> tuple[Campaign, Ad]:
    asked = visit.given(standings.OneAd)
    campaign = (await standings.campaign(visit.backend, asked))["rules"]
    return campaign, standings.find_ad(campaign, asked.ad)


@page("/campaigns/ad")
async def ad(visit: Visit) -> web.Response:
    campaign, found = await _ad(visit)
    suited = await standings.suited_pages(visit.backend, visit.given(standings.OneAd))
    return visit.render("ad.html", campaign=campaign, ad=found, **suited)


@page("/campaigns/frame")
async def frame(visit: Visit) -> web.Response:
    _, found = await _ad(visit)
    text = f'<!doctype html><body style="margin:0">{found.html or ""}'
    return web.Response(
        text=text, content_type="text/html", headers={"Content-Security-Policy": _FRAME_POLICY}
    )


@page("/campaigns/image")
async def image(visit: Visit) -> web.Response:
    """From here, since the operator's browser may not reach the ad server."""
    name, database = visit.asked("name"), visit.backend.database
    is_name = UPLOADED_IMAGE.fullmatch(name)
    found = await asyncio.to_thread(images.blob(name).load, database) if is_name else None
    if found is None:
        raise UserError("There is no such image.")
    return web.Response(body=found.value, content_type=images.CONTENT_TYPES[name.rpartition(".")[2]])


@page("/campaigns/pause", "POST")
async def pause(visit: Visit) -> web.Response:
    call = await visit.posted(PauseCampaign)
    await campaigns.pause(visit.backend, call)
    return redirect("/campaigns/show", campaign=call.campaign, done="paused" if call.paused else "resumed")
