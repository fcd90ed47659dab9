"""What has been learned, and how it decides."""

from collections import Counter
from dataclasses import replace
from typing import Any

from aiohttp import web
from msgspec.structs import asdict

from agents.monitor.serving.causes import in_words
from agents.runtime.calls import Explain
from console import charts
from console.admin import audience, campaigns, experiments, learning, reports
from console.admin.operation import Params
from console.dashboard import fields, wording
from console.dashboard.context import Context, page, redirect
from console.dashboard.delivery import day_label
from console.dashboard.posted import form_of
from core.common.errors import UserError

_AUDIENCES = {"section": "Sections", "topic": "Topics", "campaign": "Campaigns", "site": "Sites"}
_REASONS_SHOWN, _FAINTEST_SIGNAL = 3, 0.005


@page("/topics")
async def topics(ctx: Context) -> web.Response:
    found = sorted(await learning.topics(ctx.backend, Params()), key=lambda t: -len(t.pages))
    query = reports.Query(by="topic", currency=ctx.backend.settings.billing.currency)
    report = await reports.report(ctx.backend, query)
    return ctx.render(
        "topics.html",
        topics=found,
        pages=sum(len(topic.pages) for topic in found),
        paged=ctx.paginate(ctx.matching(found, lambda topic: " ".join(topic.keywords))),
        delivered={row.topic: row for row in report.rows},
        events_waiting=report.events_waiting,
    )


@page("/topics/{id}")
async def topic(ctx: Context) -> web.Response:
    id = ctx.request.match_info["id"]
    for found in await learning.topics(ctx.backend, Params()):
        if str(found.id) == id:
            paged = ctx.paginate(ctx.matching(found.pages, wording.address))
            return ctx.render("topic.html", topic=found, paged=paged)
    raise UserError(f"There is no topic {id}. It may have gone when the site was clustered again.")


@page("/patterns")
async def patterns(ctx: Context) -> web.Response:
    found = await learning.patterns(ctx.backend, Params())
    matching = ctx.matching(found, lambda pattern: " ".join(map(wording.address, pattern.pages)))
    return ctx.render("patterns.html", patterns=found, paged=ctx.paginate(matching, 12))


@page("/audience")
async def readers(ctx: Context) -> web.Response:
    try:
        report = await audience.audience_report(ctx.backend, Params())
    except UserError as error:
        return ctx.render("audience.html", report=None, problem=str(error))
    by = ctx.arg("by") if ctx.arg("by") in _AUDIENCES else "section"
    return ctx.render(
        "audience.html",
        report=report,
        kinds=_AUDIENCES,
        by=by,
        everyone=next((group for group in report.groups if group.by == "all"), None),
        paged=ctx.paginate([group for group in report.groups if group.by == by]),
    )


@page("/experiments")
async def experiment(ctx: Context) -> web.Response:
    result = await experiments.experiment(ctx.backend, ctx.params(experiments.RunParams))
    plot = None
    if daily := {(row.day, row.arm): getattr(row, str(result.metric)) for row in result.daily or ()}:
        days = sorted({day for day, _ in daily})
        series = {arm.id: [daily.get((day, arm.id)) for day in days] for arm in result.arms}
        scale = (wording.percent, 0.0001) if result.metric == "ctr" else (wording.money, 0.01)
        plot = charts.plot([day_label(day) for day in days], series, *scale)
    shown = await campaigns.show(ctx.backend, campaigns.VersionParams())
    return ctx.render(
        "experiments.html",
        rules=shown,
        policy=[(field, field.shown(shown.targeting)) for field in fields.POLICY],
        result=result,
        plot=plot,
        paged=ctx.paginate(result.campaigns or [], 20),
    )


@page("/explorer", "POST", for_anyone=True)
async def explore(ctx: Context) -> web.Response:
    """A question gets an address of its own, unless a visitor's id would then reach logs and history."""
    form = dict((await form_of(ctx.request)).texts)
    return await explorer(replace(ctx, query=form)) if form.get("visitor") else redirect("/explorer", **form)


@page("/explorer")
async def explorer(ctx: Context) -> web.Response:
    if not ctx.arg("url"):
        return ctx.render("explorer.html", decision=None, problem=None)
    try:
        pairs = (pair.partition("=") for pair in ctx.arg("values").split(",") if pair.strip())
        written = {**ctx.query, "values": {key.strip(): value.strip() for key, _, value in pairs}}
        decision = await learning.explain(ctx.backend, ctx.params(Explain, written))
    except UserError as error:
        return ctx.render("explorer.html", 400, decision=None, problem=str(error))
    rules = await campaigns.show(ctx.backend, campaigns.VersionParams())
    titles = {(campaign.id, ad.id): ad.title for campaign in rules.campaigns for ad in campaign.ads}
    ads: list[dict[str, Any]] = [
        asdict(ad) | {"rank": rank, "title": titles.get((ad.campaign, ad.id), ad.id)}
        for rank, ad in enumerate(decision.ads, 1)
    ]
    paged = ctx.paginate(ctx.matching(ads, lambda ad: f"{ad['campaign']} {ad['id']} {ad['title']}"), 10)
    for ad in paged.rows:
        telling = (signal for signal in ad["signals"].items() if abs(signal[1]) >= _FAINTEST_SIGNAL)
        ad["reasons"] = sorted(telling, key=lambda signal: -abs(signal[1]))[:_REASONS_SHOWN]
    return ctx.render(
        "explorer.html",
        decision=decision,
        problem=None,
        paged=paged,
        strongest=max((abs(value) for ad in paged.rows for _, value in ad["reasons"]), default=1),
        exclusions=Counter(in_words(rule) for ad in ads for rule in ad["excluded_by"]).most_common(),
    )
