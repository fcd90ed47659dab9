"""`/metrics`, for Prometheus. It is read from stored totals, so it outlasts restarts and costs M nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from console.admin.operation import Backend
from console.admin.processes import Status, system_status
from core.common.money import MILLION
from core.reporting.tallies import Reason
from storage.billing import ledger
from storage.campaigns import rules
from storage.db.database import Connection, Unavailable
from storage.reporting import rollups


@dataclass
class _Scrape(Collector):
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    text: str,
    label: str,
    values: Mapping[str, float],
) -> Metric:
    family = kind(f"smarttarget_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _health(state: Status) -> Iterator[Metric]:
    agents, processes = state.agents, [*state.agents, *state.services]
    up = {p.name: p.state in ("running", "paused") for p in processes}
    restarts = {p.name: p.restarts for p in processes}
    for kind, name, text, values in (
        (GaugeMetricFamily, "up", "1 while running or paused.", up),
        (CounterMetricFamily, "restarts", "Restarts since the daemon began.", restarts),
        (GaugeMetricFamily, "paused", "1 while paused.", {a.name: a.state == "paused" for a in agents}),
        (GaugeMetricFamily, "failing", "1 while its work fails.", {a.name: bool(a.trouble) for a in agents}),
        (GaugeMetricFamily, "backlog", "Records waiting.", {a.name: a.backlog for a in agents}),
    ):
        yield _family(kind, f"process_{name}", text, "process", values)
    alive = {node.name: node.state != "silent" for node in state.nodes}
    yield _family(GaugeMetricFamily, "node_up", "1 until a node falls silent.", "node", alive)


def _delivery(connection: Connection) -> Iterator[Metric]:
    sums, accounts = rollups.totals(connection, [])[()], ledger.load_accounts(connection)
    yield GaugeMetricFamily(
        "smarttarget_rules_version", "The latest version.", rules.latest_number(connection)
    )
    yield CounterMetricFamily("smarttarget_slots_requested", "Slots asked for, bots aside.", sums["requests"])
    yield CounterMetricFamily("smarttarget_slots_filled", "Slots that were given an ad.", sums["served"])
    rejected = {reason.value: sums[reason] for reason in Reason}
    yield _family(CounterMetricFamily, "rejected", "Events that were not counted.", "reason", rejected)
    for kind, name, text, unit in (
        (CounterMetricFamily, "impressions", "Counted impressions.", 1),
        (CounterMetricFamily, "clicks", "Counted clicks.", 1),
        (GaugeMetricFamily, "spend", "Billed in all, in the billing currency. Refunds lower it.", MILLION),
    ):
        yield _family(
            kind, name, text, "campaign", {id: getattr(a, name) / unit for id, a in accounts.items()}
        )


async def metrics(backend: Backend, request: web.Request) -> web.Response:
    health = list(_health(await system_status(backend)))
    try:
        delivery = await backend.read(lambda connection: list(_delivery(connection)))
    except Unavailable:
        delivery = []
    database = GaugeMetricFamily("smarttarget_database_up", "1 while it can be read.", bool(delivery))
    body = generate_latest(_Scrape([*health, database, *delivery]))
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
