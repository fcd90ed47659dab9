"""The page that shows each booking against its goal."""

from collections import Counter
from collections.abc import Sequence

from aiohttp import web

from console import charts
from console.admin import plan
from console.admin.operation import Params
from console.dashboard import wording
from console.dashboard.context import Context, page, redirect
from console.dashboard.delivery import day_label
from core.planning.progress import SHORT, Step
from storage.campaigns import rules


def course_plot(steps: Sequence[Step]) -> charts.Plot:
    """The first step is the eve of the flight."""
    spans_years = (steps[-1].day - steps[0].day).days > 365
    labels = [
        "Start",
        *(
            f"{day_label(step.day)} {step.day.year}" if spans_years else day_label(step.day)
            for step in steps[1:]
        ),
    ]
    expected = [step.expected for step in steps]
    if any(value is not None for value in expected) and (past := expected.count(None)):
        expected[past - 1] = steps[past - 1].delivered  # so that its line sets out from the delivered one
    series: dict[str, Sequence[float | None]] = {
        "Delivered": [step.delivered for step in steps],
        "Even pace to its goal": [step.even for step in steps],
    }
    if expected[-1] is not None:
        series["Expected"] = expected
    return charts.plot(labels, series, wording.figure, 1)


async def campaign_names(ctx: Context) -> dict[str, str]:
    """By id, of those that have one."""
    current = await ctx.backend.read(rules.latest)
    return {campaign.id: campaign.name for campaign in current.rules.campaigns if campaign.name}


@page("/plan")
async def bookings(ctx: Context) -> web.Response:
    latest = await plan.latest(ctx.backend, Params())
    names = await campaign_names(ctx)
    rows = ctx.matching(
        latest.campaigns, lambda each: f"{each.id} {names.get(each.id, '')} {each.advertiser}"
    )
    return ctx.render(
        "plan.html",
        plan=latest,
        names=names,
        paged=ctx.paginate([each for each in rows if ctx.arg("state") in ("", each.state)]),
        states=Counter(each.state for each in latest.campaigns),
        lacking={
            state: sum(each.goal - each.expected for each in latest.campaigns if each.state == state)
            for state in SHORT
        },
    )


@page("/plan", "POST")
async def plan_now(ctx: Context) -> web.Response:
    await plan.plan_now(ctx.backend, Params())
    return redirect("/plan", done="planned")
