"""The campaign form, and the forecast for a draft."""

import re
from contextlib import suppress
from dataclasses import replace

import msgspec
from aiohttp import web
from msgspec.structs import asdict
from multidict import MultiMapping

from agents.runtime.calls import SaveRecord
from console import charts
from console.admin import editing, forecast, matching, media, performance
from console.dashboard import deals, fields, offers, wording
from console.dashboard.archived import or_archived
from console.dashboard.context import Context, page, redirect
from console.dashboard.deals import Deal
from console.dashboard.delivery import day_label
from console.dashboard.draft import AdDraft, Draft, Written
from console.dashboard.posted import form_of
from console.media_pieces import pieces_of
from core.campaigns import changes
from core.campaigns.media_names import UPLOADED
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


def as_written(campaign: Campaign | None) -> Written:
    written: Written = msgspec.json.decode(msgspec.json.encode(campaign)) or {}
    return written


async def _as_of(ctx: Context, subject: _Subject) -> Campaign | None:
    if not subject.version:
        return None
    rules = await ctx.backend.read(lambda connection: editing.rules_at(connection, subject.version))
    return next((campaign for campaign in rules.campaigns if campaign.id == subject.campaign), None)


async def _layout(ctx: Context, draft: Draft, deal: Deal) -> dict[str, object]:
    """What form.html reads."""
    offered = await offers.of_site(ctx.backend) | {"advertiser": await offers.advertisers(ctx.backend)}
    return {"draft": draft, "deal": deal, "sections": deals.sections(deal, draft.texts), "offers": offered}


async def _matches(ctx: Context, draft: Draft) -> dict[int, matching.Match]:
    """By place in the form, for the ads whose words are sound so far."""
    ads = {}
    for place, ad in enumerate(draft.ads):
        words = {key: ad.texts[key] or None for key in ("title", "text", "url")}
        with suppress(Mistakes):
            ads[place] = fill(
                matching.AdWords, words | {"keywords": re.findall(r"[^,\s][^,]*", ad.texts["keywords"])}
            )
    return dict(zip(ads, await matching.matches(ctx.backend, list(ads.values())), strict=True))


async def _form(ctx: Context, draft: Draft, deal: Deal, status: int = 200, **extras: object) -> web.Response:
    quiet = dict.fromkeys(("conflict", "added", "previewed", "forecasted", "no_forecast", "warnings"))
    values = (
        quiet
        | {"problems": {}, "matches": await _matches(ctx, draft)}
        | await _layout(ctx, draft, deal)
        | extras
    )
    ad_fields = {field.name: field for field in fields.AD}
    return ctx.render("editor.html", status, deals=deals.DEALS.values(), ad_fields=ad_fields, **values)


@page("/campaigns/new")
async def new(ctx: Context) -> web.Response:
    """The query may name the `deal`, and fill in some fields."""
    ctx.backend.require_admin()
    draft = replace(Draft.from_form(0, {}, _texts(ctx.request.query)), ads=[AdDraft()])
    deal = deals.DEALS.get(ctx.arg("deal")) or deals.deal_of(draft.texts)
    presets = {key: text for key, text in deal.presets.items() if not draft.texts[key]}
    return await _form(ctx, draft.with_texts(presets), deal)


@page("/campaigns/edit")
@or_archived
async def edit(ctx: Context) -> web.Response:
    ctx.backend.require_admin()
    found = await performance.campaign(ctx.backend, ctx.params(performance.OneCampaign))
    draft = Draft.of(found.version, as_written(found.rules), ctx.arg("ad"))
    return await _form(ctx, draft, deals.deal_of(draft.texts))


async def _upload(ctx: Context, texts: dict[str, str]) -> dict[str, list[str]]:
    """Store the chosen files. Each takes the place of the file that its ad had. Returns the problems."""
    problems = {}
    for name, upload in (await form_of(ctx.request)).files.items():
        prefix = name.removesuffix("upload")
        try:
            for piece in pieces_of(upload.name, upload.file):
                stored = await media.add_media(ctx.backend, media.Piece(**piece))
            texts |= {prefix + kind: stored.name or "" if kind == stored.kind else "" for kind in UPLOADED}
            if stored.kind == "bundle" and stored.size:
                texts[f"{prefix}size"] = stored.size
        except UserError as error:
            problems[f"{prefix}image"] = [str(error)]
    return problems


async def _sent(ctx: Context, texts: dict[str, str]) -> Draft:
    subject = ctx.params(_Subject)
    original = await _as_of(ctx, subject)
    return Draft.from_form(subject.version if original else 0, as_written(original), texts)


