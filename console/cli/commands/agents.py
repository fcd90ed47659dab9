"""Commands that watch and steer the agents."""

import time
from contextlib import suppress

import click
from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from console.cli.commands.base import Answer, Invocation, invoked
from console.cli.output import harmless, print_facts, say, table, terminal

_COLOURS = {"running": "green", "working": "cyan", "paused": "yellow", "standby": "dim"}


def _node(node: Answer) -> Answer:
    agents = [p for p in node["processes"] if p["agent"] and p["state"] not in ("silent", "unknown")]
    return {
        "node": node["name"],
        "state": Text(node["state"], _COLOURS.get(node["state"], "red")),
        "active": [
            each["name"] + ("" if each["state"] == "running" else f" ({each['state']})")
            for each in agents
            if each["state"] != "standby"
        ],
        "standing_by": [each["name"] for each in agents if each["state"] == "standby"],
        "admin": node["admin_url"],
    }


def _overview(status: Answer) -> RenderableType:
    nodes = [_node(node) for node in status["nodes"]]
    columns = ("node",) * (len(nodes) > 1) + ("pid", "restarts", "backlog", "job")

    def row(process: Answer) -> Answer:
        state = "working" if process["state"] == "running" and process.get("busy") else process["state"]
        return {
            "name": process["name"],
            "state": Text(state, _COLOURS.get(state, "red")),
            **{key: process.get(key) for key in columns},
        }

    jobs = {"broker": "Carries the agents' messages", "admin": f"Serves {status.get('admin_url')}"}
    services = (service | {"job": jobs.get(service["name"])} for service in status["services"])
    problems = (Text(harmless(problem), "red") for problem in status["problems"])
    warnings = (Text(harmless(warning), "yellow") for warning in status["warnings"])
    advice = (Text(harmless(f"{a['name']}: {a['advice']}"), "dim") for a in status["agents"] if a["advice"])
    tables: list[RenderableType] = [table([row(process) for process in (*status["agents"], *services)])]
    if len(nodes) > 1 or any(process["name"] == "M.2" for process in status["nodes"][0]["processes"]):
        tables += Text(), table(nodes)
    return Group(*tables, *problems, *warnings, *advice)


@click.command()
@invoked
def status(invocation: Invocation) -> None:
    """Show every agent's state and backlog, and every node."""
    invocation.show(invocation.api.get("status"), lambda answer: terminal().print(_overview(answer)))


@click.command()
@invoked
def watch(invocation: Invocation) -> None:
    """Show the agents live, until Ctrl-C."""
    api = invocation.api
    with suppress(KeyboardInterrupt), Live(console=terminal(), auto_refresh=False) as live:
        while True:
            live.update(
                Group(_overview(api.get("status")), Text("Ctrl-C ends the view.", "dim")), refresh=True
            )
            time.sleep(0.5)


@click.command()
@click.argument("agent")
@invoked
def inspect(invocation: Invocation, agent: str) -> None:
    """Show one agent's state, work and errors."""
    invocation.show(invocation.api.get("inspect", agent=agent), print_facts)


@click.group("agent")
def agent_group() -> None:
    """Pause, resume or restart an agent."""


def _state(answer: Answer) -> None:
    for warning in answer.get("warnings", ()):
        say(warning, "yellow")
    say(f"Agent {answer['agent']} is {answer['state']}.")


@agent_group.command()
@click.argument("agent")
@invoked
def pause(invocation: Invocation, agent: str) -> None:
    """Stop an agent's work until it is resumed. A paused M serves no ads, and still counts."""
    invocation.show(invocation.api.post("agent/pause", agent=agent, paused=True), _state)


@agent_group.command()
@click.argument("agent")
@invoked
def resume(invocation: Invocation, agent: str) -> None:
    """Let a paused agent work again."""
    invocation.show(invocation.api.post("agent/pause", agent=agent, paused=False), _state)


@agent_group.command()
@click.argument("agent")
@invoked
def restart(invocation: Invocation, agent: str) -> None:
    """Replace an agent's process."""
    invocation.show(invocation.api.post("agent/restart", agent=agent), _state)


COMMANDS = (status, watch, inspect, agent_group)
