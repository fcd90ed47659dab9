"""What is sold and what is free on each placement."""

import asyncio
import time
from datetime import date, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct
from msgspec.structs import replace

from agents.loading.snapshots import SnapshotLoader
from agents.loading.traffic import gather
from console.admin.forecast import TURN, traffic_notes
from console.admin.operation import Backend, Params, operation
from core.campaigns.rules import Ad, Campaign
from core.campaigns.rules_file import STAND_IN_AD
from core.campaigns.schedule import day_at, midnight
from core.common.errors import UserError
from core.common.forms import fill
from core.planning.book import MAX_DAYS_AHEAD, Book
from core.planning.calendar import PlacementDays
from core.planning.calendar import calendar as calendar_of
from core.planning.market import Market
from storage.billing import ledger
from storage.campaigns import rules

# A book needs a campaign. This one takes nothing that counts as sold.
_FILLER = Campaign(id="(none)", advertiser="(none)", tier="house", ads=(fill(Ad, STAND_IN_AD),))


class Span(Params, frozen=True):
    first: date | None = None  # by default, today
    days: Annotated[int, Meta(ge=1, le=92)] = 28


class Calendar(Struct, frozen=True):
    days: list[date]
    placements: list[PlacementDays]
    notes: list[str]


def _calendar(backend: Backend, span: Span, now: float) -> Calendar:
    zone = ZoneInfo(backend.settings.billing.timezone)
    first = max(today := day_at(now, zone), span.first or today)
    if (first - today).days + span.days > MAX_DAYS_AHEAD:
        raise UserError(f"The calendar reaches {MAX_DAYS_AHEAD} days ahead. Choose an earlier first day.")
    with backend.database.read() as connection:
        current, accounts = rules.latest(connection).rules, ledger.load_accounts(connection)
    loader = SnapshotLoader(backend.database, backend.settings)
    snapshot = loader.under(current if current.live else replace(current, campaigns=(_FILLER,)))
    with backend.database.read() as connection:
        traffic = gather(connection, snapshot, now)
    until = midnight(first + timedelta(span.days), zone)
    book = Book(Market.survey(snapshot, traffic, accounts), accounts, now, until)
    return Calendar(
        [first + timedelta(n) for n in range(span.days)],
        calendar_of(book, first, span.days),
        list(traffic_notes(traffic, zone, now)),
    )


@operation("GET", "calendar")
async def calendar(backend: Backend, params: Span) -> Calendar:
    """The impressions that are sold and free on each placement, by day, as the planner expects them."""
    await backend.freshen("M", "P1")
    async with TURN:
        return await asyncio.to_thread(_calendar, backend, params, time.time())
