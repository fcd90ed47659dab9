"""Delivery over a period, as the overview, a campaign's page and an advertiser's link chart it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from console import charts
from console.admin import reports, standings
from console.admin.operation import Answer, Given
from console.dashboard import wording
from console.dashboard.visit import Visit
from core.delivery.schedule import midnight

PERIODS = {"today": "Today", "7": "7 days", "30": "30 days", "90": "90 days"}
LAST_HOUR = {"hour": "Last hour"}

_LEAST_MINUTES = 10


@dataclass(frozen=True)
class Delivery:
    period: str
    step: str
    first: date
    totals: Answer  # of today, if the period is the last hour
    rows: list[tuple[str, Answer]]

    def plot(self, measure: str) -> charts.Plot:
        labels = [label for label, _ in self.rows]
        if measure == "ctr":
            rates = [
                row["clicks"] / row["impressions"] if row.get("impressions") else None for _, row in self.rows
            ]
            return charts.plot(labels, {"CTR": rates}, lambda rate: wording.percent(rate, 1), 0.001)
        values = {measure: [row.get(measure, 0) for _, row in self.rows]}
        if measure == "spend":
            return charts.plot(labels, values, wording.money, 0.01)
        return charts.plot(labels, values, wording.figure, 1)


def day_label(day: date) -> str:
    return f"{day.day} {day:%b}"


async def over(visit: Visit, period: str, **only: str) -> Delivery:
    """`period` is a key of `PERIODS` or, for all campaigns together, of `LAST_HOUR`."""
    today, days = visit.today, int(period) if period.isdecimal() else 1
    first, step = today - timedelta(days - 1), "day" if days > 1 else "hour"
    report = await reports.report(visit.backend, reports.Query(by=step, first=first, last=today, **only))
    found = {row[step]: row for row in report["rows"]}
    if period in LAST_HOUR:
        minutes = (await standings.last_hour(visit.backend, Given()))["rows"]
        step, rows = "minute", _minutes(minutes, visit.zone)
    elif step == "day":
        rows = [(day_label(day := first + timedelta(n)), found.get(str(day), {})) for n in range(days)]
    else:
        starts = range(int(midnight(today, visit.zone)), int(time.time()) + 1, 3600)
        hours = (datetime.fromtimestamp(at, visit.zone).replace(minute=0) for at in starts)
        rows = [(f"{hour:%H:%M}", found.get(hour.isoformat(timespec="minutes"), {})) for hour in hours]
    return Delivery(period, step, first, report["totals"], rows)


def _minutes(rows: list[Answer], zone: ZoneInfo) -> list[tuple[str, Answer]]:
    quiet = next(
        (place for place, row in enumerate(rows[:-_LEAST_MINUTES]) if row["impressions"]), -_LEAST_MINUTES
    )
    return [(f"{datetime.fromtimestamp(row['began_at'], zone):%H:%M}", row) for row in rows[quiet:]]


async def as_asked(visit: Visit, periods: Mapping[str, str] = PERIODS, **only: str) -> Delivery:
    """Unless the visitor has chosen, the shortest period that holds the last 30 days' impressions."""
    if (asked := visit.asked("period")) in periods:
        return await over(visit, asked, **only)
    month = await over(visit, "30", **only)
    if not month.totals["impressions"] or _shown(month.rows[:-7]):
        return month
    if _shown(month.rows[:-1]):
        return await over(visit, "7", **only)
    today = await over(visit, "today", **only)
    if "hour" in periods and not _shown(today.rows[:-2]):
        hour = await over(visit, "hour")
        return hour if _shown(hour.rows) else today
    return today


def _shown(rows: list[tuple[str, Answer]]) -> bool:
    return any(row.get("impressions") for _, row in rows)