def _unpriced(draft: Draft) -> Draft:
    """The form suggests a way of pricing. A draft may be kept before its price is agreed."""
    is_open = draft.is_draft and not (draft.texts["pricing.price"].strip() or "pricing" in draft.original)
    return draft.with_texts({"pricing.model": "", "pricing.per": ""}) if is_open else draft


async def _completed(ctx: Context, draft: Draft) -> Draft:
    """With what is made for the user."""
    if (typed := draft.texts["advertiser"]) != draft.original.get("advertiser"):
        meant = offers.advertiser_meant(typed, await offers.advertisers(ctx.backend))
        draft = draft.with_texts({"advertiser": meant})
    return _unpriced(draft).with_ids(await ctx.backend.read(editing.ids_ever_used))


async def _save(ctx: Context, draft: Draft, deal: Deal, *, then_review: bool) -> web.Response:
    written = (whole := await _completed(ctx, draft)).written()
    try:
        saved = await editing.save(ctx.backend, SaveRecord(written=written, edited_from=draft.version))
    except editing.EditConflict as error:
        original, newer = [
            await _as_of(ctx, _Subject(written["id"], n)) for n in (draft.version, error.version)
        ]
        if not (original and newer):
            return await _form(ctx, draft, deal, 409, problems={"": [_ARCHIVED]})
        theirs = changes.diff(Rules(campaigns=(original,)), Rules(campaigns=(newer,)))
        draft = draft.on_top_of(error.version, as_written(newer))
        return await _form(ctx, draft, deal, 409, conflict=theirs.splitlines())
    if then_review:
        return redirect("/campaigns/launch", campaign=written["id"])
    if saved.warnings:  # the form stays open, so that they can be put right
        stored = await _as_of(ctx, _Subject(written["id"], saved.version))
        return await _form(ctx, Draft.of(saved.version, as_written(stored)), deal, warnings=saved.warnings)
    return redirect("/campaigns/show", campaign=written["id"], done="drafted" if whole.is_draft else "saved")


@page("/campaigns/edit", "POST")
async def submit(ctx: Context) -> web.Response:
    texts = _texts((await form_of(ctx.request)).texts)
    problems = await _upload(ctx, texts)
    draft, action = await _sent(ctx, texts), texts.get("action")
    deal = deals.DEALS.get(texts.get("deal", "")) or deals.deal_of(draft.texts)
    if problems:
        return await _form(ctx, draft, deal, 400, problems=problems)
    if sold := deals.DEALS.get(texts.get("sold", "")):
        return await _form(
            ctx, draft if sold == deal else draft.with_texts(sold.in_place_of(deal, draft.texts)), sold
        )
    if action == "add":
        return await _form(ctx, replace(draft, ads=[*draft.ads, AdDraft()]), deal, added=True)
    if action == "preview":
        return await _form(ctx, draft, deal, previewed=True)
    try:
        if action == "forecast":
            return await _form(ctx, draft, deal, forecasted=await forecast_of(ctx, draft))
        return await _save(ctx, draft, deal, then_review=action == "review")
    except editing.InvalidRecord as error:
        return await _form(ctx, draft, deal, 400, problems=draft.by_field(error.mistakes))
    except UserError as error:  # what was typed is kept, whatever went wrong
        return await _form(ctx, draft, deal, 400, problems={"": [str(error)]})


@page("/campaigns/availability", "POST")
async def availability(ctx: Context) -> web.Response:
    """The part of the form that follows what is typed."""
    draft = await _sent(ctx, _texts((await form_of(ctx.request)).texts))
    try:
        return ctx.render("availability.html", forecasted=await forecast_of(ctx, draft))
    except editing.InvalidRecord as error:
        name, [problem, *_] = next(iter(draft.by_field(error.mistakes).items()))
        cause = f"{draft.label(name)}: {problem}" if name else problem
    except UserError as error:
        cause = str(error)
    return ctx.render("availability.html", forecasted=None, no_forecast=cause)


async def forecast_of(ctx: Context, draft: Draft) -> dict[str, object]:
    written: Written = _PLACEHOLDERS | _unpriced(draft).written()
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
        forecasted = await forecast_of(ctx, draft) if ctx.request.query else None
    except editing.InvalidRecord as error:
        problems = draft.by_field(error.mistakes)
    except UserError as error:
        problems = {"": [str(error)]}
    values = await _layout(ctx, draft, deals.ANY) | {"forecasted": forecasted, "problems": problems}
    return ctx.render("forecast.html", 400 if problems else 200, **values)
