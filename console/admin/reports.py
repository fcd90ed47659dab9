"""Delivery reports."""

import heapq
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from itertools import groupby, islice
from typing import Annotated
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct
from msgspec.structs import replace

from agents.ad_sessions import AdSessions
from console.admin.operation import Backend, Params, operation
from console.admin.report_names import Names
from console.cli.output import behind
from core.campaigns.rules import Campaign
from core.campaigns.schedule import day_at
from core.common.errors import UserError
from core.common.forms import choices
from core.common.money import MILLION
from core.common.settings import BillingSettings
from core.reporting.figures import ReportRow, figures, leading_currency
from core.reporting.tallies import MEASURES
from storage.billing import advertisers, credits
from storage.campaigns import rules
from storage.db.database import Connection
from storage.reporting import report_rows, rollups, space_costs
from storage.reporting.report_rows import Sums
from storage.reporting.rollups import Key, Selection

LONG_CAPS = (
    "Weekly and total frequency caps hold in full only for readers who consent. For the others, they hold "
    "within a day."
)
SLOW_SORTS = ("reach", "fill_rate")  # which SQL can't work out
SORTS = (*report_rows.SORTS, *SLOW_SORTS)

_OWNERS = ("advertiser", "campaign")
_SPLITS = tuple(name for name in rollups.DIMENSIONS if name != "ad_placement")
_GROUPS = (*_OWNERS, "day", *_SPLITS)
_NOTHING = dict.fromkeys((*MEASURES, "reach"), 0)
_ANONYMOUS = (
    "{:,} impressions had no consenting visitor. Reach leaves them out. Frequency caps held for them by "
    "address and browser, on each machine that serves ads."
)
_CREDITED = "Credits were given in these months. They come off the statements, and not off these figures."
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
    sort: str | None = None  # a figure, the largest first
    offset: Annotated[int, Meta(ge=0, le=10**12)] = 0
    limit: Annotated[int, Meta(ge=1, le=1000)] | None = None


class Report(Struct, frozen=True):
    by: list[str]
    timezone: str
    currency: str
    rows: list[ReportRow]
    totals: ReportRow
    events_waiting: int
    notes: list[str]
    row_count: int  # without `offset` and `limit`


def grouping(params: Query) -> list[str]:
    """What the rows are grouped by. It refuses a query that can't be answered."""
    by = [name.strip().lower() for name in params.by.split(",")]
    for name in by:
        if name not in _GROUPS:
            raise UserError(f"A report can't be by {name!r}. {choices(name, _GROUPS)}")
    if len(splits := set(by).intersection(_SPLITS)) > 1 and splits != {"ad", "placement"}:
        raise UserError(
            f"Choose one of {', '.join(_SPLITS)}, or ad with placement. "
            "Advertiser, campaign and day go with any."
        )
    if params.first and params.last and params.first > params.last:
        raise UserError(f"The report would start on {params.first}, after it ends. Swap the two dates.")
    if params.sort and params.sort not in SORTS:
        raise UserError(f"A report can't be sorted by {params.sort!r}. {choices(params.sort, SORTS)}")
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


def days_counted(connection: Connection, only: Mapping[str, str]) -> list[date]:
    """Those on which an advertiser or a campaign delivered anything, or was charged."""
    days = Selection(connection, ["day"], only=only).sums("impressions", "clicks", "conversions", "spend")
    return [date.fromisoformat(day) for (day,), sums in days.items() if any(sums.values())]


