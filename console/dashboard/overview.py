"""The first page, and the checklist that it begins with."""

import asyncio

from aiohttp import web

from console.admin import health, standings
from console.admin.operation import Given
from console.dashboard import delivery
from console.dashboard.visit import Visit, page

_PACED_SHOWN = 7


@page("/")
async def overview(visit: Visit) -> web.Response:
    backend, periods = visit.backend, delivery.LAST_HOUR | delivery.PERIODS
    checklist, attention = await asyncio.gather(
        health.checklist(backend, Given()), health.attention(backend, Given())
    )
    if not checklist["steps"]["impression"]:
        return visit.render("setup.html", **checklist, **attention)
    campaigns = (await standings.campaigns(backend, Given()))["campaigns"]
    limited = [c for c in campaigns if c["progress"] and c["state"] not in ("ended", "scheduled", "paused")]
    limited.sort(key=lambda c: (c["progress"].verdict != "behind", not c["progress"].verdict, -c["spend"]))
    return visit.render(
        "overview.html",
        delivery=await delivery.as_asked(visit, periods),
        periods=periods,
        paced=limited[:_PACED_SHOWN],
        **attention,
    )


@page("/setup")
async def setup(visit: Visit) -> web.Response:
    return visit.render("setup.html", **await health.checklist(visit.backend, Given()), concerns=[])


@page("/attention")
async def concerns(visit: Visit) -> web.Response:
    found = (await health.attention(visit.backend, Given()))["concerns"]
    return visit.render("attention.html", sheet=visit.sheet(found))
