"""Delivery reports and monthly statements."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import cache
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from agents.ad_sessions import AdSessions
from console.admin.campaigns import Advertiser, require_advertiser
from console.admin.operation import Backend, Params, operation
from console.cli.output import behind
from core.common.errors import UserError
from core.common.forms import choices
from core.common.money import MILLION
from core.reporting.figures import ReportRow, figures, leading_currency
from core.reporting.tallies import MEASURES
from storage.billing import ledger, months, statement_files
from storage.db.database import Connection, Unavailable
from storage.reporting import rollups

FILE_EVERY_S = 5

_filing = asyncio.Lock()
_OWNERS = ("advertiser", "campaign")
_GROUPS = (*_OWNERS, "day", *rollups.DIMENSIONS)
_NOTHING = dict.fromkeys(MEASURES, 0)
_ANONYMOUS = (
    "{:,} impressions had no consenting visitor. Reach leaves them out. Frequency caps held for them by "
    "address and browser, on each machine that serves ads."
)
_OTHER_CURRENCY = (
    "{amount:,.2f} {currency} was billed too, and is kept apart. For its figures, add --currency {currency}."
)


class Query(Params, frozen=True):
    by: str = "campaign"  # separated by commas
    first: date | None = None
    last: date | None = None
    advertiser: str | None = None
    campaign: str | None = None
    currency: str | None = None  # the one to show money in, where there are several


class Month(Advertiser, frozen=True):
    month: Annotated[str, Meta(pattern=r"^\d{4}-(0[1-9]|1[0-2])$")] | None = None


class Report(Struct, frozen=True):
    by: list[str]
    timezone: str
    currency: str
    rows: list[ReportRow]
    totals: ReportRow
    events_waiting: int
    notes: list[str]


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


def _grouping(text: str) -> list[str]:
    by = [name.strip().lower() for name in text.split(",")]
    for name in by:
        if name not in _GROUPS:
            raise UserError(f"A report can't be by {name!r}. {choices(name, _GROUPS)}")
    if len(set(by).intersection(rollups.DIMENSIONS)) > 1:
        raise UserError(
            f"Choose one of {', '.join(rollups.DIMENSIONS)}. Advertiser, campaign and day go with any."
        )
    return list(dict.fromkeys(["campaign", *by] if "ad" in by else by))  # ad ids are a campaign's own


async def events_waiting(backend: Backend) -> int:
    """Bring the totals up to date if that is quick. Otherwise, say how many events they lack."""
    return 0 if await backend.freshen("M", "P1") else await backend.read(AdSessions.backlog)


@operation("GET", "report")
async def report(backend: Backend, params: Query) -> Report:
    """Delivery, grouped and totalled. Days are in the time zone of the settings, and both ends count."""
    by, days, billing = _grouping(params.by), (params.first, params.last), backend.settings.billing
    if params.first and params.last and params.first > params.last:
        raise UserError(f"The report would start on {params.first}, after it ends. Swap --from and --to.")
    only = {name: value for name in _OWNERS if (value := getattr(params, name))}
    shared = [name for name in by if name not in (*_OWNERS, "ad")]

    def query(connection: Connection) -> Report:
        @cache
        def unfiltered(*groups: str) -> dict[tuple[str, ...], dict[str, int]]:
            return rollups.totals(connection, groups, *days)

        whole, slots = unfiltered()[()], unfiltered(*shared)
        priced = rollups.totals(connection, ["currency"], *days, only)
        with_money = {name for (name,), sums in priced.items() if sums["spend"] or sums["order_value"]}
        currency = params.currency or leading_currency(with_money, billing.currency)
        others = sorted(with_money - {currency})

        def rows(groups: Sequence[str]) -> Iterator[ReportRow]:
            grouped = rollups.totals(connection, groups, *days, only) if only else unfiltered(*groups)
            apart = rollups.totals(connection, [*groups, "currency"], *days, only) if others else {}
            for values, sums in sorted(grouped.items()):
                group = dict(zip(groups, values, strict=True))
                requests = (slots[tuple(group[name] for name in shared)] if groups else whole)["requests"]
                if not others:
                    yield replace(figures(sums, requests), **group)
                    continue
                parts = {name: apart.get((*values, name), _NOTHING) for name in (currency, *others)}
                other_spend = {name: parts[name]["spend"] / MILLION for name in others}
                yield replace(figures(sums, requests, parts[currency]), **group, other_spend=other_spend)

        totals = next(rows([]))
        notes = [_ANONYMOUS.format(totals.anonymous_impressions)] if totals.anonymous_impressions else []
        for name, amount in (totals.other_spend or {}).items():
            notes.append(_OTHER_CURRENCY.format(amount=amount, currency=name))
        if waiting:
            notes.append(behind(waiting))
        return Report(by, billing.timezone, currency, list(rows(by)), totals, waiting, notes)

    waiting = await events_waiting(backend)
    return await backend.read(query)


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
