"""What has been learned, and how it decides."""

from collections import Counter
from dataclasses import replace
from datetime import date

from aiohttp import web

from agents.runtime.calls import Explain
from console import charts
from console.admin import audience, campaigns, experiments, learning, reports
from console.admin.operation import Given
from console.dashboard import wording
from console.dashboard.delivery import day_label
from console.dashboard.visit import Visit, page, redirect
from core.common.errors import UserError

_AUDIENCES = {"section": "Sections", "topic": "Topics", "campaign": "Campaigns", "site": "Sites"}
_REASONS_SHOWN, _FAINTEST_SIGNAL = 3, 0.005


@page("/topics")
async def topics(visit: Visit) -> web.Response:
    found = sorted((await learning.topics(visit.backend, Given()))["topics"], key=lambda t: -len(t["pages"]))
    query = reports.Query(by="topic", currency=visit.backend.settings.billing.currency)
    report = await reports.report(visit.backend, query)
    return visit.render(
        "topics.html",
        topics=found,
        pages=sum(len(topic["pages"]) for topic in found),
        sheet=visit.sheet(visit.matching(found, lambda topic: " ".join(topic["keywords"]))),
        delivered={row["topic"]: row for row in report["rows"]},
        events_waiting=report["events_waiting"],
    )


@page("/topics/{id}")
async def topic(visit: Visit) -> web.Response:
    id = visit.request.match_info["id"]
    for found in (await learning.topics(visit.backend, Given()))["topics"]:
        if str(found["id"]) == id:
            sheet = visit.sheet(visit.matching(found["pages"], wording.address))
            return visit.render("topic.html", topic=found, sheet=sheet)
    raise UserError(f"There is no topic {id}. It may have gone when the site was clustered again.")


@page("/patterns")
async def patterns(visit: Visit) -> web.Response:
    found = (await learning.patterns(visit.backend, Given()))["patterns"]
    matching = visit.matching(found, lambda pattern: " ".join(map(wording.address, pattern["pages"])))
    return visit.render("patterns.html", patterns=found, sheet=visit.sheet(matching, 12))


@page("/audience")
async def readers(visit: Visit) -> web.Response:
    try:
        report = await audience.makeup(visit.backend, Given())
    except UserError as error:
        return visit.render("audience.html", report=None, problem=str(error))
    by = visit.asked("by") if visit.asked("by") in _AUDIENCES else "section"
    return visit.render(
        "audience.html",
        report=report,
        kinds=_AUDIENCES,
        by=by,
        everyone=next((group for group in report["groups"] if group["by"] == "all"), None),
        sheet=visit.sheet([group for group in report["groups"] if group["by"] == by]),
    )


@page("/experiments")
async def experiment(visit: Visit) -> web.Response:
    result = await experiments.experiment(visit.backend, visit.given(experiments.SomeRun))
    plot = None
    if daily := {(row["day"], row["arm"]): row[result["metric"]] for row in result.get("daily", ())}:
        days = sorted({day for day, _ in daily})
        series = {arm["id"]: [daily.get((day, arm["id"])) for day in days] for arm in result["arms"]}
        scale = (wording.percent, 0.0001) if result["metric"] == "ctr" else (wording.money, 0.01)
        plot = charts.plot([day_label(date.fromisoformat(day)) for day in days], series, *scale)
    return visit.render("experiments.html", result=result, plot=plot)


@page("/explorer", "POST")
async def explore(visit: Visit) -> web.Response:
    """A question gets an address of its own, unless a visitor's id would then reach logs and history."""
    form = {name: text for name, text in (await visit.request.post()).items() if isinstance(text, str)}
    return (
        await explorer(replace(visit, query=form)) if form.get("visitor") else redirect("/explorer", **form)
    )


@page("/explorer")
async def explorer(visit: Visit) -> web.Response:
    if not visit.asked("url"):
        return visit.render("explorer.html", decision=None, problem=None)
    try:
        pairs = (pair.partition("=") for pair in visit.asked("values").split(",") if pair.strip())
        written = {**visit.query, "values": {key.strip(): value.strip() for key, _, value in pairs}}
        decision = await learning.explain(visit.backend, visit.given(Explain, written))
    except UserError as error:
        return visit.render("explorer.html", 400, decision=None, problem=str(error))
    rules = await campaigns.show(visit.backend, campaigns.SomeVersion())
    titles = {(campaign.id, ad.id): ad.title for campaign in rules["campaigns"] for ad in campaign.ads}
    ads = [
        ad | {"rank": rank, "title": titles.get((ad["campaign"], ad["id"]), ad["id"])}
        for rank, ad in enumerate(decision["ads"], 1)
    ]
    sheet = visit.sheet(visit.matching(ads, lambda ad: f"{ad['campaign']} {ad['id']} {ad['title']}"), 10)
    for ad in sheet.rows:
        telling = (signal for signal in ad["signals"].items() if abs(signal[1]) >= _FAINTEST_SIGNAL)
        ad["reasons"] = sorted(telling, key=lambda signal: -abs(signal[1]))[:_REASONS_SHOWN]
    return visit.render(
        "explorer.html",
        decision=decision,
        problem=None,
        sheet=sheet,
        strongest=max((abs(value) for ad in sheet.rows for _, value in ad["reasons"]), default=1),
        exclusions=Counter(rule for ad in ads for rule in ad["excluded_by"]).most_common(),
    )
