"""The campaign form, and the forecast for a draft."""

from dataclasses import replace

import msgspec
from aiohttp import web
from msgspec.structs import asdict
from multidict import MultiMapping

from agents.runtime.calls import SaveRecord
from console import charts
from console.admin import campaigns, editing, forecast, performance
from console.dashboard import fields, wording
from console.dashboard.archived import or_archived
from console.dashboard.context import Context, page, redirect
from console.dashboard.delivery import day_label
from console.dashboard.draft import AdDraft, Draft, Written
from console.dashboard.posted import form_of
from core.campaigns import changes
from core.campaigns.rules import Campaign, Rules
from core.campaigns.rules_file import STAND_IN_AD
from core.common.errors import UserError
from core.common.forms import Mistakes, fill

# A forecast needs only dates and targeting. These stand in for the rest.
_PLACEHOLDERS = {"id": "(draft)", "advertiser": "(draft)"}

_ARCHIVED = (
    "This campaign was archived while you were editing. Bring it back from the archive, and save again."
)


class _Subject(msgspec.Struct, frozen=True):
    """What a form is about. It stands in the form's address, which carries any id exactly."""

    campaign: str = ""
    version: int = 0


def _texts(form: MultiMapping[str]) -> dict[str, str]:
    """Ticked boxes of one name make a list."""
    return {name: ", ".join(v for v in form.getall(name) if v) for name in form}


def _written(campaign: Campaign | None) -> Written:
    written: Written = msgspec.json.decode(msgspec.json.encode(campaign)) or {}
    return written


async def _as_of(ctx: Context, subject: _Subject) -> Campaign | None:
    if not subject.version:
        return None
    rules = await ctx.backend.read(lambda connection: editing.rules_at(connection, subject.version))
    return next((campaign for campaign in rules.campaigns if campaign.id == subject.campaign), None)


async def _form(ctx: Context, draft: Draft, status: int = 200, **extras: object) -> web.Response:
    return ctx.render(
        "editor.html",
        status,
        draft=draft,
        sections=fields.SECTIONS,
        ad_fields={field.name: field for field in fields.AD},
        advertisers=await campaigns.advertisers(ctx.backend),
        **{
            "problems": {},
            "conflict": None,
            "added": False,
            "previewed": False,
            "forecasted": None,
            "warnings": (),
        }
        | extras,
    )


@page("/campaigns/new")
async def new(ctx: Context) -> web.Response:
    """The query may fill in some fields."""
    ctx.backend.require_admin()
    return await _form(ctx, replace(Draft.from_form(0, {}, _texts(ctx.request.query)), ads=[AdDraft()]))


@page("/campaigns/edit")
@or_archived
async def edit(ctx: Context) -> web.Response:
    ctx.backend.require_admin()
    found = await performance.campaign(ctx.backend, ctx.params(performance.OneCampaign))
    return await _form(ctx, Draft.of(found.version, _written(found.rules), ctx.arg("ad")))


async def _upload(ctx: Context, texts: dict[str, str]) -> dict[str, list[str]]:
    """Store the chosen files, and put their names in the image fields. Returns the problems."""
    problems = {}
    for name, file in (await form_of(ctx.request)).files.items():
        field = name.removesuffix("upload") + "image"
        image = campaigns.Image(name=file.name, data=file.data)
        try:
            texts[field] = (await campaigns.add_image(ctx.backend, image)).image
        except UserError as error:
            problems[field] = [str(error)]
    return problems


@page("/campaigns/edit", "POST")
async def submit(ctx: Context) -> web.Response:
    ctx.backend.require_admin()
    subject, texts = ctx.params(_Subject), _texts((await form_of(ctx.request)).texts)
    problems, original = await _upload(ctx, texts), await _as_of(ctx, subject)
    draft = Draft.from_form(subject.version if original else 0, _written(original), texts)
    if problems:
        return await _form(ctx, draft, 400, problems=problems)
    if texts.get("action") == "add":
        return await _form(ctx, replace(draft, ads=[*draft.ads, AdDraft()]), added=True)
    if texts.get("action") == "preview":
        return await _form(ctx, draft, previewed=True)
    written = draft.written()
    try:
        if texts.get("action") == "forecast":
            return await _form(ctx, draft, forecasted=await _forecast(ctx, draft))
        saved = await editing.save(ctx.backend, SaveRecord(written=written, edited_from=draft.version))
    except editing.InvalidRecord as error:
        return await _form(ctx, draft, 400, problems=draft.by_field(error.mistakes))
    except editing.EditConflict as error:
        newer = await _as_of(ctx, _Subject(subject.campaign, error.version))
        if not (original and newer):
            return await _form(ctx, draft, 409, problems={"": [_ARCHIVED]})
        theirs = changes.diff(Rules(campaigns=(original,)), Rules(campaigns=(newer,)))
        draft = draft.on_top_of(error.version, _written(newer))
        return await _form(ctx, draft, 409, conflict=theirs.splitlines())
    except UserError as error:  # what was typed is kept, whatever went wrong
        return await _form(ctx, draft, 400, problems={"": [str(error)]})
    if saved.warnings:  # the form stays open, so that they can be put right
        stored = await _as_of(ctx, _Subject(written["id"], saved.version))
        return await _form(ctx, Draft.of(saved.version, _written(stored)), warnings=saved.warnings)
    return redirect("/campaigns/show", campaign=written["id"], done="saved")


async def _forecast(ctx: Context, draft: Draft) -> dict[str, object]:
    written: Written = _PLACEHOLDERS | draft.written()
    ads: list[Written] = written["ads"] or [{}]
    written["ads"] = [STAND_IN_AD | {"id": f"({number})"} | ad for number, ad in enumerate(ads)]
    try:
        data = msgspec.json.encode({"campaigns": [fill(Campaign, written)]})
    except Mistakes as mistakes:
        raise editing.InvalidRecord(mistakes.found) from None
    answer = await forecast.forecast(ctx.backend, forecast.Draft(name="The draft", data=data))
    [found] = answer.campaigns
    days = [day_label(day.day) for day in found.days]
    series = {n.title(): [getattr(d, n) for d in found.days] for n in ("expected", "available", "matching")}
    return {**asdict(found), "notes": answer.notes, "plot": charts.plot(days, series, wording.figure, 1)}


@page("/forecast")
async def forecast_page(ctx: Context) -> web.Response:
    draft = Draft.from_form(0, {}, _texts(ctx.request.query))
    forecasted, problems = None, {}
    try:
        forecasted = await _forecast(ctx, draft) if ctx.request.query else None
    except editing.InvalidRecord as error:
        problems = draft.by_field(error.mistakes)
    except UserError as error:
        problems = {"": [str(error)]}
    values = {"draft": draft, "sections": fields.SECTIONS, "forecasted": forecasted, "problems": problems}
    return ctx.render("forecast.html", 400 if problems else 200, **values)
