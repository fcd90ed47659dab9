"""Reports, for the publisher and through an advertiser's link."""

import io
import re
from collections.abc import Sequence
from urllib.parse import quote

from aiohttp import web
from msgspec import to_builtins

from console.admin import access, campaigns, experiments, reports
from console.cli.output import flat_figures, print_csv
from console.dashboard import delivery
from console.dashboard.context import Context, page

GROUPS = ("campaign", "advertiser", "ad", "day", "hour", "site", "placement", "topic", "pattern")

# A report also has the site's requests and fill rate, which are no advertiser's business.
_ADVERTISERS_FIGURES = ("impressions", "viewable_impressions", "clicks", "ctr", "conversions", "spend")


def _file_name(query: reports.Query, report: reports.Report) -> str:
    """Such as report-Acme-by-day-from-2026-03-01-to-2026-03-31.csv."""
    parts = (
        "report-incomplete" if report.events_waiting else "report",
        (query.advertiser or "")[:30],
        (query.campaign or "")[:30],
        "by",
        *report.by,
        f"from-{query.first}" if query.first else "",
        f"to-{query.last}" if query.last else "",
    )
    return "-".join(re.findall(r"\w+", " ".join(parts))) + ".csv"


def _csv(columns: Sequence[str], query: reports.Query, report: reports.Report) -> web.Response:
    """Its name and a header say if it is behind. A line in the file would break programs that read it."""
    print_csv(columns, map(flat_figures, to_builtins(report.rows)), text := io.StringIO())
    name = _file_name(query, report)
    plain = re.sub(r"[^!-~]", "_", name)
    headers = {
        "Content-Disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name)}",
        "X-Smarttarget-Complete": "false" if report.events_waiting else "true",
    }
    return web.Response(text=text.getvalue(), content_type="text/csv", headers=headers)


@page("/reports")
async def report(ctx: Context) -> web.Response:
    by = ",".join(filter(None, (ctx.arg("by") or "campaign", ctx.arg("then"))))
    query = ctx.params(reports.Query, {**ctx.request.query, "by": by})
    found = await reports.report(ctx.backend, query)
    if ctx.arg("format") == "csv":
        return _csv([*found.by, *flat_figures(to_builtins(found.totals))], query, found)
    if (sort := ctx.arg("sort")) in to_builtins(found.totals) and sort not in ("rejected", "other_spend"):
        found.rows.sort(key=lambda row: -(getattr(row, sort) or 0))
    return ctx.render(
        "reports.html",
        report=found,
        paged=ctx.paginate(found.rows, 50),
        groups=GROUPS,
        advertisers=await campaigns.advertisers(ctx.backend),
    )


@page("/share/{secret}")
async def shared(ctx: Context) -> web.Response:
    advertiser = await access.shared_advertiser(ctx.backend, ctx.request.match_info["secret"])
    if advertiser is None:
        return ctx.render("error.html", 404, problem="This link is wrong, or has been revoked.")
    delivered = await delivery.for_period(ctx, advertiser=advertiser)
    as_csv = ctx.arg("format") == "csv"
    query = reports.Query(by="day,ad" if as_csv else "ad", advertiser=advertiser, first=delivered.first)
    found = await reports.report(ctx.backend, query)
    if as_csv:
        others = [f"spend_{currency}" for currency in found.totals.other_spend or ()]
        return _csv([*found.by, *_ADVERTISERS_FIGURES, *others], query, found)
    return ctx.render(
        "shared.html",
        advertiser=advertiser,
        notes=[note for note in found.notes if note == reports.LONG_CAPS],  # the others tell of the site
        delivery=delivered,
        periods=delivery.PERIODS,
        lifts=await experiments.advertisers_lifts(ctx.backend, advertiser),
        paged=ctx.paginate(found.rows, 50),
    )
