"""Logging in and out, and giving others a way in."""

import re
from collections.abc import Sequence

from aiohttp import web

from console.admin import access, grants
from console.admin.advertisers import AdvertiserParams, directory
from console.admin.operation import Backend, Params
from console.admin.origins import check_browser
from console.dashboard.context import Context, page, redirect
from console.dashboard.posted import form_of
from core.common.errors import UserError

_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")  # browsers take `//host` and `/\host` to another site
_HELD = "held"  # the field that marks a login form which carries another form

Held = Sequence[tuple[str, str]]


def _next(ctx: Context) -> str:
    return ctx.arg("next") if _OWN_ADDRESS.fullmatch(ctx.arg("next")) else "/"


def _door(ctx: Context, status: int, problem: str = "", held: Held = ()) -> web.Response:
    return ctx.render("login.html", status, problem=problem, next=_next(ctx), held=held)


async def ask_to_log_in(backend: Backend, request: web.Request) -> web.Response:
    """The address that was asked for is kept, and so is a form that one of our own pages sent."""
    if request.method in ("GET", "HEAD"):
        asked = str(request.rel_url.without_query_params("format"))  # a download's page, not the file
        return redirect("/login", next=None if asked == "/" else asked)
    if request.path == "/logout" or not {"Origin", "Sec-Fetch-Site"} & request.headers.keys():
        return redirect("/login")
    check_browser(request, backend.settings.server.admin_url)
    form, problem = await form_of(request), ""
    texts = form.texts.copy()
    texts[_HELD] = "true"
    if form.files:  # a page can't hold them, and the campaign must not be saved without
        texts["action"] = "preview"
        problem = f"You will need to choose {', '.join(file.name for file in form.files.values())} again."
    return _door(Context(request, backend, {"next": request.raw_path}), 401, problem, list(texts.items()))


async def _log_in(ctx: Context, secret: str, problem: str, held: Held = ()) -> web.Response:
    response = await access.log_in(ctx.backend, ctx.request, secret)
    if response is None:
        return _door(ctx, 401, problem, held)
    if response.status == 303:
        response.headers["Location"] = _next(ctx)
        if held:
            response.set_status(307)  # the browser posts the same fields there
    return response


@page("/login")
async def login(ctx: Context) -> web.Response:
    code = ctx.arg("code")
    if code and ctx.request.method == "GET":  # a link checker's HEAD must not use it
        return await _log_in(ctx, code, "That link has been used, or has expired.")
    return _door(ctx, 200)


@page("/login", "POST", for_anyone=True)
async def log_in(ctx: Context) -> web.Response:
    texts = (await form_of(ctx.request)).texts
    held = [(name, text) for name, text in texts.items() if name != "token"] if _HELD in texts else []
    return await _log_in(ctx, texts.get("token", ""), "That token is wrong, or has been revoked.", held)


@page("/logout", "POST", for_anyone=True)
async def log_out(ctx: Context) -> web.Response:
    return await access.log_out(ctx.backend, ctx.request)


async def _grants(ctx: Context, status: int = 200, **outcome: object) -> web.Response:
    backend = ctx.backend
    return ctx.render(
        "access.html",
        status,
        tokens=await grants.tokens(backend, Params()),
        links=await grants.links(backend, Params()),
        changes=await grants.recent_changes(backend, grants.Recent(limit=20)),
        advertisers=(await directory(backend)).all,
        **{"secret": None, "problem": None} | outcome,
    )


@page("/access")
async def show(ctx: Context) -> web.Response:
    return await _grants(ctx)


@page("/access", "POST")
async def grant(ctx: Context) -> web.Response:
    """The secret is in this answer alone, so there is no redirect."""
    try:
        if "advertiser" in (await form_of(ctx.request)).texts:
            link = await grants.create_link(ctx.backend, await ctx.posted(AdvertiserParams))
            name = (await directory(ctx.backend)).title(link.advertiser)
            return await _grants(ctx, secret=link.url, whose=f"The link {link.id} for {name}")
        made = await grants.create_token(ctx.backend, await ctx.posted(grants.NewToken))
        return await _grants(ctx, secret=made.token, whose=f"The token for {made.name}")
    except UserError as error:
        return await _grants(ctx, 400, problem=str(error))


@page("/access/revoke", "POST")
async def revoke(ctx: Context) -> web.Response:
    if ctx.arg("link"):
        await grants.revoke_link(ctx.backend, await ctx.posted(grants.Link))
    else:
        await grants.revoke_token(ctx.backend, await ctx.posted(grants.Token))
    return redirect("/access", done="revoked")
