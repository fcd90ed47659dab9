"""Where a campaign stands: whether it runs, and how its delivery compares with its plan."""

import math
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import msgspec
from msgspec.structs import replace

from core.billing.accounts import Account
from core.billing.time_pricing import price_owed
from core.campaigns.rules import Campaign
from core.campaigns.schedule import Schedule, day_at, midnight
from core.campaigns.terms import unit_cost
from core.common.money import MILLION
from core.planning.outlook import Outlook
from core.planning.timeline import running_s

State = Literal["draft", "running", "paused", "scheduled", "off_hours", "spent_today", "complete", "ended"]
Verdict = Literal["behind", "on_plan", "ahead"]

SHORT = ("short", "ended_short")  # the states of an outlook that need attention
MAX_STEPS = 120  # of a course; a longer flight goes by several days at a time

# Where there is no outlook, the plan is even over the hours, while delivery follows the traffic. They may
# part by this much of a day, or of the whole, without anything being wrong.
SLACK_OF_DAY, SLACK_OF_FLIGHT = 0.35, 0.05

_URGENCY = (*SHORT, "unknown", "on_track", "made_good", "delivered")
_VERDICTS: dict[str, Verdict] = {
    "short": "behind",
    "ended_short": "behind",
    "on_track": "on_plan",
    "delivered": "on_plan",
}


class Progress(msgspec.Struct, frozen=True):
    measure: Literal["budget", "impressions", "clicks", "daily_budget"]
    used: float
    limit: float
    delivered: float  # as a share of the limit
    planned: float | None  # None where nothing is paced
    verdict: Verdict | None


class Step(msgspec.Struct, frozen=True):
    """A booking's impressions in all, by the end of a day."""

    day: date
    delivered: int | None  # None after today
    even: int  # at an even pace to its goal, over the hours in which it runs
    expected: int | None  # None for what is past


class _Limit(NamedTuple):
    measure: Literal["budget", "impressions", "clicks", "daily_budget"]
    used: float
    limit: float


def state(campaign: Campaign, schedule: Schedule, account: Account, now: float, *, paused: bool) -> State:
    if campaign.draft:
        return "draft"
    terms, left = campaign.terms(campaign.ads[0]), account.remaining_in_flight()
    by_time = terms.by_time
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
    start = _began_at(schedule, added_at)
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


def progress_of_booking(outlook: Outlook) -> Progress:
    """The planner's verdict, which knows the traffic to come."""
    goal, verdict = outlook.goal, _VERDICTS.get(outlook.state)
    return Progress(
        "impressions", outlook.delivered, goal, outlook.delivered / goal, outlook.planned / goal, verdict
    )


def brought_up_to_date(outlook: Outlook, delivered: int, due: float | None) -> Outlook:
    """A plan may be an hour old. `due` is where its line stands now, if that is in impressions."""
    if delivered >= outlook.goal:
        outlook = replace(outlook, state="delivered", cause=None, remedy=None)
    is_moving = due is not None and outlook.state not in ("ended_short", "made_good")
    planned = min(outlook.goal, round(due or 0)) if is_moving else outlook.planned
    expected = max(outlook.expected, min(outlook.goal, delivered))
    return replace(outlook, delivered=delivered, planned=planned, expected=expected)


def most_urgent_first(outlook: Outlook) -> tuple[int, float, str]:
    """A key for sorting: by state, and then by the share of its goal that it will reach."""
    return _URGENCY.index(outlook.state), outlook.expected / outlook.goal, outlook.id.casefold()


def course(
    outlook: Outlook,
    schedule: Schedule,
    by_day: Mapping[date, int],
    added_at: float,
    now: float,
    zone: ZoneInfo,
) -> list[Step]:
    """From the eve of a booking's flight to its end. `by_day` has its impressions, on the days of `zone`."""
    end = schedule.ends_at() or now
    start = min(_began_at(schedule, added_at), end - 1)
    first, last, today = (day_at(at, zone) for at in (start, end - 1, now))
    first = min([first, *(day for day in by_day if day >= (schedule.start or first))])
    length, eve = (last - first).days + 1, first - timedelta(1)
    days = {eve + timedelta(n) for n in range(0, length, math.ceil(length / MAX_STEPS))} | {last}
    whole, ahead = running_s(schedule, start, end), running_s(schedule, max(start, now), end)

    def step(day: date) -> Step:
        until = min(end, midnight(day + timedelta(1), zone))
        counted = sum(count for on, count in by_day.items() if on <= day or day == last)
        even = outlook.goal * (running_s(schedule, start, until) / whole if whole else day == last)
        part = running_s(schedule, max(start, now), until) / ahead if ahead else 1
        expected = outlook.delivered + part * (outlook.expected - outlook.delivered)
        return Step(
            day, counted if day <= today else None, round(even), round(expected) if day >= today else None
        )

    return [step(day) for day in sorted(days | ({today} if first <= today <= last else set()))]


def _began_at(schedule: Schedule, added_at: float) -> float:
    return max(added_at, midnight(schedule.start, schedule.zone) if schedule.start else 0)


def _flight_limits(account: Account) -> Iterator[_Limit]:
    limits = account.limits
    if limits.total:
        yield _Limit("budget", account.spend / MILLION, limits.total / MILLION)
    if limits.impressions:
        yield _Limit("impressions", account.impressions, limits.impressions)
    if limits.clicks:
        yield _Limit("clicks", account.clicks, limits.clicks)
