"""Operations on the agents themselves."""

import os
import signal
from typing import Any

from agents.runtime.calls import Pause, Restart
from console.admin.operation import Answer, Backend, Given, operation
from console.roster import AGENTS, agent_named
from storage import logs, pauses
from storage.database import Connection, Unavailable


class OneAgent(Given, frozen=True):
    agent: str


class Pausing(OneAgent, frozen=True):
    paused: bool


@operation("GET", "status")
async def status(backend: Backend, given: Given) -> Answer:
    """Every process, with each agent's state and backlog."""

    def query(connection: Connection) -> tuple[set[str], dict[str, int], dict[str, str | None]]:
        backlogs = {name: kind.backlog(connection) for name, kind in AGENTS.items()}
        return (
            pauses.paused(connection),
            backlogs,
            {name: kind.advice(connection) for name, kind in AGENTS.items()},
        )

    problems = []
    try:
        paused, backlogs, advice = await backend.read(query)
    except Unavailable as error:
        paused, backlogs, advice, problems = set(), {}, {}, [str(error)]
    daemon = backend.home.daemon() or {}
    processes = {process["name"]: process for process in daemon.pop("processes", [])}
    agents = []
    for name, kind in AGENTS.items():
        process = processes.pop(name, {"name": name, "state": "starting", "pid": None, "restarts": 0})
        beat = backend.caller.heartbeats.get(name)
        beat = beat if beat and beat.pid == process["pid"] else None
        if name in paused and process["state"] == "running":
            process["state"] = "paused"
        backlog = backlogs.get(name, 0) + (beat.gauges.get("waiting", 0) if beat else 0)
        trouble = beat.trouble if beat else None
        agents.append(
            process
            | {"backlog": backlog, "busy": bool(beat and beat.busy), "trouble": trouble, "job": kind.job}
            | {"advice": advice.get(name)}
        )
        if trouble:
            problems.append(f"{name}: {trouble}")
    return daemon | {"agents": agents, "services": list(processes.values()), "problems": problems}


@operation("GET", "inspect")
async def inspect(backend: Backend, given: OneAgent) -> Answer:
    """One agent's state, work and errors."""
    kind = agent_named(given.agent)
    [state] = (agent for agent in (await status(backend, Given()))["agents"] if agent["name"] == kind.name)

    def query(connection: Connection) -> dict[str, Any]:
        return kind.describe(connection) | {"set_aside": logs.skipped(connection, kind.name)}

    beat = backend.caller.heartbeats.get(kind.name)
    live = beat.gauges | {"errors": beat.errors} if beat else {"errors": []}
    return {**state, **await backend.read(query), **live, **state}


@operation("POST", "agent/pause")
async def pause(backend: Backend, given: Pausing) -> Answer:
    """Pause or resume an agent. A pause outlasts restarts."""
    name = agent_named(given.agent).name
    await backend.write(lambda connection: pauses.set_paused(connection, name, to=given.paused))
    await backend.caller.ask(name, Pause(paused=given.paused))
    return {"agent": name, "state": "paused" if given.paused else "running"}


@operation("POST", "agent/restart")
async def restart(backend: Backend, given: OneAgent) -> Answer:
    """Restart an agent's process, and answer once the new one runs."""
    name = agent_named(given.agent).name
    await backend.caller.ask(name, Restart(pid=(await inspect(backend, given))["pid"] or 0))
    return {"agent": name, "state": "running"}


@operation("POST", "stop")
async def stop(backend: Backend, given: Given) -> Answer:
    """Drain and stop the daemon."""
    if (daemon := backend.home.daemon()) and daemon["pid"] == os.getppid():
        os.kill(daemon["pid"], signal.SIGTERM)
    return {"stopped": True}
