"""The list of campaigns, and each one's page with its ads."""

import asyncio
from collections import Counter

import msgspec
from aiohttp import web

from agents.runtime.calls import ArchiveCampaign, EndCampaign, PauseCampaign
from console.admin import campaigns, matching, performance, reports
from console.admin.advertisers import directory
from console.admin.operation import Params
from console.dashboard import delivery, fields, plan
from console.dashboard.archived import or_archived
from console.dashboard.context import Context, page, redirect
from core.campaigns.rules import UPLOADED_IMAGE, Ad, Campaign
from core.common.errors import UserError
from storage.campaigns import images

_SORTS = ("impressions", "clicks", "ctr", "spend")

# An advertiser's markup may look as it likes, but runs no script and loads nothing.
_FRAME_POLICY = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
)


@page("/campaigns")
async def listing(ctx: Context) -> web.Response:
    everything = (await performance.campaigns(ctx.backend, Params())).campaigns
    ads = {}
    if ctx.arg("q"):
        shown = await campaigns.show(ctx.backend, campaigns.VersionParams())
        ads = {c.id: " ".join(f"{ad.id} {ad.title}" for ad in c.ads) for c in shown.campaigns}
    rows = ctx.matching(
        everything,
        lambda row: " ".join(
            filter(
                None, (row.id, row.name, row.advertiser, row.advertiser_name, row.reference, ads.get(row.id))
            )
        ),
    )
    rows = [row for row in rows if ctx.arg("state") in ("", row.state)]
    sort = ctx.arg("sort")
    rows.sort(
        key=lambda row: (-(getattr(row, sort) or 0) if sort in _SORTS else 0, (row.name or row.id).casefold())
    )
    states = Counter(row.state for row in everything)
    return ctx.render("campaigns.html", paged=ctx.paginate(rows), states=states, everything=everything)


@page("/campaigns/show")
@or_archived
async def show(ctx: Context) -> web.Response:
    summary = await performance.campaign(ctx.backend, ctx.params(performance.OneCampaign))
    campaign = summary.rules
    delivered = await delivery.for_period(ctx, campaign=campaign.id)
    query = reports.Query(by="ad", campaign=campaign.id, first=delivered.first)
    written = msgspec.to_builtins(campaign)
    steps = (
        await performance.booking_course(ctx.backend, ctx.params(performance.OneCampaign))
        if summary.outlook
        else []
    )
    return ctx.render(
        "campaign.html",
        course=plan.course_plot(steps) if steps else None,
        caps_note=reports.LONG_CAPS if campaign.caps.per_week or campaign.caps.total else "",
        summary=summary,
        campaign=campaign,
        terms=fields.filled(fields.CAMPAIGN, written),
        delivery=delivered,
        periods=delivery.PERIODS,
        by_ad={row.ad: row for row in (await reports.report(ctx.backend, query)).rows},
        paged=ctx.paginate(ctx.matching(campaign.ads, lambda ad: f"{ad.id} {ad.title} {ad.text}"), 12),
    )


async def _ad(ctx: Context) -> tuple[Campaign, Ad]:
    asked = ctx.params(performance.OneAd)
    campaign = (await performance.campaign(ctx.backend, asked)).rules
    return campaign, performance.find_ad(campaign, asked.ad)


@page("/campaigns/ad")
@or_archived
async def ad(ctx: Context) -> web.Response:
    campaign, found = await _ad(ctx)
    suited = await matching.of_ad(ctx.backend, ctx.params(performance.OneAd))
    advertiser = (await directory(ctx.backend)).title(campaign.advertiser)
    return ctx.render("ad.html", campaign=campaign, advertiser=advertiser, ad=found, match=suited)


@page("/campaigns/frame")
async def frame(ctx: Context) -> web.Response:
    _, found = await _ad(ctx)
    text = f'<!doctype html><body style="margin:0">{found.html or ""}'
    return web.Response(
        text=text, content_type="text/html", headers={"Content-Security-Policy": _FRAME_POLICY}
    )


@page("/campaigns/image")
async def image(ctx: Context) -> web.Response:
    """From here, since the operator's browser may not reach the ad server."""
    name, database = ctx.arg("name"), ctx.backend.database
    is_name = UPLOADED_IMAGE.fullmatch(name)
    found = await asyncio.to_thread(images.blob(name).load, database) if is_name else None
    if found is None:
        raise UserError("There is no such image.")
    return web.Response(body=found.value, content_type=images.CONTENT_TYPES[name.rpartition(".")[2]])


@page("/campaigns/pause", "POST")
async def pause(ctx: Context) -> web.Response:
    call = await ctx.posted(PauseCampaign)
    await campaigns.pause(ctx.backend, call)
    return redirect("/campaigns/show", campaign=call.campaign, done="paused" if call.paused else "resumed")


@page("/campaigns/end", "POST")
async def end(ctx: Context) -> web.Response:
    call = await ctx.posted(EndCampaign)
    await campaigns.end(ctx.backend, call)
    return redirect("/campaigns/show", campaign=call.campaign, done="ended")


@page("/campaigns/archive")
async def list_archived(ctx: Context) -> web.Response:
    everything = await campaigns.archived(ctx.backend, Params())
    paged = ctx.paginate(ctx.matching(everything, lambda row: row.id))
    return ctx.render("archive.html", paged=paged, any_archived=bool(everything))


@page("/campaigns/archive", "POST")
async def archive(ctx: Context) -> web.Response:
    call = await ctx.posted(ArchiveCampaign)
    await campaigns.archive(ctx.backend, call)
    if call.archived:
        return redirect("/campaigns/archive", done="archived")
    return redirect("/campaigns/show", campaign=call.campaign, done="unarchived")
