"""An advertiser's link."""

import asyncio
import calendar
import re
from collections.abc import Awaitable, Callable
from datetime import date

from aiohttp import web
from msgspec.structs import replace

from console.admin import access, experiments, publisher, report_csv, reports
from console.admin.operation import Params
from console.admin.report_names import Names
from console.admin.shared import picture, shared
from console.dashboard import delivery
from console.dashboard.context import Context, View, page
from console.dashboard.reports import one_page
from storage.campaigns import images

FLIGHT = "flight"

_MONTH = re.compile("2[0-9]{3}-(0[1-9]|1[0-2])")

# A report also has the site's requests and fill rate, which are no advertiser's business.
_FIGURES = ("impressions", "viewable_impressions", "clicks", "ctr", "conversions", "spend")

SharedView = Callable[[Context, str], Awaitable[web.Response]]


def _shared_page(path: str = "") -> Callable[[SharedView], View]:
    """Its view is given the advertiser whom the link is for."""

    def register(view: SharedView) -> View:
        @page("/share/{secret}" + path)
        async def checked(ctx: Context) -> web.Response:
            advertiser = await access.shared_advertiser(ctx.backend, ctx.request.match_info["secret"])
            if advertiser is None:
                return ctx.render("error.html", 404, problem="This link is wrong, or has been revoked.")
            return await view(ctx, advertiser)

        return checked

    return register


def _long_periods(days: list[date], today: date, chosen: str) -> dict[str, tuple[date, date]]:
    """The whole flight, this month, the chosen one and each month with delivery, the latest first."""
    periods = {FLIGHT: (min(days, default=today), max(days, default=today))}
    asked = [date.fromisoformat(f"{chosen}-01")] if _MONTH.fullmatch(chosen) else []
    for first in sorted({day.replace(day=1) for day in (*days, *asked, today)}, reverse=True):
        periods[f"{first:%Y-%m}"] = first, first.replace(day=calendar.monthrange(first.year, first.month)[1])
    return periods


@_shared_page()
async def show(ctx: Context, advertiser: str) -> web.Response:
    only = {"advertiser": advertiser} | ({"campaign": ctx.arg("campaign")} if ctx.arg("campaign") else {})
    days = await ctx.backend.read(lambda connection: reports.days_counted(connection, only))
    chosen = ctx.arg("period")
    periods = _long_periods(days, ctx.today, chosen)
    if chosen in periods:
        delivered = await delivery.between(ctx, chosen, *periods[chosen], only)
    else:
        delivered = await delivery.for_period(ctx, delivery.PERIODS, **only)
    last = periods[chosen][1] if chosen in periods else None
    query = reports.Query(
        by="ad", advertiser=advertiser, campaign=only.get("campaign"), first=delivered.first, last=last
    )
    if ctx.arg("format") == "csv":
        return await report_csv.download(ctx.backend, replace(query, by="day,ad"), _FIGURES)
    found, paged = await one_page(ctx, query)
    ads, settings = [(str(row.campaign), str(row.ad)) for row in found.rows], ctx.backend.settings
    return ctx.render(
        "shared.html",
        theirs=await ctx.backend.read(lambda c: shared(c, advertiser, ads, settings.billing.timezone)),
        publisher=await publisher.show(ctx.backend, Params()),
        notes=[note for note in found.notes if note == reports.LONG_CAPS],  # the others tell of the site
        delivery=delivered,
        periods=delivery.PERIODS | {FLIGHT: "Whole flight"},
        months={key: f"{first:%B %Y}" for key, (first, _) in periods.items() if key != FLIGHT},
        last=last or ctx.today,
        lifts=await experiments.advertisers_lifts(ctx.backend, advertiser),
        paged=paged,
    )


async def _image(ctx: Context, name: str | None) -> web.Response:
    found = await asyncio.to_thread(images.blob(name).load, ctx.backend.database) if name else None
    if not (name and found):
        return ctx.render("error.html", 404, problem="There is no such image.")
    return web.Response(body=found.value, content_type=images.CONTENT_TYPES[name.rpartition(".")[2]])


@_shared_page("/logo")
async def logo(ctx: Context, advertiser: str) -> web.Response:
    return await _image(ctx, (await publisher.show(ctx.backend, Params())).logo)


@_shared_page("/picture")
async def ad_picture(ctx: Context, advertiser: str) -> web.Response:
    ad = ctx.arg("campaign"), ctx.arg("ad")
    return await _image(ctx, await ctx.backend.read(lambda c: picture(Names(c, advertiser), *ad)))
