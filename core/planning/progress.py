"""Where a campaign stands: whether it runs, and how its delivery compares with an even plan."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import msgspec

from core.billing.accounts import Account
from core.billing.time_pricing import price_owed
from core.campaigns.rules import Campaign
from core.campaigns.schedule import Schedule, midnight
from core.campaigns.terms import PriceModel, unit_cost
from core.common.money import MILLION
from core.planning.timeline import running_s

State = Literal["running", "paused", "scheduled", "off_hours", "spent_today", "complete", "ended"]

# The plan is even over the hours, while delivery follows the traffic. They may part by this much of a day,
# or of the whole, without anything being wrong.
SLACK_OF_DAY, SLACK_OF_FLIGHT = 0.35, 0.05


class Progress(msgspec.Struct, frozen=True):
    measure: Literal["budget", "impressions", "clicks", "daily_budget"]
    used: float
    limit: float
    delivered: float  # as a share of the limit
    planned: float | None  # None where nothing is paced
    verdict: Literal["behind", "on_plan", "ahead"] | None


class _Limit(NamedTuple):
    measure: Literal["budget", "impressions", "clicks", "daily_budget"]
    used: float
    limit: float


def state(campaign: Campaign, schedule: Schedule, account: Account, now: float, *, paused: bool) -> State:
    terms, left = campaign.terms(campaign.ads[0]), account.remaining_in_flight()
    by_time = terms.model is PriceModel.CPT
    cost = (
        price_owed(campaign, schedule, account, schedule.next_run(now) or now)
        if by_time
        else unit_cost(terms)
    )
    if schedule.next_run(now) is None:
        return "ended"
    if paused:
        return "paused"
    if left.money < cost or min(left.impressions, left.clicks) < 1:
        return "complete"
    if against := schedule.rule_against(now):
        return "scheduled" if against == "start" else "off_hours"
    return "spent_today" if account.remaining_today(now) < cost else "running"


def progress(
    campaign: Campaign, schedule: Schedule, account: Account, added_at: float, now: float
) -> Progress | None:
    """Toward the limit that is nearest, since that one will stop it. None if it has none."""
    start = max(added_at, midnight(schedule.start, schedule.zone) if schedule.start else 0)
    if limits := list(_flight_limits(account)):
        nearest, end = max(limits, key=lambda limit: limit.used / limit.limit), schedule.ends_at()
    elif daily := account.limits.daily:
        nearest = _Limit("daily_budget", account.spend_today(now) / MILLION, daily / MILLION)
        start, end = max(start, midnight(account.today(now), schedule.zone)), schedule.end_of_day(now)
    else:
        return None
    delivered = nearest.used / nearest.limit
    if not (campaign.paced and end and (whole := running_s(schedule, start, end))):
        return Progress(*nearest, delivered, None, None)
    planned = min(1.0, running_s(schedule, start, min(now, end)) / whole)
    slack = max(SLACK_OF_FLIGHT, SLACK_OF_DAY * min(1.0, 86_400 / (end - start)))
    lead = delivered - planned
    return Progress(
        *nearest, delivered, planned, "behind" if lead < -slack else "ahead" if lead > slack else "on_plan"
    )


def _flight_limits(account: Account) -> Iterator[_Limit]:
    limits = account.limits
    if limits.total:
        yield _Limit("budget", account.spend / MILLION, limits.total / MILLION)
    if limits.impressions:
        yield _Limit("impressions", account.impressions, limits.impressions)
    if limits.clicks:
        yield _Limit("clicks", account.clicks, limits.clicks)
