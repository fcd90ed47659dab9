"""The publisher's reports."""

from aiohttp import web
from msgspec.structs import replace

from console.admin import report_csv, reports
from console.dashboard import offers
from console.dashboard.context import Context, Pagination, page
from core.reporting.figures import ReportRow

ROWS = 50
SLOW_SORTS_UP_TO = 5000  # rows. These sorts work out every one

GROUPS = (
    "campaign",
    "advertiser",
    "ad",
    "day",
    "hour",
    "site",
    "placement",
    "country",
    "device",
    "topic",
    "pattern",
)
THEN = ("day", "campaign", "advertiser", "ad", "placement")


async def one_page(ctx: Context, query: reports.Query) -> tuple[reports.Report, Pagination[ReportRow]]:
    """The page that was asked for, or the last one."""
    number = ctx.page_number
    found = await reports.report(ctx.backend, replace(query, offset=(number - 1) * ROWS, limit=ROWS))
    last = max(1, -(-found.row_count // ROWS))
    if number > last:
        number = last
        found = await reports.report(ctx.backend, replace(query, offset=(last - 1) * ROWS, limit=ROWS))
    return found, Pagination(found.rows, number, last, (number - 1) * ROWS, found.row_count)


@page("/reports")
async def report(ctx: Context) -> web.Response:
    by = ",".join(filter(None, (ctx.arg("by") or "campaign", ctx.arg("then"))))
    sort = ctx.arg("sort") if ctx.arg("sort") in reports.SORTS else ""
    query = ctx.params(
        reports.Query, {**ctx.request.query, "by": by, "sort": sort, "offset": "", "limit": ""}
    )
    if ctx.arg("format") == "csv":
        return await report_csv.download(ctx.backend, replace(query, sort=None))
    found, paged = await one_page(ctx, query)
    return ctx.render(
        "reports.html",
        report=found,
        paged=paged,
        groups=GROUPS,
        then=THEN,
        unsorted=reports.SLOW_SORTS if found.row_count > SLOW_SORTS_UP_TO else (),
        advertisers=await offers.advertisers(ctx.backend),
    )
