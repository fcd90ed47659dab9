"""The first page, and the checklist that it begins with."""

import asyncio

from aiohttp import web
from msgspec.structs import asdict

from console.admin import health, performance
from console.admin.operation import Params
from console.dashboard import delivery
from console.dashboard.context import Context, page

_PACED_SHOWN = 7


@page("/")
async def overview(ctx: Context) -> web.Response:
    backend, periods = ctx.backend, delivery.LAST_HOUR | delivery.PERIODS
    checklist, attention = await asyncio.gather(
        health.checklist(backend, Params()), health.attention(backend, Params())
    )
    if not checklist.steps["impression"]:
        return ctx.render("setup.html", **asdict(checklist), concerns=attention)
    campaigns = (await performance.campaigns(backend, Params())).campaigns
    limited = [c for c in campaigns if c.progress and c.state not in ("ended", "scheduled", "paused")]
    limited.sort(key=lambda c: ((v := c.progress and c.progress.verdict) != "behind", not v, -c.spend))
    return ctx.render(
        "overview.html",
        delivery=await delivery.for_period(ctx, periods),
        periods=periods,
        paced=limited[:_PACED_SHOWN],
        concerns=attention,
    )


@page("/setup")
async def setup(ctx: Context) -> web.Response:
    return ctx.render("setup.html", **asdict(await health.checklist(ctx.backend, Params())), concerns=[])


@page("/attention")
async def concerns(ctx: Context) -> web.Response:
    found = await health.attention(ctx.backend, Params())
    return ctx.render("attention.html", paged=ctx.paginate(found))
