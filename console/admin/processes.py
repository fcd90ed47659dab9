"""Operations on the agents themselves."""

import os
import signal
import time
from collections.abc import Iterator
from itertools import chain
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import asdict, replace

from agents.runtime.caller import BROKER_DOWN_S, UNHEARD_S
from agents.runtime.calls import Pause, Restart
from agents.runtime.messages import instance_of
from console.admin import plan
from console.admin.operation import Backend, Params, operation
from console.daemon.roster import AGENTS, agent_named
from core.common.settings import Settings
from core.common.settings.site_settings import fingerprint
from storage.admin import pauses, site_settings
from storage.admin.nodes import Node, Process
from storage.content import frontier
from storage.db import work_queue
from storage.db.database import Connection, Unavailable
from storage.events import foreign_hosts

MOST_SKEW_S = 2

_BEST_FIRST = ("running", "paused", "starting", "restarting", "standby", "unknown", "silent")


class OneAgent(Params, frozen=True):
    agent: str


class AgentPause(OneAgent, frozen=True):
    paused: bool


class ProcessHealth(Struct, frozen=True):
    name: str
    state: str
    pid: int | None
    restarts: int
    node: str | None
    busy: bool
    trouble: str | None
    errors: int


class ProcessStatus(ProcessHealth, frozen=True):
    agent: str | None  # None for a service
    waiting: int


class AgentStatus(ProcessHealth, frozen=True):
    backlog: int
    advice: str | None
    job: str


class NodeStatus(Struct, frozen=True):
    name: str
    state: Literal["running", "silent", "unknown"]
    admin_url: str
    seen_at: float
    processes: list[ProcessStatus]


class Status(Struct, frozen=True):
    agents: list[AgentStatus]
    services: list[ProcessStatus]
    nodes: list[NodeStatus]
    problems: list[str]
    warnings: list[str]
    home: str | UnsetType = UNSET  # this and the rest are of the node that answers
    sites: list[str] | UnsetType = UNSET
    public_url: str | UnsetType = UNSET
    local_url: str | UnsetType | None = UNSET
    admin_url: str | UnsetType = UNSET
    node: str | UnsetType = UNSET
    database: str | UnsetType = UNSET
    broker: str | UnsetType = UNSET
    pid: int | UnsetType = UNSET
    crashes: dict[str, int] = {}  # in the last hour, by process


class AgentState(Struct, frozen=True):
    agent: str
    state: str
    warnings: list[str] | UnsetType = UNSET


def _process(backend: Backend, node: Node, process: Process, paused: set[str]) -> ProcessStatus:
    is_known = (node_state := backend.registry.state(node)) == "running"
    state: str = process.state if is_known else node_state
    beat = backend.caller.heartbeats.get(instance_of(node.id, process.name))
    beat = beat if beat and beat.pid == process.pid and is_known else None
    state = "paused" if state == "running" and process.agent in paused else state
    work = (beat.busy, beat.trouble, len(beat.errors)) if beat else (False, None, 0)
    agent = process.agent if process.agent in AGENTS else None
    waiting = beat.gauges.get("waiting", 0) if beat else 0
    return ProcessStatus(process.name, state, process.pid, process.restarts, node.name, *work, agent, waiting)


def _of_node(backend: Backend, node: Node, settings: int | None) -> Iterator[str]:
    if (state := backend.registry.state(node)) == "silent":
        yield f"The node {node.name} has been silent for {backend.registry.now() - node.seen_at:.0f} s."
    if state != "running" or not node.processes:
        return
    if settings not in (None, node.settings):
        yield f"The node {node.name} started before the settings last changed. Restart it."
    if any(process.agent == "M" and process.state == "standby" for process in node.processes):
        yield f"Agent M on {node.name} is waiting for the database. That node's log says why."
    active = (each.name for each in node.processes if each.agent in AGENTS and each.state == "running")
    silence_s = min((backend.caller.silence_s(instance_of(node.id, name)) for name in active), default=0)
    if not backend.database.is_shared or backend.caller.trouble or silence_s <= UNHEARD_S:
        return
    if node.broker != (here := backend.registry.here()).broker:
        yield (
            f"The node {node.name} can't be heard: its broker is {node.broker or 'local'}, and that of "
            f"{here.name} is {here.broker or 'local'}. Give all nodes the same --broker."
        )
    elif silence_s > BROKER_DOWN_S:
        yield f"The node {node.name} can't be heard. Check that it reaches the broker, and the same one."


def _of_clocks(nodes: list[Node]) -> Iterator[str]:
    """Of clocks that disagree, the one nearest the database's is taken to be right."""
    best = min(nodes, key=lambda node: abs(node.clock_ahead_s))
    for node in nodes:
        if abs(skew_s := node.clock_ahead_s - best.clock_ahead_s) > MOST_SKEW_S:
            yield (
                f"The clock of the node {node.name} is {abs(skew_s):,.0f} s "
                f"{'ahead of' if skew_s > 0 else 'behind'} that of {best.name}. Set it by NTP: budgets, caps "
                "and links rely on the nodes' clocks."
            )


def _of_foreign_hosts(connection: Connection, settings: Settings) -> Iterator[str]:
    whole = {site.name for site in settings.scope().all}  # a host added since is no longer foreign
    hosts = [each for each in foreign_hosts.commonest_first(connection, time.time()) if each[0] not in whole]
    for host, ads in hosts[:1]:
        yield (
            f"Pages on {host} asked for ads {ads:,} times since yesterday. They are on none of your sites, "
            "so nothing there is counted or billed. If they are yours, add them to `sites` in settings.toml."
        )


