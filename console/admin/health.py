"""Operations that tell the operator what to do next."""

import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import Struct

from console.admin import performance, plan, processes
from console.admin.operation import Backend, Params, operation
from console.daemon.roster import AGENTS
from core.campaigns.schedule import day_at
from core.common.settings import Settings
from core.planning.cautions import cautions
from core.planning.progress import most_urgent_first
from core.reporting.tallies import Reason
from storage.admin import mailings
from storage.billing import ledger
from storage.campaigns import rules
from storage.content import frontier, pages
from storage.db.database import Connection
from storage.reporting import rollups

ENOUGH = 100  # slots or events, before a share of them means anything
REPEATED_CRASHES = 3  # of one process, in an hour
LOW_FILL, MANY_REJECTED = 0.5, 0.2


class Concern(Struct, frozen=True):
    severity: Literal["fault", "warning"]
    text: str
    agent: str | None = None
    campaign: str | None = None


class Checklist(Struct, frozen=True):
    steps: dict[str, bool]
    sites: Sequence[str]
    pages: int
    tag: str


def _of_agents(status: processes.Status) -> Iterator[Concern]:
    troubles = tuple(agent.trouble for agent in status.agents if agent.trouble)
    for problem in status.problems:
        if not problem.endswith(troubles):  # those follow, each with its agent
            yield Concern("fault", problem)
    for process, count in status.crashes.items():
        if count >= REPEATED_CRASHES:
            kind = process.partition(".")[0]
            owner = kind if kind in AGENTS else None
            text = (
                f"{'Agent' if owner else 'The process'} {process} died and was restarted {count} times in "
                "the last hour. The daemon's log says how it ended. Is the machine short of memory?"
            )
            yield Concern("fault", text, agent=owner)
    for warning in status.warnings:
        yield Concern("warning", warning)
    for agent in status.agents:
        name, state = agent.name, agent.state
        if agent.trouble:
            yield Concern("fault", f"Agent {name} is failing: {agent.trouble}", agent=name)
        elif state != "running":
            text = f"Agent {name} is {state}." + (" No ads are served." if name == "M" else "")
            yield Concern("fault" if name == "M" else "warning", text, agent=name)


def _of_delivery(campaigns: list[performance.CampaignStatus]) -> Iterator[Concern]:
    if campaigns and not any(campaign.state == "running" for campaign in campaigns):
        yield Concern("warning", "No campaign is running now, so every slot stays empty.")
    bookings = sorted((campaign.outlook for campaign in campaigns if campaign.outlook), key=most_urgent_first)
    for id, text in plan.alerts(bookings):
        yield Concern("warning", text, campaign=id)
    for campaign in campaigns:
        id, progress = campaign.id, None if campaign.outlook else campaign.progress
        if progress and progress.verdict == "behind" and campaign.state in ("running", "off_hours"):
            text = f"{id} is behind plan: {progress.delivered:.0%} delivered, {progress.planned:.0%} planned."
            yield Concern("warning", text, campaign=id)


def _of_records(connection: Connection, settings: Settings, live: set[str]) -> Iterator[Concern]:
    now = time.time()
    yesterday = day_at(now, ZoneInfo(settings.billing.timezone)) - timedelta(days=1)
    sums = rollups.totals(connection, [], yesterday)[()]
    if sums["requests"] >= ENOUGH and (fill := sums["served"] / sums["requests"]) < LOW_FILL:
        yield Concern("warning", f"Only {fill:.0%} of slots were filled since yesterday. Add a house ad.")
    if untagged := sums[Reason.NO_MERGE_TAG]:
        text = (
            f"{untagged:,} newsletter opens were not counted since yesterday, as their link had no merge tag."
        )
        yield Concern("warning", f"{text} Copy the snippet from the placement's page.")
    faults = [reason for reason in Reason if reason not in (Reason.PREFETCHED, Reason.NO_MERGE_TAG)]
    rejected = sum(sums[reason] for reason in faults)
    events = rejected + sums["impressions"] + sums["clicks"]
    if rejected >= ENOUGH and (share := rejected / events) > MANY_REJECTED:
        reason = max(faults, key=sums.__getitem__).replace("_", " ")
        yield Concern("warning", f"{share:.0%} of events were rejected since yesterday, most as “{reason}”.")
    for problem in mailings.problems(connection, now):
        yield Concern("warning", problem)
    for warning in frontier.warnings(connection):
        yield Concern("warning", warning, agent="W1")
    for campaign in rules.latest(connection).rules.campaigns:
        for caution in cautions(campaign, settings, now) if campaign.id in live else ():
            yield Concern("warning", f"{campaign.id}: {caution}.", campaign=campaign.id)


@operation("GET", "attention", key="concerns")
async def attention(backend: Backend, params: Params) -> list[Concern]:
    """What is failing, or is likely to cost revenue. Faults come first."""
    campaigns = (await performance.campaigns(backend, params)).campaigns
    live = {c.id for c in campaigns if c.state not in ("draft", "ended", "paused", "complete")}
    concerns = [
        *_of_agents(await processes.system_status(backend)),
        *await backend.read(lambda connection: list(_of_records(connection, backend.settings, live))),
        *_of_delivery(campaigns),
    ]
    distinct = {concern.text: concern for concern in concerns}.values()  # `status` has the crawler's too
    return sorted(distinct, key=lambda concern: concern.severity != "fault")


@operation("GET", "checklist")
async def checklist(backend: Backend, params: Params) -> Checklist:
    """The steps from naming a site to the first counted impression, and the tag to put on its pages."""

    def query(connection: Connection) -> Checklist:
        held, accounts = pages.count_held(connection), ledger.load_accounts(connection)
        counted = any(account.impressions for account in accounts.values())
        steps = {
            "site": bool(backend.settings.sites),
            "crawl": held > 0,
            "campaign": rules.latest_number(connection) > 0 and bool(accounts),
            "tag": counted or rollups.totals(connection, [])[()]["requests"] > 0,
            "impression": counted,
        }
        script = f'<script async src="{backend.settings.server.public_url}/tag.js"></script>'
        tag = f'{script}\n<div data-smarttarget="side" style="min-height:250px"></div>'
        return Checklist(steps, backend.settings.sites, held, tag)

    return await backend.read(query)
