"""The rules' versions, what each changed, and going back to one."""

from aiohttp import web

from agents.runtime.calls import RollBack
from console.admin import campaigns, editing
from console.admin.operation import Given
from console.dashboard.visit import Visit, page, redirect
from core.common.errors import UserError

_LINES_A_PAGE = 400


@page("/history")
async def history(visit: Visit) -> web.Response:
    versions = (await campaigns.history(visit.backend, Given()))["versions"][::-1]
    found = visit.matching(versions, lambda v: f"{v['author']} {v['action']} {v['changes']}")
    return visit.render("history.html", sheet=visit.sheet(found), latest=len(versions))


@page("/history/version")
async def version(visit: Visit) -> web.Response:
    asked = visit.given(editing.Difference)
    versions = {v["version"]: v for v in (await campaigns.history(visit.backend, Given()))["versions"]}
    if asked.version not in versions:
        raise UserError(f"There is no version {asked.version}.")
    if asked.since is not None:  # the link may be older than the newest version
        asked = editing.Difference(version=asked.version, since=max(versions))
    difference = await editing.diff(visit.backend, asked)
    changes = difference["changes"]
    if asked.since is not None:  # a rollback leaves pauses as they are
        changes = {verb: ids for verb, ids in changes.items() if verb not in ("paused", "resumed")}
    return visit.render(
        "version.html",
        version=versions[asked.version],
        latest=max(versions),
        rolling_back=asked.since is not None,
        changes=changes,
        sheet=visit.sheet(difference["diff"].splitlines(), _LINES_A_PAGE),
    )


@page("/history/rollback", "POST")
async def rollback(visit: Visit) -> web.Response:
    await campaigns.rollback(visit.backend, await visit.posted(RollBack))
    return redirect("/history", done="rolled_back")
