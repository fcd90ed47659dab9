"""Monthly statements."""

import asyncio
import calendar
import time
from base64 import b64encode
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct

from console import charts
from console.admin.credits import GivenCredit
from console.admin.operation import Backend, Params, operation
from core.billing.statements import Bill, Line, bill, percent
from core.campaigns.advertisers import Advertiser
from core.common.money import MILLION
from core.common.settings import BillingSettings, PublisherSettings
from core.reporting.figures import leading_currency
from storage.billing import advertisers, credits, ledger, months, particulars, statement_files
from storage.campaigns import images
from storage.db.database import Connection, Unavailable

FILE_EVERY_S = 5
LATEST_MONTHS = 12

_filing = asyncio.Lock()


class Month(Params, frozen=True):
    month: Annotated[str, Meta(pattern=r"^[12]\d{3}-(0[1-9]|1[0-2])$")] | None = None


class AdvertisersMonth(Month, frozen=True, kw_only=True):
    advertiser: str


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

    @classmethod
    def of(cls, line: Line) -> "StatementLine":
        counts = line.impressions, line.clicks, line.verified_conversions
        money = line.order_value / MILLION, line.spend / MILLION
        return cls(line.campaign, line.model, line.price / MILLION, line.currency, *counts, *money)


class Statement(Struct, frozen=True, kw_only=True):
    publisher: PublisherSettings
    advertiser: str  # the id
    name: str
    address: str
    month: str
    period: str  # in words
    closed: bool
    currency: str
    timezone: str
    lines: list[StatementLine]  # the ledger's, to the millionth
    total: float  # of the lines in `currency`
    totals: dict[str, float]  # by currency
    credits: list[GivenCredit]
    commission_rate: str  # such as "15%"
    tax_rate: str
    bills: list[Bill]  # as printed: that in `currency`, then one for each other currency
    payable: float  # in `currency`


class Statements(Struct, frozen=True):
    month: str
    statements: list[Statement]
    months: list[str]  # all that there are statements for, and the open one


async def _file_closed_months(backend: Backend) -> None:
    async with _filing:
        with suppress(OSError, Unavailable):  # as on a full disk. The next round tries again
            await backend.read(lambda c: statement_files.keep(c, backend.home.path, time.time()))


async def file_closed_months_forever(backend: Backend) -> None:
    """Each node keeps its own copies, whichever of them closed the month."""
    while True:
        await _file_closed_months(backend)
        await asyncio.sleep(FILE_EVERY_S)


async def _close_ended_months(backend: Backend) -> None:
    billing = backend.settings.billing
    if await backend.read(lambda c: months.are_due(c, time.time(), billing.timezone)):
        await backend.write(lambda c: months.settle(c, time.time(), billing))
    await _file_closed_months(backend)


def _period(month: str) -> str:
    year, number = map(int, month.split("-"))
    return f"1–{calendar.monthrange(year, number)[1]} {calendar.month_name[number]} {year}"


def drawn_up(
    connection: Connection, month: str, current: str, billing: BillingSettings, only: Collection[str] = ()
) -> Iterator[Statement]:
    """For these advertisers, or for all that have a line or a credit. `current` is the open month."""
    closing = months.closings(connection).get(month)
    terms = closing.terms if closing else {"currency": billing.currency, "timezone": billing.timezone}
    facts = particulars.stored(connection, month) or (
        months.particulars_at_end(connection, month, terms["timezone"])
        if month < current
        else particulars.gather(connection, month)
    )
    all_lines, all_credits = ledger.lines(connection, month), credits.of_month(connection, month)
    fees_before = ledger.fees_before(connection, month)
    for id in only or {*all_lines, *(credit.advertiser for credit in all_credits)}:
        advertiser = facts.advertisers.get(id) or Advertiser(id=id)
        lines, given = all_lines[id], [credit for credit in all_credits if credit.advertiser == id]
        totals: Counter[str] = Counter()
        for line in lines:
            totals[line.currency] += line.spend
        owed_in = {*(line.currency for line in lines if line.spend), *(credit.currency for credit in given)}
        currency = leading_currency(owed_in or totals, terms["currency"])
        bills = [
            bill(each, lines, given, advertiser, facts.sales, fees_before)
            for each in (currency, *sorted({*owed_in, *totals} - {currency}))
        ]
        yield Statement(
            publisher=facts.publisher,
            advertiser=id,
            name=advertiser.title,
            address=advertiser.address,
            month=month,
            period=_period(month),
            closed=month < current,
            currency=currency,
            timezone=terms["timezone"],
            lines=list(map(StatementLine.of, lines)),
            total=totals[currency] / MILLION,
            totals={name: totals[name] / MILLION for name in totals if totals[name] or name == currency},
            credits=list(map(GivenCredit.of, given)),
            commission_rate=percent(advertiser.commission),
            tax_rate=percent(advertiser.tax),
            bills=bills,
            payable=bills[0].payable,
        )


async def _statements(backend: Backend, month: str | None, advertiser: str | None = None) -> Statements:
    await _close_ended_months(backend)
    billing = backend.settings.billing

    def query(connection: Connection) -> Statements:
        only = [] if advertiser is None else [advertisers.directory(connection).find(advertiser).id]
        current = ledger.open_month(connection, time.time(), billing.timezone)
        found = drawn_up(connection, month or current, current, billing, only)
        by_name = sorted(found, key=lambda each: (each.name.casefold(), each.advertiser))
        return Statements(
            month or current, by_name, sorted({*ledger.billed_months(connection), current, month or current})
        )

    return await backend.read(query)


async def latest(backend: Backend, id: str) -> tuple[list[Statement], list[str]]:
    """An advertiser's statement for the open month, then those of their last billed months. Also the
    billed months before those."""
    await _close_ended_months(backend)
    billing = backend.settings.billing

    def query(connection: Connection) -> tuple[list[Statement], list[str]]:
        current = ledger.open_month(connection, time.time(), billing.timezone)
        earlier = [month for month in reversed(ledger.billed_months(connection, id)) if month < current]
        wanted, rest = [current, *earlier[:LATEST_MONTHS]], earlier[LATEST_MONTHS:]
        found = [each for month in wanted for each in drawn_up(connection, month, current, billing, [id])]
        return found, rest

    return await backend.read(query)


@operation("GET", "statement")
async def statement(backend: Backend, params: AdvertisersMonth) -> Statement:
    """What an advertiser owes for a month. Once the month is over it is closed, and never changes."""
    return (await _statements(backend, params.month, params.advertiser)).statements[0]


@operation("GET", "statements")
async def statements(backend: Backend, params: Month) -> Statements:
    """The statement of each advertiser that has a line or a credit in a month."""
    return await _statements(backend, params.month)


@operation("GET", "statement/html", key="html")
async def document(backend: Backend, params: AdvertisersMonth) -> str:
    """A statement as one HTML file, to send or print."""
    found, logo = await statement(backend, params), None
    name = found.publisher.logo
    if name and (file := await asyncio.to_thread(images.blob(name).load, backend.database)):
        logo = f"data:{images.CONTENT_TYPES[name.rpartition('.')[2]]};base64,{b64encode(file.value).decode()}"
    return charts.standalone("dashboard/templates/statement_file.html", statement=found, logo=logo)
