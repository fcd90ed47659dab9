"""Campaigns that are priced by time are charged one day at a time, on the days that they run."""

import calendar
from datetime import date

from core.delivery.money import millionths
from core.delivery.rules import Campaign
from core.delivery.schedule import Schedule


def _anniversary(start: date, months: int) -> date:
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    return date(year, month + 1, min(start.day, calendar.monthrange(year, month + 1)[1]))


def charge_for(campaign: Campaign, schedule: Schedule, day: date) -> int | None:
    """The day's price, or None if the day is not booked. A month's days add up to its price exactly."""
    assert campaign.pricing is not None
    price = millionths(campaign.pricing.price)
    if not (schedule.start or day) <= day <= (schedule.end or day):
        return None
    if campaign.pricing.per != "month":
        return price if not schedule.weekdays or day.weekday() in schedule.weekdays else None
    start = schedule.start or day.replace(day=1)
    months = (day.year - start.year) * 12 + day.month - start.month
    months -= _anniversary(start, months) > day
    began = _anniversary(start, months)
    length, elapsed = (_anniversary(start, months + 1) - began).days, (day - began).days
    return price * (elapsed + 1) // length - price * elapsed // length
