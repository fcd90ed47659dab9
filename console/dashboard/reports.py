"""Reports, for the publisher and through an advertiser's link."""

import io
from collections.abc import Sequence

from aiohttp import web

from console.admin import access, campaigns, reports
from console.admin.operation import Answer
from console.cli.output import flat_figures, print_csv
from console.dashboard import delivery
from console.dashboard.visit import Visit, page

GROUPS = ("campaign", "advertiser", "ad", "day", "hour", "site", "placement", "topic", "pattern")

# A report also has the site's requests and fill rate, which are no advertiser's business.
_ADVERTISERS_FIGURES = ("impressions", "viewable_impressions", "clicks", "ctr", "conversions", "spend")


def _csv(columns: Sequence[str], report: Answer) -> web.Response:
    """Its name and a header say if it is behind. A line in the file would break programs that read it."""
    print_csv(columns, map(flat_figures, report["rows"]), text := io.StringIO())
    name, complete = ("report-incomplete", "false") if report["events_waiting"] else ("report", "true")
    headers = {
        "Content-Disposition": f'attachment; filename="{name}.csv"',
        "X-Smarttarget-Complete": complete,
    }
    return web.Response(text=text.getvalue(), content_type="text/csv", headers=headers)


@page("/reports")
async def report(visit: Visit) -> web.Response:
    by = ",".join(filter(None, (visit.asked("by") or "campaign", visit.asked("then"))))
    found = await reports.report(visit.backend, visit.given(reports.Query, {**visit.request.query, "by": by}))
    if visit.asked("format") == "csv":
        return _csv([*found["by"], *flat_figures(found["totals"])], found)
    if (sort := visit.asked("sort")) in found["totals"] and sort != "rejected":
        found["rows"].sort(key=lambda row: -(row[sort] or 0))
    return visit.render(
        "reports.html",
        report=found,
        sheet=visit.sheet(found["rows"], 50),
        groups=GROUPS,
        advertisers=await campaigns.advertisers(visit.backend),
    )


@page("/share/{secret}")
async def shared(visit: Visit) -> web.Response:
    advertiser = await access.shared_advertiser(visit.backend, visit.request.match_info["secret"])
    if advertiser is None:
        return visit.render("refusal.html", 404, problem="This link is wrong, or has been revoked.")
    delivered = await delivery.as_asked(visit, advertiser=advertiser)
    as_csv = visit.asked("format") == "csv"
    query = reports.Query(by="day,ad" if as_csv else "ad", advertiser=advertiser, first=delivered.first)
    found = await reports.report(visit.backend, query)
    if as_csv:
        others = [f"spend_{currency}" for currency in found["totals"].get("other_spend", ())]
        return _csv([*found["by"], *_ADVERTISERS_FIGURES, *others], found)
    return visit.render(
        "shared.html",
        advertiser=advertiser,
        delivery=delivered,
        periods=delivery.PERIODS,
        sheet=visit.sheet(found["rows"], 50),
    )
