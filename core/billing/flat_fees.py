"""A flat fee is for a whole flight. It is earned by impressions if there is a goal, and otherwise by days.

What is left of the fee is spread over what is left to deliver, so a change of price, goal or dates never
bills a lump, and the last impression or day brings the total to the fee exactly.
"""

from datetime import date

from core.campaigns.schedule import Schedule


def for_impression(fee: int, goal: int, billed: int, delivered: int) -> int:
    if billed == fee * delivered // goal:  # nothing has changed, so keep to the exact proportion
        return fee * (delivered + 1) // goal - billed
    return max(0, fee - billed) // max(1, goal - delivered)


def _days_left(schedule: Schedule, day: date) -> int:
    weeks, rest = divmod(((schedule.end or day) - day).days + 1, 7)
    weekdays = schedule.weekdays or range(7)
    return weeks * len(weekdays) + sum((day.weekday() + n) % 7 in weekdays for n in range(rest))


def for_day(fee: int, schedule: Schedule, billed: int, day: date) -> int:
    """With no end, the first day costs it all."""
    return max(0, fee - billed) // max(1, _days_left(schedule, day))


def is_last_day(schedule: Schedule, day: date) -> bool:
    return schedule.end is not None and _days_left(schedule, day) == 1 and schedule.runs_on(day)
