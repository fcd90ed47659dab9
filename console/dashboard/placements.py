"""The pages of placements: their list, each one's page and form, the calendar, backfill, and what is owed."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

import msgspec
from aiohttp import web
from msgspec import inspect

from agents.runtime.calls import RemovePlacement, SaveRecord
from console.admin import backfill, calendar, campaigns, editing, placements
from console.admin.operation import Params
from console.dashboard import fields
from console.dashboard.context import Context, page, redirect
from console.dashboard.plan import campaign_names
from console.dashboard.posted import form_of
from core.campaigns.changes import by_id
from core.campaigns.mailers import snippets
from core.campaigns.placements import Placement
from core.common.errors import UserError

_ABOUT = {
    "id": ("Id", "What the tag and the campaigns call it", "side"),
    "name": ("Name", "For people. You can change it", "Sidebar"),
    "channel": ("Channel", "", ""),
    "sizes": ("Sizes", "They apply where a slot names none", "300x250, 300x600"),
    "floor": ("Floor", "For a thousand. Open-ended and house ads must earn more", ""),
    "cost.model": ("Bought by", "Blank is your own space", ""),
    "cost.price": ("Price", "For a thousand, or the whole fee. A share of 30% is 0.3", ""),
    "cost.owner": ("Owner", "Who is owed it", "Partner Ltd"),
    "cost.site": ("Site", "Ads count there too. Not needed for a site in your settings", "partner.example"),
    "cost.start": ("First day", "Outside its days, no ad is shown", ""),
    "cost.end": ("Last day", "A flat fee is spread up to it, or else is due at once", ""),
}
_FIELDS = tuple(fields.fields_of(inspect.type_info(Placement), _ABOUT))
_CONFLICT = "Someone has changed this placement meanwhile. Save again to replace their change with yours."


class _Subject(msgspec.Struct, frozen=True):
    placement: str = ""
    version: int = 0  # of the rules; 0 for one that isn't listed yet


@page("/placements")
async def listing(ctx: Context) -> web.Response:
    found = await placements.placements(ctx.backend, Params())
    rows = ctx.matching(found.placements, lambda each: f"{each.id} {each.name or ''}")
    return ctx.render("placements.html", found=found, paged=ctx.paginate(rows))


async def _find(ctx: Context) -> tuple[placements.Placements, placements.PlacementRow]:
    found, id = await placements.placements(ctx.backend, Params()), ctx.arg("placement")
    if row := next((each for each in found.placements if each.id.lower() == id.lower()), None):
        return found, row
    raise UserError(f"There is no placement {id!r}. It isn't listed, and no page has asked for it lately.")


async def _calendar(ctx: Context) -> dict[str, Any]:
    found = await calendar.calendar(ctx.backend, ctx.params(calendar.Span))
    first, length = found.days[0], timedelta(len(found.days))
    return {"calendar": found, "earlier": first > ctx.today and first - length, "later": first + length}


@page("/placements/show")
async def show(ctx: Context) -> web.Response:
    (found, row), values = await _find(ctx), await _calendar(ctx)
    its = next((each for each in values["calendar"].placements if each.placement == row.id.lower()), None)
    names = await campaign_names(ctx)
    if row.channel == "email":
        values["snippets"] = snippets(row.id, row.sizes, ctx.backend.settings.server.public_url)
    return ctx.render("placement.html", row=row, days=found.days, its=its, names=names, **values)


@page("/calendar")
async def calendar_page(ctx: Context) -> web.Response:
    values = await _calendar(ctx)
    known = {
        each.id.lower(): each for each in (await placements.placements(ctx.backend, Params())).placements
    }
    places = {id: place for place, id in enumerate(known)}
    rows = sorted(values["calendar"].placements, key=lambda each: places.get(each.placement, len(places)))
    return ctx.render("calendar.html", known=known, paged=ctx.paginate(rows), **values)


@page("/placements/owed")
async def owed(ctx: Context) -> web.Response:
    month: dict[str, date] = {"first": ctx.today.replace(day=1), "last": ctx.today}
    period = ctx.params(placements.Period, ctx.query or month)
    return ctx.render("owed.html", period=period, owed=await placements.owed(ctx.backend, period))


@page("/placements/backfill")
async def backfilled(ctx: Context) -> web.Response:
    report = await backfill.backfill(ctx.backend, ctx.params(placements.Period))
    return ctx.render("backfill.html", report=report, paged=ctx.paginate(report.rows))


def _form(
    ctx: Context, subject: _Subject, texts: Mapping[str, str], problems: Mapping[str, list[str]], status: int
) -> web.Response:
    values = {"draft": subject, "fields": _FIELDS, "texts": texts, "problems": problems}
    return ctx.render("placement_form.html", status, **values)


@page("/placements/edit")
async def edit(ctx: Context) -> web.Response:
    """With no placement in its address, it adds one."""
    ctx.backend.require_admin()
    subject, written = _Subject(), {}
    if ctx.arg("placement"):
        found, row = await _find(ctx)
        rules = await ctx.backend.read(lambda connection: editing.rules_at(connection, found.version))
        record = by_id(rules, "placements").get(row.id.lower()) or Placement(id=row.id)
        subject, written = _Subject(row.id, found.version * row.listed), msgspec.to_builtins(record)
    return _form(ctx, subject, {field.name: field.shown(written) for field in _FIELDS}, {}, 200)


@page("/placements/edit", "POST")
async def submit(ctx: Context) -> web.Response:
    subject, sent = ctx.params(_Subject), (await form_of(ctx.request)).texts
    texts, written = {field.name: sent.get(field.name, "") for field in _FIELDS}, dict[str, Any]()
    for field in _FIELDS:
        field.write(texts[field.name], written)
    if subject.version:
        written["id"] = subject.placement
    try:
        call = SaveRecord(written=written, edited_from=subject.version, part="placements")
        await editing.save(ctx.backend, call)
    except editing.InvalidRecord as error:
        return _form(ctx, subject, texts, _by_field(error), 400)
    except editing.EditConflict as error:
        return _form(ctx, _Subject(subject.placement, error.version), texts, {"": [_CONFLICT]}, 409)
    except UserError as error:  # what was typed is kept, whatever went wrong
        return _form(ctx, subject, texts, {"": [str(error)]}, 400)
    return redirect("/placements/show", placement=written["id"], done="saved")


@page("/placements/remove", "POST")
async def remove(ctx: Context) -> web.Response:
    await campaigns.remove_placement(ctx.backend, await ctx.posted(RemovePlacement))
    return redirect("/placements", done="saved")


def _by_field(error: editing.InvalidRecord) -> dict[str, list[str]]:
    problems: dict[str, list[str]] = {}
    for place, problem in error.mistakes:
        path = [step for step in place if isinstance(step, str)]
        if problem.endswith("` is missing. Add it."):
            path, problem = [*path, problem.split("`")[1]], "fill this in."
        name, text = ".".join(path), problem.replace("`start`", "the first day")
        problems.setdefault(name if name in _ABOUT else "", []).append(text[0].upper() + text[1:])
    return problems
