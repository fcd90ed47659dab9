"""Advertisers: the list, a page for each, and the form."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from aiohttp import web

from agents.runtime.calls import SaveRecord
from console.admin import advertisers, campaigns, credits, editing, grants, performance, statements
from console.admin.advertisers import AdvertiserParams
from console.admin.operation import Params
from console.dashboard.context import Context, page, redirect
from console.dashboard.fields import ungrouped, unix_lines
from console.dashboard.posted import form_of
from core.billing.statements import percent
from core.campaigns.advertisers import Advertiser
from core.common.errors import UserError
from core.common.forms import Mistake

_TEXTS, _RATES = ("name", "address", "email", "weekly_report"), ("commission", "tax")


async def _asked_for(ctx: Context) -> Advertiser:
    return (await advertisers.directory(ctx.backend)).find(ctx.arg("advertiser"))


@page("/advertisers")
async def listing(ctx: Context) -> web.Response:
    listed = await advertisers.listed(ctx.backend, Params())
    rows = ctx.matching(listed, lambda each: f"{each.id} {each.name} {each.email or ''}")
    return ctx.render("advertisers.html", any=bool(listed), paged=ctx.paginate(rows))


async def _page(ctx: Context, status: int = 200, **outcome: object) -> web.Response:
    backend, advertiser = ctx.backend, await _asked_for(ctx)
    everyones = (await performance.campaigns(backend, Params())).campaigns
    theirs = [each for each in everyones if each.advertiser == advertiser.id]
    stated, earlier = await statements.latest(backend, advertiser.id)
    links = await grants.links(backend, Params()) if backend.user.admin else []
    return ctx.render(
        "advertiser.html",
        status,
        advertiser=advertiser,
        rates={name: percent(getattr(advertiser, name)) for name in _RATES},
        campaigns=theirs,
        paged=ctx.paginate(theirs),
        currencies=await credits.currencies(backend, advertiser.id),
        statements=stated,
        earlier=earlier,
        links=[each for each in links if each.advertiser == advertiser.id],
        has_key=await advertisers.has_key(backend, advertiser.id),
        **{"secret": None, "problem": None, "typed": {}} | outcome,
    )


@page("/advertisers/show")
async def show(ctx: Context) -> web.Response:
    return await _page(ctx)


@page("/advertisers/link", "POST")
async def create_link(ctx: Context) -> web.Response:
    """The secret is in this answer alone, so there is no redirect."""
    made = await grants.create_link(ctx.backend, await ctx.posted(AdvertiserParams))
    return await _page(ctx, secret=made.url, whose=f"The link {made.id}")


@page("/advertisers/revoke", "POST")
async def revoke_link(ctx: Context) -> web.Response:
    await grants.revoke_link(ctx.backend, await ctx.posted(grants.Link))
    return redirect("/advertisers/show", advertiser=ctx.arg("advertiser"), done="revoked")


@page("/advertisers/key", "POST")
async def issue_key(ctx: Context) -> web.Response:
    made = await advertisers.issue_key(ctx.backend, await ctx.posted(AdvertiserParams))
    return await _page(ctx, secret=made.key, whose="The key")


@page("/advertisers/credit", "POST")
async def give_credit(ctx: Context) -> web.Response:
    typed = (await form_of(ctx.request)).texts
    written = {**ctx.request.query, **typed, "amount": ungrouped(typed.get("amount", "").strip())}
    try:
        given = await credits.add(ctx.backend, ctx.params(credits.NewCredit, written))
    except UserError as error:
        return await _page(ctx, 400, problem=str(error), typed=typed)
    done = "credited_before" if given.repeated else "credited"
    return redirect("/advertisers/show", advertiser=given.advertiser, done=done)


@page("/advertisers/withdraw", "POST")
async def withdraw_credit(ctx: Context) -> web.Response:
    await credits.withdraw(ctx.backend, await ctx.posted(credits.OneCredit))
    return redirect("/advertisers/show", advertiser=ctx.arg("advertiser"), done="withdrawn")


def _shown(advertiser: Advertiser) -> dict[str, str]:
    texts = advertiser.title, advertiser.address, advertiser.email or "", "true" * advertiser.weekly_report
    rates = {name: percent(getattr(advertiser, name)).removesuffix("%") for name in _RATES}
    return dict(zip(_TEXTS, texts, strict=True)) | rates


def _written(id: str, typed: Mapping[str, str]) -> dict[str, Any]:
    """As in a rules file. A new advertiser's id is its first name."""
    written: dict[str, Any] = {name: typed[name] for name in _TEXTS if typed[name]}
    mistakes = [] if typed["name"] else [Mistake(("name",), "give the advertiser a name.")]
    for name in _RATES:
        try:
            written[name] = rate = Decimal(typed[name].removesuffix("%").replace(",", ".") or 0) / 100
            is_share = 0 <= rate < 1
        except ArithmeticError:
            is_share = False
        written[name] = f"{written[name]:f}" if is_share else None
        mistakes += [] if is_share else [Mistake((name,), "write a percentage below 100, like 15.")]
    if mistakes:
        raise editing.InvalidRecord(mistakes)
    return written | {"id": id or typed["name"]}


def _form(ctx: Context, typed: Mapping[str, str], status: int = 200, **outcome: object) -> web.Response:
    values = {"version": ctx.arg("version"), "problems": {}, "problem": None} | outcome
    return ctx.render("advertiser_form.html", status, typed=typed, **values)


@page("/advertisers/edit")
async def edit(ctx: Context) -> web.Response:
    ctx.backend.require_admin()
    if not ctx.arg("advertiser"):
        return _form(ctx, dict.fromkeys((*_TEXTS, *_RATES), ""))
    version = (await campaigns.show(ctx.backend, campaigns.VersionParams())).version
    return _form(ctx, _shown(await _asked_for(ctx)), version=version)


@page("/advertisers/edit", "POST")
async def save(ctx: Context) -> web.Response:
    sent, id = (await form_of(ctx.request)).texts, (await _asked_for(ctx)).id if ctx.arg("advertiser") else ""
    typed = {name: unix_lines(sent.get(name, "")).strip() for name in (*_TEXTS, *_RATES)}
    known = {
        text for each in (await advertisers.directory(ctx.backend)).all for text in (each.id, each.title)
    }
    try:
        if not id and typed["name"] in known:
            raise editing.InvalidRecord([Mistake(("name",), "another advertiser has or had this name.")])
        written, version = _written(id, typed), ctx.params(campaigns.VersionParams).version
        await editing.save(ctx.backend, SaveRecord(written, version or 0, "advertisers"))
    except editing.InvalidRecord as error:
        problems = {"name" if m.place[:1] in ((), ("id",)) else m.place[0]: m.problem for m in error.mistakes}
        return _form(ctx, typed, 400, problems=problems)
    except editing.EditConflict as error:
        theirs = _shown(await _asked_for(ctx))
        problems = {
            name: f"it is now {text or 'empty'}." for name, text in theirs.items() if text != typed[name]
        }
        problem = "Someone has changed this advertiser meanwhile. Save again to replace their change."
        return _form(ctx, typed, 409, problem=problem, problems=problems, version=error.version)
    return redirect("/advertisers/show", advertiser=written["id"], done="saved")
