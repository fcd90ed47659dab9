"""The agents as a diagram, and each one's facts."""

from aiohttp import web

from console.admin import processes
from console.admin.operation import Params
from console.dashboard.context import Context, page, redirect


@page("/agents")
async def diagram(ctx: Context) -> web.Response:
    status = await processes.status(ctx.backend, Params())
    return ctx.render("agents.html", system=status, agents={each.name: each for each in status.agents})


@page("/agents/{agent}")
async def inspect(ctx: Context) -> web.Response:
    asked = ctx.params(processes.OneAgent, ctx.request.match_info)
    return ctx.render("agent.html", agent=await processes.inspect(ctx.backend, asked))


@page("/agents/pause", "POST")
async def pause(ctx: Context) -> web.Response:
    done = await processes.pause(ctx.backend, await ctx.posted(processes.AgentPause))
    return redirect(f"/agents/{done.agent}")


@page("/agents/restart", "POST")
async def restart(ctx: Context) -> web.Response:
    done = await processes.restart(ctx.backend, await ctx.posted(processes.OneAgent))
    return redirect(f"/agents/{done.agent}", done="restarted")
