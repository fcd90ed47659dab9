"""The rules' versions, what each changed, undoing one, and going back to one."""

from aiohttp import web

from agents.runtime.calls import RollBack, Undo
from console.admin import campaigns, editing
from console.admin.operation import Params
from console.dashboard.context import Context, page, redirect
from core.common.errors import UserError

_LINES_A_PAGE = 400


@page("/history")
async def history(ctx: Context) -> web.Response:
    versions = (await campaigns.history(ctx.backend, Params()))[::-1]
    found = ctx.matching(versions, lambda v: f"{v.author} {v.action} {v.changes}")
    return ctx.render("history.html", paged=ctx.paginate(found), latest=len(versions))


@page("/history/version")
async def version(ctx: Context) -> web.Response:
    asked = ctx.params(editing.DiffParams)
    versions = {v.version: v for v in await campaigns.history(ctx.backend, Params())}
    if asked.version not in versions:
        raise UserError(f"There is no version {asked.version}.")
    if asked.since is not None:  # the link may be older than the newest version
        asked = editing.DiffParams(version=asked.version, since=max(versions))
    difference = await editing.diff(ctx.backend, asked)
    changes = difference.changes
    if asked.since is not None:  # a rollback leaves pauses as they are
        changes = {verb: ids for verb, ids in changes.items() if verb not in ("paused", "resumed")}
    return ctx.render(
        "version.html",
        version=versions[asked.version],
        latest=max(versions),
        rolling_back=asked.since is not None,
        changes=changes,
        paged=ctx.paginate(difference.diff.splitlines(), _LINES_A_PAGE),
    )


@page("/history/rollback", "POST")
async def rollback(ctx: Context) -> web.Response:
    await campaigns.rollback(ctx.backend, await ctx.posted(RollBack))
    return redirect("/history", done="rolled_back")


@page("/history/undo")
async def preview_undo(ctx: Context) -> web.Response:
    number = ctx.params(Undo).version
    preview = await campaigns.undo(ctx.backend, Undo(version=number, dry_run=True))
    paged = ctx.paginate(preview.diff.splitlines(), _LINES_A_PAGE)
    return ctx.render("undo.html", number=number, preview=preview, paged=paged)


@page("/history/undo", "POST")
async def undo(ctx: Context) -> web.Response:
    await campaigns.undo(ctx.backend, Undo(version=(await ctx.posted(Undo)).version))
    return redirect("/history", done="undone")
