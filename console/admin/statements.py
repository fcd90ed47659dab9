"""Monthly statements."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct

from console.admin.campaigns import AdvertiserParams, require_advertiser
from console.admin.operation import Backend, operation
from core.common.money import MILLION
from core.reporting.figures import leading_currency
from storage.billing import ledger, months, statement_files
from storage.db.database import Connection, Unavailable

FILE_EVERY_S = 5
_filing = asyncio.Lock()


class Month(AdvertiserParams, frozen=True):
    month: Annotated[str, Meta(pattern=r"^\d{4}-(0[1-9]|1[0-2])$")] | None = None


class StatementLine(Struct, frozen=True):
    campaign: str
    model: str | None
    price: float
    currency: str
    impressions: int
    clicks: int
    verified_conversions: int
    order_value: float
    spend: float


class Statement(Struct, frozen=True):
    advertiser: str
    month: str
    closed: bool
    currency: str
    timezone: str
    lines: list[StatementLine]
    total: float  # of the lines in `currency`
    totals: dict[str, float]  # by currency


async def _file_closed_months(backend: Backend) -> None:
    async with _filing:
        with suppress(OSError, Unavailable):  # as on a full disk. The next round tries again
            await backend.read(lambda c: statement_files.keep(c, backend.home.path, time.time()))


async def file_closed_months_forever(backend: Backend) -> None:
    """Each node keeps its own copies, whichever of them closed the month."""
    while True:
        await _file_closed_months(backend)
        await asyncio.sleep(FILE_EVERY_S)


@operation("GET", "statement")
async def statement(backend: Backend, params: Month) -> Statement:
    """What an advertiser was billed in a month. Once the month is over it is closed, and never changes."""
    await require_advertiser(backend, params.advertiser)
    billing = backend.settings.billing
    if await backend.read(lambda c: months.are_due(c, time.time(), billing.timezone)):
        await backend.write(lambda c: months.settle(c, time.time(), billing))
    await _file_closed_months(backend)

    def query(connection: Connection) -> Statement:
        current = ledger.open_month(connection, time.time(), billing.timezone)
        month = params.month or current
        closing = months.closings(connection).get(month)
        terms = closing.terms if closing else {"currency": billing.currency, "timezone": billing.timezone}
        lines = ledger.statement_lines(connection, params.advertiser, month)
        totals: Counter[str] = Counter()
        for line in lines:
            totals[line["currency"]] += line["spend"]
        currency = leading_currency([name for name in totals if totals[name]] or totals, terms["currency"])
        money = ("price", "order_value", "spend")
        listed = [StatementLine(**line | {key: line[key] / MILLION for key in money}) for line in lines]
        billed = {name: totals[name] / MILLION for name in totals if totals[name] or name == currency}
        total, zone = totals[currency] / MILLION, terms["timezone"]
        return Statement(params.advertiser, month, month < current, currency, zone, listed, total, billed)

    return await backend.read(query)