class Reading:
    """One report, within one transaction."""

    def __init__(self, connection: Connection, params: Query, billing: BillingSettings) -> None:
        if params.advertiser and (meant := advertisers.directory(connection).get(params.advertiser)):
            params = replace(params, advertiser=meant.id)
        self._connection, self._params, self._zone = connection, params, ZoneInfo(billing.timezone)
        self.by, self._days = grouping(params), (params.first, params.last)
        self._only = {name: value for name in _OWNERS if (value := getattr(params, name))}
        self._shared = [name for name in self.by if name not in (*_OWNERS, "ad")]
        self._names, self._selection = Names(connection, params.advertiser), self._selected(self.by)

        [whole] = [*report_rows.each(self._selected([]))] or [Sums((), _NOTHING, {})]
        with_money = {
            name for name, sums in whole.by_currency.items() if sums["spend"] or sums["order_value"]
        }
        self.currency = params.currency or leading_currency(with_money, billing.currency)
        self.others = sorted(with_money - {self.currency})
        self._costs: Counter[Key] | None = None
        if "placement" in self.by and set(self.by) <= set(space_costs.GROUPS):
            self._costs = space_costs.by_group(
                connection, self.by, *self._days, self._only, self.currency, self._zone, time.time()
            )
        self.totals = self._with_cost(self._figures(whole, self._requests([])[()]), None)

    def _with_cost(self, row: ReportRow, key: Key | None) -> ReportRow:
        """With no key, that of all the rows."""
        if self._costs is None:
            return row
        cost = self._costs.total() if key is None else self._costs[key]
        return replace(row, cost=cost / MILLION, margin=(row.spend_millionths - cost) / MILLION)

    def _selected(self, by: Sequence[str]) -> Selection:
        return Selection(self._connection, by, *self._days, self._only)

    def _requests(self, by: Sequence[str]) -> dict[Key, int]:
        """The whole site's, since an empty slot has no campaign."""
        slots = Selection(self._connection, by, *self._days).sums("requests")
        return {key: sums["requests"] for key, sums in slots.items()}

    @cached_property
    def _slots(self) -> dict[Key, int]:
        return self._requests(self._shared)

    @cached_property
    def _campaigns(self) -> set[str]:
        return {id for (id,) in self._selected(["campaign"]).sums()}

    @cached_property
    def _idle(self) -> list[Key]:
        """Rows that belong there even with no delivery: bookings, and space that was paid for."""
        if self._costs:
            return sorted(self._costs)
        if not (set(_OWNERS) & set(self.by) and set(self._shared) <= {"day"}):
            return []
        current = self._names.rules.campaigns
        idle = _idle_bookings(self._connection, current, self._params, self._campaigns, self._zone)
        return sorted({key for campaign, day in idle for key in _keys_of(campaign, day, self.by)})

    def _figures(self, sums: Sums, requests: int) -> ReportRow:
        if not self.others:
            return figures(sums.whole, requests)
        parts = {name: sums.by_currency.get(name, _NOTHING) for name in (self.currency, *self.others)}
        other_spend = {name: parts[name]["spend"] / MILLION for name in self.others}
        return replace(figures(sums.whole, requests, parts[self.currency]), other_spend=other_spend)

    def _row(self, sums: Sums) -> ReportRow:
        group = dict(zip(self.by, sums.key, strict=True))
        requests = self._slots.get(tuple(group[name] for name in self._shared), 0)
        return replace(
            self._with_cost(self._figures(sums, requests), sums.key), **group, **self._names.of(group)
        )

    def _every_row(self) -> Iterator[ReportRow]:
        if "campaign" in self.by:
            self._names.look_up(self._campaigns)
        idle = (Sums(key, _NOTHING, {}) for key in self._idle)
        merged = heapq.merge(report_rows.each(self._selection), idle, key=lambda sums: sums.key)
        return (self._row(next(same)) for _, same in groupby(merged, lambda sums: sums.key))

    def _page(self, limit: int) -> list[ReportRow]:
        params, currency = self._params, self.currency if self.others else None
        skip = params.offset
        if from_end := skip > 0 and 2 * skip > self.count():
            left = max(0, self.count() - skip)
            skip, limit = max(0, left - limit), min(left, limit)
        keys = report_rows.page(
            self._selection, self._idle, params.sort, currency, skip, limit, from_end=from_end
        )
        if "campaign" in self.by:
            self._names.look_up({key[self.by.index("campaign")] for key in keys})
        found = {sums.key: sums for sums in report_rows.each(self._selection, keys)}
        return [self._row(found.get(key) or Sums(key, _NOTHING, {})) for key in keys]

    def rows(self) -> Iterable[ReportRow]:
        """Unless they are sorted with no limit, few of them are in memory at a time."""
        sort, offset, limit = self._params.sort, self._params.offset, self._params.limit
        if limit and sort not in SLOW_SORTS:
            return self._page(limit)
        rows: Iterable[ReportRow] = self._every_row()
        if sort:
            most = offset + limit if limit else self.count()
            rows = heapq.nlargest(most, rows, key=lambda row: getattr(row, sort) or 0)
        return islice(rows, offset, None)

    @cached_property
    def _count(self) -> int:
        return report_rows.count(self._selection, self._idle)

    def count(self) -> int:
        return self._count

    def notes(self) -> Iterator[str]:
        if self.totals.anonymous_impressions:
            yield _ANONYMOUS.format(self.totals.anonymous_impressions)
        current = self._names.rules.campaigns if set(_OWNERS) & {*self.by, *self._only} else ()
        if any(
            (c.caps.per_week or c.caps.total) and not c.draft and _is_asked_for(c, self._params)
            for c in current
        ):
            yield LONG_CAPS
        if credits.any_given(self._connection, *self._days, self._only):
            yield _CREDITED
        for name, amount in (self.totals.other_spend or {}).items():
            yield _OTHER_CURRENCY.format(amount=amount, currency=name)


@operation("GET", "report")
async def report(backend: Backend, params: Query) -> Report:
    """Delivery, grouped and totalled. Days are in the time zone of the settings, and both ends count.

    For a long one, take a page at a time with `offset` and `limit`, or get `/api/report.csv`.
    """
    by, billing = grouping(params), backend.settings.billing
    waiting = await events_waiting(backend)

    def query(connection: Connection) -> Report:
        reading = Reading(connection, params, billing)
        rows, notes = list(reading.rows()), [*reading.notes(), *([behind(waiting)] if waiting else [])]
        is_all = not params.offset and len(rows) != params.limit
        count = len(rows) if is_all else reading.count()
        return Report(by, billing.timezone, reading.currency, rows, reading.totals, waiting, notes, count)

    return await backend.read(query)