def _of_proxies(backend: Backend) -> Iterator[str]:
    beats = backend.caller.heartbeats.values()
    for proxy in {beat.gauges.get("untrusted_proxy") for beat in beats} - {None}:
        yield (
            f"Most requests come through a proxy at {proxy}, so all its readers share one address's caps and "
            "limits. If it is yours, add it to `trusted_proxies` in settings.toml."
        )


@operation("GET", "status")
async def status(backend: Backend, params: Params) -> Status:
    """Each agent's state and backlog, every process of every node, and the bookings that are short."""
    return await system_status(backend, with_bookings=True)


async def system_status(backend: Backend, *, with_bookings: bool = False) -> Status:
    def query(connection: Connection) -> tuple[set[str], dict[str, tuple[int, str | None]], int | None]:
        work = {name: (kind.backlog(connection), kind.advice(connection)) for name, kind in AGENTS.items()}
        return pauses.paused(connection), work, fingerprint(site_settings.load(connection) or {})

    problems = [backend.caller.trouble] if backend.caller.trouble else []
    warnings = list(_of_proxies(backend))
    try:
        paused, work, settings = await backend.read(query)
        warnings += await backend.read(lambda c: list(_of_foreign_hosts(c, backend.settings)))
        warnings += await backend.read(frontier.warnings)
        if with_bookings:
            warnings += plan.alerts_in_brief((await plan.latest(backend, Params())).campaigns)
    except Unavailable as error:
        paused, work, settings = set(), {}, None
        problems.append(str(error))
    nodes = await backend.registry.nodes()
    processes = [[_process(backend, node, each, paused) for each in node.processes] for node in nodes]
    everywhere = sorted(chain(*processes), key=lambda process: _BEST_FIRST.index(process.state))
    agents = []
    for name, kind in AGENTS.items():
        instances = [process for process in everywhere if process.agent == name]
        best = instances[0] if instances else ProcessHealth(name, "absent", None, 0, None, False, None, 0)
        health = {field: getattr(best, field) for field in ProcessHealth.__struct_fields__}
        backlog, advice = work.get(name, (0, None))
        backlog += sum(process.waiting for process in instances)
        agents.append(replace(AgentStatus(**health, backlog=backlog, advice=advice, job=kind.job), name=name))
        for each in (each for each in instances if each.trouble):
            where = f" on {each.node}" if len(nodes) > 1 else ""
            problems.append(f"{each.name}{where}: {each.trouble}")
        if best.state == "standby" and kind.works_alone and settings is not None:
            problems.append(f"No standby has taken over Agent {name} yet. If that lasts, their logs say why.")
    problems += (text for node in nodes for text in _of_node(backend, node, settings))
    problems += _of_clocks([node for node in nodes if backend.registry.state(node) == "running"])
    listed = [
        NodeStatus(node.name, backend.registry.state(node), node.admin_url, node.seen_at, some)
        for node, some in zip(nodes, processes, strict=True)
    ]
    facts = {k: v for k, v in (backend.home.daemon() or {}).items() if k in Status.__struct_fields__}
    return Status(agents, [p for p in processes[0] if not p.agent], listed, problems, warnings, **facts)


@operation("GET", "inspect")
async def inspect(backend: Backend, params: OneAgent) -> dict[str, Any]:
    """One agent's state, work and errors. What is only in memory is from one instance."""
    kind = agent_named(params.agent)
    [state] = (asdict(agent) for agent in (await system_status(backend)).agents if agent.name == kind.name)

    def query(connection: Connection) -> dict[str, Any]:
        return kind.describe(connection) | {"set_aside": work_queue.skipped(connection, kind.name)}

    beats = map(backend.caller.heartbeats.get, await backend.registry.instances(kind.name))
    beat = next(filter(None, beats), None)
    live = beat.gauges if beat else {}
    return {**state, **await backend.read(query), **live, **state, "errors": beat.errors if beat else []}


@operation("POST", "agent/pause")
async def pause(backend: Backend, params: AgentPause) -> AgentState:
    """Pause or resume an agent, on every node. A pause outlasts restarts."""
    name = agent_named(params.agent).name
    await backend.write(lambda connection: pauses.set_paused(connection, name, to=params.paused))
    warnings = await backend.tell(name, Pause(paused=params.paused))
    return AgentState(name, "paused" if params.paused else "running", warnings)


@operation("POST", "agent/restart")
async def restart(backend: Backend, params: OneAgent) -> AgentState:
    """Restart an agent's processes one by one, and answer once their successors run."""
    kind = agent_named(params.agent)
    for instance, process in (await backend.registry.instances(kind.name)).items():
        # A standby anywhere may succeed one that works alone.
        subject = "" if kind.works_alone else instance
        await backend.caller.ask(kind.name, Restart(pid=process.pid or 0), subject)
    await backend.ask_any(kind.name, Restart(pid=0))
    return AgentState(kind.name, "paused" if kind.name in await backend.read(pauses.paused) else "running")


@operation("POST", "stop", key="stopped")
async def stop(backend: Backend, params: Params) -> bool:
    """Drain and stop this node."""
    if (daemon := backend.home.daemon()) and daemon["pid"] == os.getppid():
        os.kill(daemon["pid"], signal.SIGTERM)
    return True
