"""`/metrics`, for Prometheus. It is read from stored totals, so it outlasts restarts and costs M nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from console.admin.operation import Answer, Backend, Given
from console.admin.processes import status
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
    values: dict[str, float],
) -> Metric:
    family = kind(f"smarttarget_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _health(state: Answer) -> Iterator[Metric]:
    agents, processes = state["agents"], [*state["agents"], *state["services"]]
    for kind, name, text, some, read in (
        (
            GaugeMetricFamily,
            "up",
            "1 while running or paused.",
            processes,
            lambda p: p["state"] in ("running", "paused"),
        ),
        (
            CounterMetricFamily,
            "restarts",
            "Restarts since the daemon began.",
            processes,
            lambda p: p["restarts"],
        ),
        (GaugeMetricFamily, "paused", "1 while paused.", agents, lambda p: p["state"] == "paused"),
        (GaugeMetricFamily, "failing", "1 while its work fails.", agents, lambda p: bool(p["trouble"])),
        (GaugeMetricFamily, "backlog", "Records waiting.", agents, lambda p: p["backlog"]),
    ):
        yield _family(kind, f"process_{name}", text, "process", {each["name"]: read(each) for each in some})
    alive: dict[str, float] = {node["name"]: node["state"] != "silent" for node in state["nodes"]}
    yield _family(GaugeMetricFamily, "node_up", "1 until a node falls silent.", "node", alive)


def _delivery(connection: Connection) -> Iterator[Metric]:
    sums, accounts = rollups.totals(connection, [])[()], ledger.load_accounts(connection)
    yield GaugeMetricFamily(
        "smarttarget_rules_version", "The latest version.", rules.latest_number(connection)
    )
    yield CounterMetricFamily("smarttarget_slots_requested", "Slots asked for, bots aside.", sums["requests"])
    yield CounterMetricFamily("smarttarget_slots_filled", "Slots that were given an ad.", sums["served"])
    rejected: dict[str, float] = {reason.value: sums[reason] for reason in Reason}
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
    health = list(_health(await status(backend, Given())))
    try:
        delivery = await backend.read(lambda connection: list(_delivery(connection)))
    except Unavailable:
        delivery = []
    database = GaugeMetricFamily("smarttarget_database_up", "1 while it can be read.", bool(delivery))
    body = generate_latest(_Scrape([*health, database, *delivery]))
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
