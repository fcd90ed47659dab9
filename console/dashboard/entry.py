"""Logging in and out, and giving others a way in."""

from aiohttp import web

from console.admin import access, grants
from console.admin.campaigns import Advertiser, advertisers
from console.admin.operation import Given
from console.dashboard.visit import Visit, page, redirect
from core.common.errors import UserError


async def _log_in(visit: Visit, secret: str, problem: str) -> web.Response:
    response = await access.log_in(visit.backend, visit.request, secret)
    return visit.render("login.html", 401, problem=problem) if response is None else response


@page("/login")
async def login(visit: Visit) -> web.Response:
    if (
        code := visit.asked("code")
    ) and visit.request.method == "GET":  # a link checker's HEAD must not use it
        return await _log_in(visit, code, "That link has been used, or has expired.")
    return visit.render("login.html", problem=None)


@page("/login", "POST")
async def log_in(visit: Visit) -> web.Response:
    token = str((await visit.request.post()).get("token", ""))
    return await _log_in(visit, token, "That token is wrong, or has been revoked.")


@page("/logout", "POST")
async def log_out(visit: Visit) -> web.Response:
    return await access.log_out(visit.backend, visit.request)


async def _grants(visit: Visit, status: int = 200, **outcome: object) -> web.Response:
    backend = visit.backend
    return visit.render(
        "access.html",
        status,
        **await grants.tokens(backend, Given()),
        **await grants.links(backend, Given()),
        **await grants.recent_changes(backend, grants.Recent(limit=20)),
        advertisers=await advertisers(backend),
        **{"secret": None, "problem": None} | outcome,
    )


@page("/access")
async def show(visit: Visit) -> web.Response:
    return await _grants(visit)


@page("/access", "POST")
async def grant(visit: Visit) -> web.Response:
    """The secret is in this answer alone, so there is no redirect."""
    visit.backend.require_admin()
    try:
        if "advertiser" in await visit.request.post():
            made = await grants.create_link(visit.backend, await visit.posted(Advertiser))
            return await _grants(visit, secret=made["url"], whose=f"The link for {made['advertiser']}")
        made = await grants.create_token(visit.backend, await visit.posted(grants.NewToken))
        return await _grants(visit, secret=made["token"], whose=f"The token for {made['name']}")
    except UserError as error:
        return await _grants(visit, 400, problem=str(error))


@page("/access/revoke", "POST")
async def revoke(visit: Visit) -> web.Response:
    if visit.asked("link"):
        await grants.revoke_link(visit.backend, await visit.posted(grants.Link))
    else:
        await grants.revoke_token(visit.backend, await visit.posted(grants.Token))
    return redirect("/access", done="revoked")
