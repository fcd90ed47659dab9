"""The publisher's report of what went to backfill."""

import time
from datetime import date, timedelta
from zoneinfo import ZoneInfo

from msgspec import Struct

from console.admin.operation import Backend, operation
from console.admin.placements import Period
from core.campaigns.schedule import day_at
from core.reporting.backfill import BackfillRow, rows
from storage.reporting import backfill as stored

DAYS = 30
NOTE = "These figures are the word of readers' browsers. They are not checked, and never billed."


class BackfillReport(Struct, frozen=True):
    first: date
    last: date
    rows: list[BackfillRow]
    note: str = NOTE


@operation("GET", "backfill")
async def backfill(backend: Backend, params: Period) -> BackfillReport:
    """The slots that went to a template or to Prebid, and at what bid. By default, in the last 30 days."""
    today = day_at(time.time(), ZoneInfo(backend.settings.billing.timezone))
    last = params.last or max(today, params.first or today)
    first = params.first or last - min(timedelta(DAYS - 1), last - date.min)
    params.check()
    await backend.freshen("M")
    return BackfillReport(first, last, rows(await backend.read(lambda c: stored.between(c, first, last))))
