"""The agents as a diagram, and each one's facts."""

from aiohttp import web

from console.admin import processes
from console.admin.operation import Given
from console.dashboard.visit import Visit, page, redirect


@page("/agents")
async def diagram(visit: Visit) -> web.Response:
    status = await processes.status(visit.backend, Given())
    return visit.render(
        "agents.html", system=status, agents={each["name"]: each for each in status["agents"]}
    )


@page("/agents/{agent}")
async def inspect(visit: Visit) -> web.Response:
    asked = visit.given(processes.OneAgent, visit.request.match_info)
    return visit.render("agent.html", agent=await processes.inspect(visit.backend, asked))


@page("/agents/pause", "POST")
async def pause(visit: Visit) -> web.Response:
    done = await processes.pause(visit.backend, await visit.posted(processes.Pausing))
    return redirect(f"/agents/{done['agent']}")


@page("/agents/restart", "POST")
async def restart(visit: Visit) -> web.Response:
    done = await processes.restart(visit.backend, await visit.posted(processes.OneAgent))
    return redirect(f"/agents/{done['agent']}", done="restarted")
