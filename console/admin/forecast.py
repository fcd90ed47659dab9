"""The forecast: gathering what is known of recent traffic, and saying how far it can be trusted."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import msgspec

from agents.monitor.serving.snapshots import SnapshotLoader
from console.admin.operation import Backend, Given, operation
from core.campaigns import changes
from core.campaigns.rules import Rules
from core.campaigns.rules_file import read_rules
from core.campaigns.schedule import day_at
from core.common.errors import UserError
from core.common.settings import Settings
from core.content.pages import PageTable
from core.content.space import ConceptSpace
from core.planning.cautions import cautions
from core.planning.forecast import OPEN_ENDED_DAYS, CampaignForecast, flight
from core.planning.forecast import forecast as forecast_of
from core.planning.traffic import ReadPage, Traffic
from core.targeting.keywords import Keywords
from core.targeting.page_context import ContextReader
from storage.billing import ledger
from storage.campaigns import images, rules
from storage.content import pages
from storage.db.database import Connection, Database
from storage.events import page_views
from storage.reporting import rollups
from storage.reporting import traffic as stored

DAYS = 28  # of traffic
MAX_DRAFTS = 10
MAX_PAGES = 10_000  # of more, a sample is read

_turn = asyncio.Semaphore()  # one at a time: any reader may ask, and it takes a core


class Draft(Given, frozen=True):
    name: str
    data: bytes  # a rules file


class Forecasts(msgspec.Struct, frozen=True):
    campaigns: list[CampaignForecast]
    days_of_traffic: float
    notes: list[str]


def _live_views(
    connection: Connection, zone: ZoneInfo, slots_a_view: float, now: float
) -> dict[float, float]:
    """By whole hour. Until there is one, the pace so far stands for it."""
    rows = rollups.totals(connection, ["hour"], day_at(now, zone) - timedelta(DAYS))
    views = {
        datetime.fromisoformat(hour).timestamp(): sums["requests"] / slots_a_view
        for (hour,), sums in rows.items()
        if sums["requests"]
    }
    first = min(views, default=now)
    whole = {at: count for at, count in views.items() if first < at <= now - 3600}
    if whole or not views:
        return whole
    began = max(first, stored.first_live_at(connection) or first)
    return {first: sum(views.values()) * 3600 / max(now - began, 600)}


def _read_pages(
    connection: Connection, views: dict[int, int], table: PageTable, settings: Settings
) -> list[ReadPage]:
    if len(views) > MAX_PAGES:
        views = Counter(random.Random(0).choices(list(views), list(views.values()), k=MAX_PAGES))
    urls, reader = pages.urls_of(connection, views), ContextReader(settings)

    def read(id: int) -> ReadPage:
        if id not in urls:
            return ReadPage(views[id])
        address = reader.address(urls[id])
        found = ReadPage(views[id], address.url, (address.site, address.host))
        if not len(table):
            return found
        context = reader.read(table, address.url)
        page = context.page
        topic = None if page.topic is None else table.space.topics[page.topic].id
        return found._replace(topic=topic, terms=page.terms, note=context.note, title=context.title)

    return [read(id) for id in views]


def _traffic(
    connection: Connection, table: PageTable, settings: Settings, now: float
) -> tuple[Traffic, bool]:
    """And whether it is from imported logs, which serve until the tag has run for as long, or for a week."""
    zone, kinds = ZoneInfo(settings.billing.timezone), stored.kinds(connection)
    slots_a_view = sum(len(kind.slots) * n for kind, n in kinds.items()) / sum(kinds.values()) if kinds else 1
    live = Traffic(_live_views(connection, zone, slots_a_view, now), (), kinds)
    logged = Traffic(page_views.imported_by_hour(connection, DAYS), (), kinds)
    imported = live.days < min(7, logged.days)
    hourly = (logged if imported else live).hourly
    views = stored.by_page(connection, min(hourly, default=now), imported=imported)
    sums = rollups.totals(connection, [], day_at(now, zone) - timedelta(DAYS))[()]
    shown = min(1, (sums["impressions"] + 100) / (sums["served"] + 100))  # all, until there are figures
    return Traffic(hourly, _read_pages(connection, views, table, settings), kinds, shown), imported


def _notes(traffic: Traffic, imported: bool, zone: ZoneInfo, now: float) -> Iterator[str]:
    if not traffic.hourly:
        yield "There is no traffic to go by yet. Add the tag to your pages, or run: smarttarget import FILE"
        return
    if traffic.days < 1:
        yield "There is less than a day of traffic to go by, so this is a rough guess."
    elif traffic.days < 7:
        yield "There is less than a week of traffic to go by, and the other days may differ."
    if imported:
        yield "The traffic is from imported logs, which also count readers who block ads."
    if not traffic.kinds:
        yield "Until the tag has run, each page is taken to have one slot that fits every ad."
    if now - max(traffic.hourly) > 7 * 86_400:
        yield f"The latest traffic is from {day_at(max(traffic.hourly), zone)}."
    if traffic.shown < 0.95:
        yield f"Lately {traffic.shown:.0%} of served ads were shown and counted. The figures allow for that."


def _page_table(database: Database, settings: Settings, together: Rules) -> PageTable:
    sides = (side for c in together.campaigns for side in (c.target, c.target.exclude))
    if not any(side.topics or side.keywords for side in sides):
        return PageTable(ConceptSpace.empty())
    return SnapshotLoader(database, settings).pages(Keywords.named_by(together.campaigns))


def _forecasts(database: Database, settings: Settings, given: Draft, now: float) -> Forecasts:
    file, billing = read_rules(given.name, given.data, settings.billing.currency), settings.billing
    drafts = file.campaigns or ()
    if not 0 < len(drafts) <= MAX_DRAFTS:
        raise UserError(f"{given.name} has {len(drafts):,} campaigns. Forecast 1 to {MAX_DRAFTS} at a time.")
    for draft in drafts:
        flight(draft, billing.timezone, now)  # refuses before any work is done
    with database.read() as connection:
        together = changes.merged(rules.latest(connection).rules, file, prune=False)
        accounts = ledger.load_accounts(connection)
    table = _page_table(database, settings, together)
    with database.read() as connection:
        traffic, imported = _traffic(connection, table, settings, now)
    results, pixels = [], images.pixels(database, together.campaigns)
    for draft in drafts:
        result = forecast_of(draft, together, accounts, traffic, table.space, billing, now, pixels)
        result.warnings.extend(f"{text[0].upper()}{text[1:]}." for text in cautions(draft, settings, now))
        if not draft.end:
            result.warnings.append(f"It has no end, so this is for its first {OPEN_ENDED_DAYS} days.")
        results.append(result)
    notes = list(_notes(traffic, imported, ZoneInfo(billing.timezone), now))
    return Forecasts(results, round(traffic.days, 2), notes)


@operation("POST", "forecast", changes=False)
async def forecast(backend: Backend, given: Draft) -> Forecasts:
    """The impressions that each campaign of a rules file would get. Nothing is applied."""
    await backend.freshen("M", "P1")
    async with _turn:
        return await asyncio.to_thread(_forecasts, backend.database, backend.settings, given, time.time())
