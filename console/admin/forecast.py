"""The forecast, and how far it can be trusted."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from zoneinfo import ZoneInfo

import msgspec

from agents.loading.snapshots import SnapshotLoader
from agents.loading.traffic import gather
from agents.runtime.workbooks import open_file
from console.admin.operation import Backend, Params, operation
from core.billing.budget_guard import site_click_rate
from core.campaigns import changes
from core.campaigns.rules_file import has_only_stand_ins, read_rules
from core.campaigns.schedule import day_at
from core.common.errors import UserError
from core.common.settings import Settings
from core.planning.cautions import cautions
from core.planning.forecast import OPEN_ENDED_DAYS, CampaignForecast, flight
from core.planning.forecast import forecast as forecast_of
from core.planning.market import Market
from core.planning.traffic import Traffic
from storage.billing import ledger
from storage.campaigns import rules
from storage.db.database import Database

MAX_DRAFTS = 10

TURN = asyncio.Semaphore()  # one at a time: any reader may ask, and it takes a core


class Draft(Params, frozen=True):
    name: str
    data: bytes  # a rules file


class Forecasts(msgspec.Struct, frozen=True):
    campaigns: list[CampaignForecast]
    days_of_traffic: float
    notes: list[str]


def traffic_notes(traffic: Traffic, zone: ZoneInfo, now: float) -> Iterator[str]:
    if not traffic.hourly:
        yield "There is no traffic to go by yet. Add the tag to your pages, or run: smarttarget import FILE"
        return
    if traffic.days < 1:
        yield "There is less than a day of traffic to go by, so this is a rough guess."
    elif traffic.days < 7:
        yield "There is less than a week of traffic to go by, and the other days may differ."
    if traffic.is_imported:
        yield "The traffic is from imported logs, which also count readers who block ads."
    if not traffic.kinds:
        yield "Until the tag has run, each page is taken to have one slot that fits every ad."
    if now - max(traffic.hourly) > 7 * 86_400:
        yield f"The latest traffic is from {day_at(max(traffic.hourly), zone)}."
    if traffic.shown < 0.95:
        yield f"Lately {traffic.shown:.0%} of served ads were shown and counted. The figures allow for that."


def _assume_click_rate(market: Market, ids: Sequence[str], rate: float) -> None:
    """A stand-in ad has no words to predict its clicks from."""
    places = [market.sample.snapshot.catalogue.places[id] for id in ids]
    for rates in market.rates.values():
        rates.expected[:, places] = rates.hoped[:, places] = rate * market.sample.admits[:, places]


def _forecasts(database: Database, settings: Settings, given: Draft, now: float) -> Forecasts:
    billing = settings.billing
    opened = open_file(given.name, given.data, {}, fill_merged=True)
    file = read_rules(given.name, given.data, billing.currency, drafts=True, opened=opened)
    drafts = tuple(msgspec.structs.replace(each, draft=False) for each in file.campaigns or ())
    file = msgspec.structs.replace(file, campaigns=drafts)
    if not 0 < len(drafts) <= MAX_DRAFTS:
        raise UserError(f"{given.name} has {len(drafts):,} campaigns. Forecast 1 to {MAX_DRAFTS} at a time.")
    for draft in drafts:
        flight(draft, billing.timezone, now)  # refuses before any work is done
    with database.read() as connection:
        together = changes.merged(rules.latest(connection).rules, file, prune=False)
        accounts = ledger.load_accounts(connection)
    snapshot = SnapshotLoader(database, settings).under(together)
    with database.read() as connection:
        traffic = gather(connection, snapshot, now)
    results, market = [], Market.survey(snapshot, traffic, accounts)
    without_ads = [draft.id for draft in drafts if has_only_stand_ins(draft)]
    _assume_click_rate(market, without_ads, typical := site_click_rate(accounts.values()))
    for draft in drafts:
        result = forecast_of(draft.id, market, accounts, now)
        result.warnings.extend(f"{text[0].upper()}{text[1:]}." for text in cautions(draft, settings, now))
        if not draft.end:
            result.warnings.append(f"It has no end, so this is for its first {OPEN_ENDED_DAYS} days.")
        results.append(result)
    notes = list(traffic_notes(traffic, ZoneInfo(billing.timezone), now))
    if without_ads:
        notes.append(
            "A draft with no ads is taken to fit every slot that it targets, and to be"
            f" clicked at the site's typical rate, {typical:.2%}."
        )
    return Forecasts(results, round(traffic.days, 2), notes)


@operation("POST", "forecast", changes=False)
async def forecast(backend: Backend, given: Draft) -> Forecasts:
    """The impressions and clicks that each campaign of a rules file would get. None needs ads."""
    await backend.freshen("M", "P1")
    async with TURN:
        return await asyncio.to_thread(_forecasts, backend.database, backend.settings, given, time.time())
