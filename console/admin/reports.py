"""Delivery reports and monthly statements."""

import time
from datetime import date
from functools import cache
from typing import Annotated

from msgspec import Meta

from agents.ad_sessions import AdSessions
from console.admin.campaigns import Advertiser, require_advertiser
from console.admin.operation import Answer, Backend, Given, operation
from core.delivery.money import MILLION
from core.delivery.reports import figures
from core.errors import Refusal
from core.forms import choices
from storage import ledger, rollups
from storage.database import Connection

_OWNERS = ("advertiser", "campaign")
_GROUPS = (*_OWNERS, "day", *rollups.DIMENSIONS)
_ANONYMOUS = (
    "{:,} impressions had no consenting visitor. Reach leaves them out, and frequency caps held for them "
    "within each page view only."
)


class Query(Given, frozen=True):
    by: str = "campaign"  # separated by commas
    first: date | None = None
    last: date | None = None
    advertiser: str | None = None
    campaign: str | None = None


class Month(Advertiser, frozen=True):
    month: Annotated[str, Meta(pattern=r"^\d{4}-(0[1-9]|1[0-2])$")] | None = None


def _grouping(text: str) -> list[str]:
    by = [name.strip().lower() for name in text.split(",")]
    for name in by:
        if name not in _GROUPS:
            raise Refusal(f"A report can't be by {name!r}. {choices(name, _GROUPS)}")
    if len(set(by).intersection(rollups.DIMENSIONS)) > 1:
        raise Refusal(
            f"Choose one of {', '.join(rollups.DIMENSIONS)}. Advertiser, campaign and day go with any."
        )
    return list(dict.fromkeys(["campaign", *by] if "ad" in by else by))  # ad ids are a campaign's own


@operation("GET", "report")
async def report(backend: Backend, given: Query) -> Answer:
    """Delivery, grouped and totalled. Days are in the time zone of the settings, and both ends count."""
    by, days = _grouping(given.by), (given.first, given.last)
    if given.first and given.last and given.first > given.last:
        raise Refusal(f"The report would start on {given.first}, after it ends. Swap --from and --to.")
    only = {name: value for name in _OWNERS if (value := getattr(given, name))}
    shared = [name for name in by if name not in (*_OWNERS, "ad")]

    def query(connection: Connection) -> Answer:
        @cache
        def unfiltered(*groups: str) -> dict[tuple[str, ...], dict[str, int]]:
            return rollups.totals(connection, groups, *days)

        whole, slots = unfiltered()[()], unfiltered(*shared)
        grouped = rollups.totals(connection, by, *days, only) if only else unfiltered(*by)
        rows = []
        for values, sums in sorted(grouped.items()):
            group = dict(zip(by, values, strict=True))
            rows.append(group | figures(sums, slots[tuple(group[name] for name in shared)]["requests"]))
        totals = rollups.totals(connection, [], *days, only)[()] if only else whole
        return {"rows": rows, "totals": figures(totals, whole["requests"])}

    fresh = await backend.freshen("M", "P1")
    answer, billing = await backend.read(query), backend.settings.billing
    anonymous = answer["totals"]["anonymous_impressions"]
    notes = [_ANONYMOUS.format(anonymous)] if anonymous else []
    if not fresh and (waiting := await backend.read(AdSessions.backlog)):
        notes.append(f"{waiting:,} counted events are not in this report yet. Run: smarttarget status")
    return {"by": by, "currency": billing.currency, "timezone": billing.timezone, **answer, "notes": notes}


@operation("GET", "statement")
async def statement(backend: Backend, given: Month) -> Answer:
    """What an advertiser was billed in a month. Once the month is over it is closed, and never changes."""
    await require_advertiser(backend, given.advertiser)
    billing = backend.settings.billing
    if await backend.read(lambda c: ledger.months_to_close(c, time.time(), billing.timezone)):
        await backend.write(lambda c: ledger.close_months(c, time.time(), billing.currency, billing.timezone))

    def query(connection: Connection) -> Answer:
        current = ledger.open_month(connection, time.time(), billing.timezone)
        month = given.month or current
        terms = ledger.closed_terms(connection, month) or {
            "currency": billing.currency,
            "timezone": billing.timezone,
        }
        lines = ledger.statement_lines(connection, given.advertiser, month)
        return {
            "advertiser": given.advertiser,
            "month": month,
            "closed": month < current,
            **terms,
            "lines": [
                line | {key: line[key] / MILLION for key in ("price", "order_value", "spend")}
                for line in lines
            ],
            "total": sum(line["spend"] for line in lines) / MILLION,
        }

    return await backend.read(query)
