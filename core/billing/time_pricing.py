"""Campaigns that are priced by time are charged one day at a time, on the days that they run."""

import calendar
from dataclasses import replace
from datetime import date, timedelta
from functools import lru_cache

from core.billing import flat_fees
from core.billing.accounts import Account, Day
from core.campaigns.rules import Campaign
from core.campaigns.schedule import Schedule
from core.campaigns.terms import PriceModel
from core.common.money import millionths


def _anniversary(start: date, months: int) -> date:
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    return date(year, month + 1, min(start.day, calendar.monthrange(year, month + 1)[1]))


@lru_cache(maxsize=1024)
def _scheduled_days_of_month(schedule: Schedule, day: date) -> list[date]:
    """Those after `end` count too, so that a month which is cut short costs only its part."""
    start = schedule.start or day.replace(day=1)
    months = (day.year - start.year) * 12 + day.month - start.month
    months -= _anniversary(start, months) > day
    began, endless = _anniversary(start, months), replace(schedule, end=None)
    days = (began + timedelta(n) for n in range((_anniversary(start, months + 1) - began).days))
    return [each for each in days if endless.runs_on(each)]


def charge_for(campaign: Campaign, schedule: Schedule, day: date, billed: int = 0) -> int | None:
    """The day's price, or None if it is not booked. A month's scheduled days add up to its price exactly."""
    assert campaign.pricing is not None
    price = millionths(campaign.pricing.price)
    if not schedule.runs_on(day):
        return None
    if campaign.pricing.model is PriceModel.FLAT:
        return flat_fees.for_day(price, schedule, billed, day)
    if campaign.pricing.per != "month":
        return price
    days = _scheduled_days_of_month(schedule, day)
    earlier = days.index(day)
    return price * (earlier + 1) // len(days) - price * earlier // len(days)


def price_owed(campaign: Campaign, schedule: Schedule, account: Account, at: float) -> int:
    """What showing the campaign at this time would cost. A day that has been paid for costs no more."""
    day = account.today(at)
    return 0 if account.days.get(day, Day()).paid else charge_for(campaign, schedule, day, account.spend) or 0


def can_pay(campaign: Campaign, schedule: Schedule, account: Account, at: float) -> bool:
    return price_owed(campaign, schedule, account, at) <= account.remaining(at).money
