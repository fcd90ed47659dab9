"""Going live, previews on a real page, renewals and make-goods."""

import msgspec
from aiohttp import web

from agents.runtime.calls import BookMakeGood, CopyCampaign, LaunchCampaign
from console.admin import campaigns, performance, previews
from console.dashboard import deals, editor, fields, offers
from console.dashboard.archived import or_archived
from console.dashboard.context import Context, page, redirect
from console.dashboard.draft import Draft
from core.common.errors import UserError


async def _review(ctx: Context, id: str, status: int = 200, problem: str = "") -> web.Response:
    found = await performance.campaign(ctx.backend, performance.OneCampaign(campaign=id))
    if not found.draft:
        return redirect("/campaigns/show", campaign=id)
    draft = Draft.of(found.version, editor.as_written(found.rules))
    try:
        forecasted, no_forecast = await editor.forecast_of(ctx, draft), ""
    except UserError as error:
        forecasted, no_forecast = None, str(error)
    return ctx.render(
        "launch.html",
        status,
        summary=found,
        campaign=found.rules,
        deal=deals.deal_of(draft.texts),
        terms=fields.filled(fields.CAMPAIGN, msgspec.to_builtins(found.rules)),
        offers=await offers.of_site(ctx.backend),
        advertisers=await offers.advertisers(ctx.backend),
        forecasted=forecasted,
        no_forecast=no_forecast,
        problem=problem,
    )


@page("/campaigns/launch")
@or_archived
async def review(ctx: Context) -> web.Response:
    ctx.backend.require_admin()
    return await _review(ctx, ctx.params(performance.OneCampaign).campaign)


@page("/campaigns/launch", "POST")
async def launch(ctx: Context) -> web.Response:
    call = await ctx.posted(LaunchCampaign)
    try:
        await campaigns.launch(ctx.backend, call)
    except UserError as error:
        return await _review(ctx, call.campaign, 409, str(error))
    return redirect("/campaigns/show", campaign=call.campaign, done="launched")


@page("/campaigns/preview", "POST")
async def preview(ctx: Context) -> web.Response:
    asked = await ctx.posted(previews.PreviewParams)
    made = await previews.preview(ctx.backend, asked)
    return ctx.render("preview.html", id=asked.campaign, made=made)


@page("/campaigns/copy", "POST")
async def copy(ctx: Context) -> web.Response:
    made = await campaigns.copy(ctx.backend, await ctx.posted(CopyCampaign))
    return redirect(
        "/campaigns/edit", campaign=made.campaign, done="copied" if made.changes else "made_before"
    )


@page("/campaigns/make-good", "POST")
async def make_good(ctx: Context) -> web.Response:
    made = await campaigns.make_good(ctx.backend, await ctx.posted(BookMakeGood))
    return redirect(
        "/campaigns/show", campaign=made.campaign, done="made_good" if made.changes else "made_before"
    )
