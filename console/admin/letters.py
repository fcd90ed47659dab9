"""What the alerts and the weekly reports say."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date

from babel.numbers import format_currency

from console.admin.health import Concern
from console.admin.performance import CampaignStatus
from console.admin.reports import Report
from console.admin.smtp import Letter
from core.campaigns.advertisers import Advertiser
from core.reporting.figures import ReportRow

MOST_ALERTS = 50  # in one letter


def alerts(concerns: Sequence[Concern], to: Sequence[str], dashboard: str) -> Letter:
    lines = [f"- {concern.text}" for concern in concerns[:MOST_ALERTS]]
    if more := len(concerns) - len(lines):
        lines.append(f"…and {more:,} more.")
    others = f" (and {len(concerns) - 1:,} more)" if len(concerns) > 1 else ""
    subject = f"Smart Targeting: {concerns[0].text[:100]}{others}"
    return Letter(to, subject, "\n\n".join([*lines, f"{dashboard}/attention"]))


def _figures(row: ReportRow, currency: str) -> Iterator[str]:
    yield f"Impressions: {row.impressions:,}"
    yield f"Clicks: {row.clicks:,}" + ("" if row.ctr is None else f" ({row.ctr:.2%})")
    if row.conversions:
        yield f"Orders: {row.conversions:,}"
    for name, amount in ({currency: row.spend} | (row.other_spend or {})).items():
        if amount:
            yield f"Spend: {format_currency(amount, name, '#,##0.00 ¤¤', locale='en')}"


def _campaign(row: ReportRow, status: CampaignStatus | None, currency: str) -> str:
    lines = list(_figures(row, currency))
    if status and (goal := status.progress) and goal.measure in ("impressions", "clicks"):
        lines.append(f"Delivered so far: {goal.used:,.0f} of {goal.limit:,.0f} {goal.measure}")
    reference = f" ({status.reference})" if status and status.reference else ""
    return "\n  ".join([f"{(status and status.name) or row.campaign}{reference}", *lines])


def weekly_report(
    advertiser: Advertiser,
    publisher: str,
    days: tuple[date, date],
    report: Report,
    statuses: Mapping[str, CampaignStatus],
) -> Letter:
    assert advertiser.email
    period = " to ".join(f"{day.day} {day:%B %Y}" for day in days)
    where = f" on {publisher}" if publisher else ""
    parts = [
        f"The campaigns of {advertiser.title}{where}, from {period} ({report.timezone}).",
        *(_campaign(row, statuses.get(str(row.campaign)), report.currency) for row in report.rows),
    ]
    if len(report.rows) > 1:
        parts.append("\n  ".join(["In all", *_figures(report.totals, report.currency)]))
    parts.append("This is not a bill. Spend is before commission and tax. Reply to stop these reports.")
    return Letter([advertiser.email], f"Your campaigns{where}, {period}", "\n\n".join(parts))
