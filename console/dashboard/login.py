"""Logging in and out, and giving others a way in."""

from aiohttp import web

from console.admin import access, grants
from console.admin.campaigns import Advertiser, advertisers
from console.admin.operation import Params
from console.dashboard.context import Context, page, redirect
from core.common.errors import UserError


async def _log_in(ctx: Context, secret: str, problem: str) -> web.Response:
    response = await access.log_in(ctx.backend, ctx.request, secret)
    return ctx.render("login.html", 401, problem=problem) if response is None else response


@page("/login")
async def login(ctx: Context) -> web.Response:
    code = ctx.arg("code")
    if code and ctx.request.method == "GET":  # a link checker's HEAD must not use it
        return await _log_in(ctx, code, "That link has been used, or has expired.")
    return ctx.render("login.html", problem=None)


@page("/login", "POST")
async def log_in(ctx: Context) -> web.Response:
    token = str((await ctx.request.post()).get("token", ""))
    return await _log_in(ctx, token, "That token is wrong, or has been revoked.")


@page("/logout", "POST")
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
        advertisers=await advertisers(backend),
        **{"secret": None, "problem": None} | outcome,
    )


@page("/access")
async def show(ctx: Context) -> web.Response:
    return await _grants(ctx)


@page("/access", "POST")
async def grant(ctx: Context) -> web.Response:
    """The secret is in this answer alone, so there is no redirect."""
    ctx.backend.require_admin()
    try:
        if "advertiser" in await ctx.request.post():
            link = await grants.create_link(ctx.backend, await ctx.posted(Advertiser))
            return await _grants(ctx, secret=link.url, whose=f"The link for {link.advertiser}")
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
