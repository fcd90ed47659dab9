"""Delivery over a period, as the overview, a campaign's page and an advertiser's link chart it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import takewhile

from console import charts
from console.admin import performance, reports
from console.dashboard import wording
from console.dashboard.context import Context
from core.campaigns.schedule import midnight
from core.reporting.figures import ReportRow

PERIODS = {"today": "Today", "7": "7 days", "30": "30 days", "90": "90 days"}
LAST_HOUR = {"hour": "Last hour"}

_LEAST_MINUTES = 10

Rows = Sequence[tuple[str, ReportRow | performance.Minute | None]]  # by label


@dataclass(frozen=True)
class Delivery:
    period: str
    step: str
    first: date
    totals: ReportRow  # of today, if the period is the last hour
    rows: Rows
    currency: str
    is_behind: bool

    def plot(self, measure: str) -> charts.Plot:
        labels = [label for label, _ in self.rows]
        if measure == "ctr":
            rates = [
                row.clicks / row.impressions if row and row.impressions else None for _, row in self.rows
            ]
            if self.step == "minute" and any(rate is not None for rate in rates[:-1]):
                rates[-1] = None  # one click in a minute's first seconds would dwarf the rest
            return charts.plot(labels, {"CTR": rates}, lambda rate: wording.percent(rate, 1), 0.001)
        values = {measure: [getattr(row, measure, 0) for _, row in self.rows]}
        if measure == "spend":
            return charts.plot(labels, values, wording.money, 0.01)
        return charts.plot(labels, values, wording.figure, 1)


def day_label(day: date) -> str:
    return f"{day.day} {day:%b}"


async def _delivery(
    ctx: Context,
    period: str,
    step: str,
    days: tuple[date, date],
    labels: Mapping[str, str],
    only: Mapping[str, str],
) -> Delivery:
    query = reports.Query(
        by=step, first=days[0], last=days[1], advertiser=only.get("advertiser"), campaign=only.get("campaign")
    )
    report = await reports.report(ctx.backend, query)
    found = {getattr(row, step): row for row in report.rows}
    rows = [(label, found.get(key)) for key, label in labels.items()]
    return Delivery(period, step, days[0], report.totals, rows, report.currency, report.events_waiting > 0)


async def between(ctx: Context, period: str, first: date, last: date, only: Mapping[str, str]) -> Delivery:
    days = (first + timedelta(n) for n in range((last - first).days + 1))
    return await _delivery(
        ctx, period, "day", (first, last), {str(day): day_label(day) for day in days}, only
    )


async def _last_days(ctx: Context, days: int, only: Mapping[str, str]) -> Delivery:
    return await between(ctx, str(days), ctx.today - timedelta(days - 1), ctx.today, only)


async def _today(ctx: Context, only: Mapping[str, str]) -> Delivery:
    starts = range(int(midnight(ctx.today, ctx.zone)), int(time.time()) + 1, 3600)
    hours = (datetime.fromtimestamp(at, ctx.zone).replace(minute=0) for at in starts)
    labels = {hour.isoformat(timespec="minutes"): f"{hour:%H:%M}" for hour in hours}
    return await _delivery(ctx, "today", "hour", (ctx.today, ctx.today), labels, only)


async def _last_hour(ctx: Context, today: Delivery) -> Delivery:
    minutes = (await performance.last_hour(ctx.backend, performance.InCurrency(currency=today.currency))).rows
    rows = [(f"{datetime.fromtimestamp(row.began_at, ctx.zone):%H:%M}", row) for row in minutes]
    quiet = len(list(takewhile(lambda row: not row.impressions, minutes[:-_LEAST_MINUTES])))
    return replace(today, period="hour", step="minute", rows=rows[quiet:])


def _shown(rows: Rows) -> bool:
    return any(row and row.impressions for _, row in rows)


async def for_period(ctx: Context, periods: Mapping[str, str] = PERIODS, **only: str) -> Delivery:
    """Unless the visitor has chosen, the shortest period that holds the last 30 days' impressions.

    `only` may name an advertiser or a campaign, if the periods leave out the last hour.
    """
    period = chosen = ctx.arg("period") if ctx.arg("period") in periods else ""
    if not chosen:
        month = await _last_days(ctx, 30, only)
        if not month.totals.impressions or _shown(month.rows[:-7]):
            return month
        period = "7" if _shown(month.rows[:-1]) else "today"
    if period.isdecimal():
        return await _last_days(ctx, int(period), only)
    today = await _today(ctx, only)
    if chosen == "hour" or (not chosen and "hour" in periods and not _shown(today.rows[:-2])):
        hour = await _last_hour(ctx, today)
        return hour if chosen or _shown(hour.rows) else today
    return today
