"""The placements that pages have asked for lately."""

from datetime import date, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from storage.reporting.rollups import rollups

DAYS = 30


class Activity(NamedTuple):
    days: int = 0  # on which it was asked for
    requests: int = 0
    served: int = 0
    impressions: int = 0
    viewable_impressions: int = 0
    clicks: int = 0


def activity(connection: Connection, today: date) -> dict[str, Activity]:
    """Over `DAYS`, up to the latest day with traffic. Anyone can invent a name, so one that came on a single
    day and showed no ad is left out after the next."""
    c = rollups.c
    rows = c.per_campaign == "no", c.dimension == "placement", c.day <= today.isoformat()
    latest = date.fromisoformat(connection.scalar(select(func.max(c.day)).where(*rows)) or str(today))
    sums = (func.sum(c[measure]) for measure in Activity._fields[1:])
    query = select(c.value, func.max(c.day), func.count(c.day.distinct()), *sums).group_by(c.value)
    found = {}
    for name, last, *figures in connection.execute(query.where(*rows, c.day > str(latest - timedelta(DAYS)))):
        seen = Activity(*map(int, figures))
        if seen.impressions or (seen.requests and (seen.days > 1 or last >= str(latest - timedelta(1)))):
            found[name] = seen
    return found
