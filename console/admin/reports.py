"""Delivery reports."""

import time
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from functools import cache
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from agents.ad_sessions import AdSessions
from console.admin.operation import Backend, Params, operation
from console.cli.output import behind
from core.campaigns.rules import Campaign
from core.campaigns.schedule import day_at
from core.common.errors import UserError
from core.common.forms import choices
from core.common.money import MILLION
from core.reporting.figures import ReportRow, figures, leading_currency
from core.reporting.tallies import MEASURES
from storage.campaigns import rules
from storage.db.database import Connection
from storage.reporting import rollups

LONG_CAPS = (
    "Weekly and total frequency caps hold in full only for readers who consent. For the others, they hold "
    "within a day."
)

_OWNERS = ("advertiser", "campaign")
_GROUPS = (*_OWNERS, "day", *(name for name in rollups.DIMENSIONS if name != "ad_placement"))
_NOTHING = dict.fromkeys((*MEASURES, "reach"), 0)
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


class Report(Struct, frozen=True):
    by: list[str]
    timezone: str
    currency: str
    rows: list[ReportRow]
    totals: ReportRow
    events_waiting: int
    notes: list[str]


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


def _is_asked_for(campaign: Campaign, params: Query) -> bool:
    return (params.advertiser or campaign.advertiser, params.campaign or campaign.id) == (
        campaign.advertiser,
        campaign.id,
    )


def _idle_bookings(
    connection: Connection,
    current: Sequence[Campaign],
    params: Query,
    served: Collection[str],
    zone: ZoneInfo,
) -> Iterator[tuple[Campaign, date]]:
    """Those whose flights touch the period and that were not `served`, each with its last day in it.

    One that was archived counts if it had run to its end, so that a past month's report stays as it was.
    """
    now, added, archived = (
        time.time(),
        *(rules.last_times(connection, verb) for verb in ("added", "archived")),
    )
    gone = {id: day_at(archived[id], zone) for id in archived.keys() - {c.id for c in current} - set(served)}
    earlier = rules.last_archived(
        connection, [id for id, day in gone.items() if day > (params.first or date.min)]
    )
    until = params.last or max(day_at(now, zone), params.first or date.min)
    for campaign in (*current, *earlier.values()):
        id, end = campaign.id, campaign.end
        if (
            end
            and campaign.is_booking
            and not campaign.draft
            and id not in served
            and end < gone.get(id, date.max)
        ):
            start = campaign.start or min(end, day_at(added.get(id, now), zone))
            if max(start, params.first or start) <= min(end, until) and _is_asked_for(campaign, params):
                yield campaign, min(end, until)


def _keys_of(campaign: Campaign, day: date, by: Sequence[str]) -> Iterator[tuple[str, ...]]:
    for ad in campaign.ads:
        values = {"advertiser": campaign.advertiser, "campaign": campaign.id, "ad": ad.id, "day": str(day)}
        yield tuple(values[name] for name in by)


async def events_waiting(backend: Backend) -> int:
    """Bring the totals up to date if that is quick. Otherwise, say how many events they lack."""
    return 0 if await backend.freshen("M", "P1") else await backend.read(AdSessions.backlog)


@operation("GET", "report")
async def report(backend: Backend, params: Query) -> Report:
    """Delivery, grouped and totalled. Days are in the time zone of the settings, and both ends count."""
    by, days, billing = _grouping(params.by), (params.first, params.last), backend.settings.billing
    if params.first and params.last and params.first > params.last:
        raise UserError(f"The report would start on {params.first}, after it ends. Swap the two dates.")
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

        current = rules.latest(connection).rules.campaigns if set(_OWNERS) & {*by, *only} else ()
        zeros = {}
        if set(_OWNERS) & set(by) and set(shared) <= {"day"}:
            served = {id for (id,) in rollups.totals(connection, ["campaign"], *days, only)}
            idle = _idle_bookings(connection, current, params, served, ZoneInfo(billing.timezone))
            zeros = {key: _NOTHING for campaign, day in idle for key in _keys_of(campaign, day, by)}

        def rows(groups: Sequence[str]) -> Iterator[ReportRow]:
            grouped = rollups.totals(connection, groups, *days, only) if only else unfiltered(*groups)
            apart = rollups.totals(connection, [*groups, "currency"], *days, only) if others else {}
            for values, sums in sorted((zeros | grouped if groups else grouped).items()):
                group = dict(zip(groups, values, strict=True))
                requests = (slots.get(tuple(group[name] for name in shared), _NOTHING) if groups else whole)[
                    "requests"
                ]
                if not others:
                    yield replace(figures(sums, requests), **group)
                    continue
                parts = {name: apart.get((*values, name), _NOTHING) for name in (currency, *others)}
                other_spend = {name: parts[name]["spend"] / MILLION for name in others}
                yield replace(figures(sums, requests, parts[currency]), **group, other_spend=other_spend)

        totals = next(rows([]))
        notes = [_ANONYMOUS.format(totals.anonymous_impressions)] if totals.anonymous_impressions else []
        if any((c.caps.per_week or c.caps.total) and _is_asked_for(c, params) for c in current):
            notes.append(LONG_CAPS)
        for name, amount in (totals.other_spend or {}).items():
            notes.append(_OTHER_CURRENCY.format(amount=amount, currency=name))
        if waiting:
            notes.append(behind(waiting))
        return Report(by, billing.timezone, currency, list(rows(by)), totals, waiting, notes)

    waiting = await events_waiting(backend)
    return await backend.read(query)
