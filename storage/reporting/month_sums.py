"""The totals of each past month, made from those of its days, so that a year's report reads few rows.

They only save time. A month that gets a late event is read from its days until it has been summed again.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, func, select

from core.reporting import reach
from core.reporting.tallies import MEASURES
from storage.db.database import Database
from storage.db.schema import chunked
from storage.reporting import rollups
from storage.reporting.rollups import BY_MONTH, summed_months

ROWS_AT_ONCE = 2000

_c = rollups.rollups.c
_DIMENSIONS = [name for name in rollups.DIMENSIONS if name != "hour"]  # no two days share an hour


def due(connection: Connection, before: str) -> list[tuple[str, str]]:
    """Each month before this one, and dimension, that has yet to be summed. The oldest come first."""
    counted = _c.per_campaign == "no", _c.dimension == "site", _c.day < before
    months = connection.scalars(select(func.substr(_c.day, 1, 7)).where(*counted).distinct())
    done = {tuple(row) for row in connection.execute(select(summed_months))}
    return [(month, name) for month in sorted(months) for name in _DIMENSIONS if (month, name) not in done]


def _sums(connection: Connection, month: str, dimension: str) -> Iterator[tuple[Any, ...]]:
    key = _c.per_campaign, _c.advertiser, _c.campaign, _c.value, _c.currency
    query = select(*key, *(_c[measure] for measure in MEASURES), _c.reach).order_by(*key)
    query = query.where(
        _c.per_campaign.in_(BY_MONTH), _c.dimension == dimension, _c.day.between(f"{month}-01", f"{month}-31")
    )
    with connection.execute(query.execution_options(yield_per=ROWS_AT_ONCE)) as rows:
        for (scope, *whose), days in groupby(rows, lambda row: row[: len(key)]):
            *measures, sketches = zip(*(day[len(key) :] for day in days), strict=True)
            yield BY_MONTH[scope], dimension, month, *whose, *map(sum, measures), reach.merged(sketches)


def make(database: Database, month: str, dimension: str) -> None:
    """In short writes. Nothing may be added to the month meanwhile."""
    with database.read() as connection:
        rows = list(_sums(connection, month, dimension))
    stale = _c.per_campaign.in_(BY_MONTH.values()), _c.dimension == dimension, _c.day == month
    with database.mining() as connection:
        rollups.unsum(connection, [month], dimension)
        connection.execute(rollups.rollups.delete().where(*stale))
    for some in chunked(rows, ROWS_AT_ONCE):
        with database.mining() as connection:
            rollups.ADD.many(connection, some)
    with database.mining() as connection:
        connection.execute(summed_months.insert().values(month=month, dimension=dimension))
