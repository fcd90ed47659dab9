"""Delivery reports and monthly statements."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import cache
from typing import Annotated

from msgspec import Meta

from agents.ad_sessions import AdSessions
from console.admin.campaigns import Advertiser, require_advertiser
from console.admin.operation import Answer, Backend, Given, operation
from console.cli.output import behind
from core.common.errors import UserError
from core.common.forms import choices
from core.common.money import MILLION
from core.reporting.figures import figures, leading_currency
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


class Query(Given, frozen=True):
    by: str = "campaign"  # separated by commas
    first: date | None = None
    last: date | None = None
    advertiser: str | None = None
    campaign: str | None = None
    currency: str | None = None  # the one to show money in, where there are several


class Month(Advertiser, frozen=True):
    month: Annotated[str, Meta(pattern=r"^\d{4}-(0[1-9]|1[0-2])$")] | None = None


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
async def report(backend: Backend, given: Query) -> Answer:
    """Delivery, grouped and totalled. Days are in the time zone of the settings, and both ends count."""
    by, days, billing = _grouping(given.by), (given.first, given.last), backend.settings.billing
    if given.first and given.last and given.first > given.last:
        raise UserError(f"The report would start on {given.first}, after it ends. Swap --from and --to.")
    only = {name: value for name in _OWNERS if (value := getattr(given, name))}
    shared = [name for name in by if name not in (*_OWNERS, "ad")]

    def query(connection: Connection) -> Answer:
        @cache
        def unfiltered(*groups: str) -> dict[tuple[str, ...], dict[str, int]]:
            return rollups.totals(connection, groups, *days)

        whole, slots = unfiltered()[()], unfiltered(*shared)
        priced = rollups.totals(connection, ["currency"], *days, only)
        with_money = {name for (name,), sums in priced.items() if sums["spend"] or sums["order_value"]}
        currency = given.currency or leading_currency(with_money, billing.currency)
        others = sorted(with_money - {currency})

        def rows(groups: Sequence[str]) -> Iterator[Answer]:
            grouped = rollups.totals(connection, groups, *days, only) if only else unfiltered(*groups)
            apart = rollups.totals(connection, [*groups, "currency"], *days, only) if others else {}
            for values, sums in sorted(grouped.items()):
                group = dict(zip(groups, values, strict=True))
                requests = (slots[tuple(group[name] for name in shared)] if groups else whole)["requests"]
                if not others:
                    yield group | figures(sums, requests)
                    continue
                parts = {name: apart.get((*values, name), _NOTHING) for name in (currency, *others)}
                other_spend = {name: parts[name]["spend"] / MILLION for name in others}
                yield group | figures(sums, requests, parts[currency]) | {"other_spend": other_spend}

        return {"currency": currency, "rows": list(rows(by)), "totals": next(rows([]))}

    waiting = await events_waiting(backend)
    answer = await backend.read(query)
    anonymous = answer["totals"]["anonymous_impressions"]
    notes = [_ANONYMOUS.format(anonymous)] if anonymous else []
    for currency, amount in answer["totals"].get("other_spend", {}).items():
        notes.append(_OTHER_CURRENCY.format(amount=amount, currency=currency))
    if waiting:
        notes.append(behind(waiting))
    return {"by": by, "timezone": billing.timezone, **answer, "events_waiting": waiting, "notes": notes}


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
async def statement(backend: Backend, given: Month) -> Answer:
    """What an advertiser was billed in a month. Once the month is over it is closed, and never changes."""
    await require_advertiser(backend, given.advertiser)
    billing = backend.settings.billing
    if await backend.read(lambda c: months.are_due(c, time.time(), billing.timezone)):
        await backend.write(lambda c: months.settle(c, time.time(), billing))
    await _file_closed_months(backend)

    def query(connection: Connection) -> Answer:
        current = ledger.open_month(connection, time.time(), billing.timezone)
        month = given.month or current
        closing = months.closings(connection).get(month)
        terms = closing.terms if closing else {"currency": billing.currency, "timezone": billing.timezone}
        lines = ledger.statement_lines(connection, given.advertiser, month)
        totals: Counter[str] = Counter()
        for line in lines:
            totals[line["currency"]] += line["spend"]
        currency = leading_currency([name for name in totals if totals[name]] or totals, terms["currency"])
        return {
            "advertiser": given.advertiser,
            "month": month,
            "closed": month < current,
            "currency": currency,
            "timezone": terms["timezone"],
            "lines": [
                line | {key: line[key] / MILLION for key in ("price", "order_value", "spend")}
                for line in lines
            ],
            "total": totals[currency] / MILLION,
            "totals": {name: totals[name] / MILLION for name in totals if totals[name] or name == currency},
        }

    return await backend.read(query)
