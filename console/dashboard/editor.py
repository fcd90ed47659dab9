"""The campaign form, and the forecast for a draft."""

import asyncio
from dataclasses import replace
from datetime import date

import msgspec
from aiohttp import web
from multidict import MultiMapping

from agents.runtime.calls import SaveCampaign
from console import charts
from console.admin import campaigns, editing, forecast, standings
from console.admin.operation import Answer
from console.dashboard import fields, wording
from console.dashboard.delivery import day_label
from console.dashboard.draft import AdDraft, Draft, Written
from console.dashboard.visit import Visit, page, redirect
from core.campaigns import changes
from core.campaigns.rules import Campaign, Rules
from core.common.errors import UserError
from core.common.forms import Mistakes, fill

# A forecast needs only dates and targeting. These stand in for the rest.
_STAND_INS = {"id": "(draft)", "advertiser": "(draft)"}
_STAND_IN_AD = {"title": "Draft", "url": "https://example.org/"}

_ARCHIVED = (
    "This campaign was archived while you were editing. Bring it back from the history, and save again."
)


class _Subject(msgspec.Struct, frozen=True):
    """What a form is about. It stands in the form's address, which carries any id exactly."""

    campaign: str = ""
    version: int = 0


def _texts(form: MultiMapping[object]) -> dict[str, str]:
    """Ticked boxes of one name make a list."""
    return {name: ", ".join(v for v in form.getall(name) if v and isinstance(v, str)) for name in form}


def _written(campaign: Campaign | None) -> Written:
    written: Written = msgspec.json.decode(msgspec.json.encode(campaign)) or {}
    return written


async def _as_of(visit: Visit, subject: _Subject) -> Campaign | None:
    if not subject.version:
        return None
    rules = await visit.backend.read(lambda connection: editing.rules_at(connection, subject.version))
    return next((campaign for campaign in rules.campaigns if campaign.id == subject.campaign), None)


async def _form(visit: Visit, draft: Draft, status: int = 200, **extras: object) -> web.Response:
    return visit.render(
        "editor.html",
        status,
        draft=draft,
        sections=fields.SECTIONS,
        ad_fields={field.name: field for field in fields.AD},
        advertisers=await campaigns.advertisers(visit.backend),
        **{"problems": {}, "overtaken": None, "added": False, "outlook": None} | extras,
    )


@page("/campaigns/new")
async def new(visit: Visit) -> web.Response:
    """The query may fill in some fields."""
    visit.backend.require_admin()
    return await _form(visit, replace(Draft.from_form(0, {}, _texts(visit.request.query)), ads=[AdDraft()]))


@page("/campaigns/edit")
async def edit(visit: Visit) -> web.Response:
    visit.backend.require_admin()
    found = await standings.campaign(visit.backend, visit.given(standings.OneCampaign))
    return await _form(visit, Draft.of(found["version"], _written(found["rules"]), visit.asked("ad")))


async def _upload(visit: Visit, texts: dict[str, str]) -> dict[str, list[str]]:
    """Store the chosen files, and put their names in the image fields. Returns the problems."""
    problems = {}
    for name, file in (await visit.request.post()).items():
        if isinstance(file, web.FileField):
            field = name.removesuffix("upload") + "image"
            image = campaigns.Image(name=file.filename, data=await asyncio.to_thread(file.file.read))
            try:
                texts[field] = (await campaigns.add_image(visit.backend, image))["image"]
            except UserError as error:
                problems[field] = [str(error)]
    return problems


@page("/campaigns/edit", "POST")
async def submit(visit: Visit) -> web.Response:
    visit.backend.require_admin()
    subject, texts = visit.given(_Subject), _texts(await visit.request.post())
    problems, original = await _upload(visit, texts), await _as_of(visit, subject)
    draft = Draft.from_form(subject.version if original else 0, _written(original), texts)
    if problems:
        return await _form(visit, draft, 400, problems=problems)
    if texts.get("action") == "add":
        return await _form(visit, replace(draft, ads=[*draft.ads, AdDraft()]), added=True)
    if texts.get("action") == "preview":
        return await _form(visit, draft)
    written = draft.written()
    try:
        if texts.get("action") == "forecast":
            return await _form(visit, draft, outlook=await _outlook(visit, draft))
        await editing.save(visit.backend, SaveCampaign(written=written, edited_from=draft.version))
    except editing.Mistaken as error:
        return await _form(visit, draft, 400, problems=draft.by_field(error.mistakes))
    except editing.Overtaken as error:
        newer = await _as_of(visit, _Subject(subject.campaign, error.version))
        if not (original and newer):
            return await _form(visit, draft, 409, problems={"": [_ARCHIVED]})
        theirs = changes.diff(Rules(campaigns=(original,)), Rules(campaigns=(newer,)))
        draft = draft.on_top_of(error.version, _written(newer))
        return await _form(visit, draft, 409, overtaken=theirs.splitlines())
    except UserError as error:  # what was typed is kept, whatever went wrong
        return await _form(visit, draft, 400, problems={"": [str(error)]})
    return redirect("/campaigns/show", campaign=written["id"], done="saved")


async def _outlook(visit: Visit, draft: Draft) -> Answer:
    written: Written = _STAND_INS | draft.written()
    ads: list[Written] = written["ads"] or [{}]
    written["ads"] = [_STAND_IN_AD | {"id": f"({number})"} | ad for number, ad in enumerate(ads)]
    try:
        data = msgspec.json.encode({"campaigns": [fill(Campaign, written)]})
    except Mistakes as mistakes:
        raise editing.Mistaken(mistakes.found) from None
    answer = await forecast.forecast(visit.backend, forecast.Draft(name="The draft", data=data))
    [found] = answer["campaigns"]
    days = [day_label(date.fromisoformat(day["day"])) for day in found["days"]]
    series = {
        name.title(): [day[name] for day in found["days"]] for name in ("expected", "available", "matching")
    }
    return {**found, "notes": answer["notes"], "plot": charts.plot(days, series, wording.figure, 1)}


@page("/forecast")
async def foresee(visit: Visit) -> web.Response:
    draft = Draft.from_form(0, {}, _texts(visit.request.query))
    outlook, problems = None, {}
    try:
        outlook = await _outlook(visit, draft) if visit.request.query else None
    except editing.Mistaken as error:
        problems = draft.by_field(error.mistakes)
    except UserError as error:
        problems = {"": [str(error)]}
    values = {"draft": draft, "sections": fields.SECTIONS, "outlook": outlook, "problems": problems}
    return visit.render("forecast.html", 400 if problems else 200, **values)
