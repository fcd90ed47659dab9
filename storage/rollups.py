"""The totals behind reports. They hold no identifier, and outlive the raw events.

Each dimension is totalled on its own, by day, for each campaign and for all campaigns together: a table of
every combination would be nearly as large as the events.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from functools import lru_cache
from operator import itemgetter
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from scipy import sparse
from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Table, Text, func, select

from core.arrays import Ints
from core.delivery import reach
from core.delivery.tallies import MEASURES, QUARTER_HOUR_S, Cell, cell_of, measures_of
from core.events import AdEvent, Kind
from storage import offers
from storage.schema import metadata
from storage.statements import Statement, inserting

DIMENSIONS = ("ad", "site", "placement", "topic", "pattern", "hour")

_KEY = ("per_campaign", "dimension", "day", "advertiser", "campaign", "value")
_Key = tuple[str, ...]


rollups = Table(
    "rollups",
    metadata,
    *(Column(part, Text, primary_key=True) for part in _KEY),
    *(Column(measure, BigInteger, nullable=False) for measure in MEASURES),
    Column("reach", LargeBinary, nullable=False),
)

_insert = inserting(rollups)
_ADD = Statement(
    _insert.on_conflict_do_update(
        _KEY,
        set_={measure: rollups.c[measure] + _insert.excluded[measure] for measure in MEASURES}
        | {"reach": func.merge_reach(rollups.c.reach, _insert.excluded.reach)},
    )
)
_COLUMNS = {measure: column for column, measure in enumerate(MEASURES)}


@lru_cache(maxsize=256)
def _day_and_hour(quarter: int, timezone: str) -> tuple[str, str]:
    moment = datetime.fromtimestamp(quarter * QUARTER_HOUR_S, ZoneInfo(timezone)).replace(minute=0)
    return moment.date().isoformat(), moment.isoformat(timespec="minutes")


def additions(
    connection: Connection,
    events: Sequence[AdEvent],
    tallied: Iterable[tuple[Cell, Mapping[str, int]]],
    timezone: str,
) -> list[tuple[Any, ...]]:
    """The rows for `add`. This is the slow part, and needs no write lock."""
    live = [event for event in events if not event.imported]
    items = [*((cell_of(event), measures_of(event)) for event in live), *tallied]
    sketches = [reach.sketch_of(e.visitor) if e.visitor and e.kind is Kind.IMPRESSION else b"" for e in live]
    amounts = np.zeros((len(items), len(MEASURES)), np.int64)
    for row, (_, measures) in zip(amounts, items, strict=True):
        for measure, amount in measures.items():
            if amount:
                row[_COLUMNS[measure]] = amount

    known = offers.by_id(connection, {cell.offer for cell, _ in items if cell.offer})
    owners = {id: (offer.advertiser, offer.campaign, offer.name) for id, offer in known.items()}
    facts = [  # the day, advertiser and campaign, and then each of DIMENSIONS
        (day, *owners.get(offer or 0, ("", "", "")), site, placement, topic, pattern, hour)
        for (quarter, offer, site, placement, topic, pattern), _ in items
        for day, hour in [_day_and_hour(quarter, timezone)]
    ]
    rows = []
    for place, dimension in enumerate(DIMENSIONS, 3):
        for (day, advertiser, campaign, value), *sums in _grouped(facts, (0, 1, 2, place), amounts, sketches):
            if campaign:
                rows.append(("yes", dimension, day, advertiser, campaign, _text(value), *sums[0], sums[1]))
        for (day, value), *sums in (
            _grouped(facts, (0, place), amounts, sketches) if dimension != "ad" else ()
        ):
            rows.append(("no", dimension, day, "", "", _text(value), *sums[0], sums[1]))
    return rows


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _grouped(
    facts: Sequence[tuple[Any, ...]], by: Sequence[int], amounts: Ints, sketches: Sequence[bytes]
) -> Iterator[tuple[Any, Any, bytes]]:
    numbers: dict[object, int] = {}
    groups = [numbers.setdefault(key, len(numbers)) for key in map(itemgetter(*by), facts)]
    members = sparse.csc_array(
        (np.ones(len(groups), np.int64), groups, np.arange(len(groups) + 1)), (len(numbers), len(groups))
    )
    seen = [b""] * len(numbers)
    for group, sketch in zip(groups, sketches, strict=False):  # the events come first
        seen[group] += sketch
    return zip(
        numbers,
        np.asarray(members @ amounts).tolist(),
        (reach.merge(each, b"") for each in seen),
        strict=True,
    )


def add(connection: Connection, rows: list[tuple[Any, ...]]) -> None:
    _ADD.many(connection, rows)


def totals(
    connection: Connection,
    by: Sequence[str],
    first: date | None = None,
    last: date | None = None,
    only: Mapping[str, str] | None = None,
) -> dict[_Key, dict[str, int]]:
    """The measures and `reach`, grouped by advertiser, campaign, day and at most one of `DIMENSIONS`.

    `only` may name an advertiser or a campaign.
    """
    only = only or {}
    dimension = next((name for name in by if name in DIMENSIONS), "site")
    per_campaign = bool(only or {"advertiser", "campaign", "ad"}.intersection(by))

    c = rollups.c
    groups = [c["value" if name in DIMENSIONS else name] for name in by]
    chosen = (
        c.per_campaign == ("yes" if per_campaign else "no"),
        c.dimension == dimension,
        c.day.between((first or date.min).isoformat(), (last or date.max).isoformat()),
        *(c[name] == value for name, value in only.items()),
    )
    visitors: defaultdict[_Key, list[bytes]] = defaultdict(list)
    for row in connection.execute(select(*groups, c.reach).where(*chosen)).all():
        visitors[row[:-1]].append(row[-1])
    sums = (func.coalesce(func.sum(c[measure]), 0) for measure in MEASURES)
    result = {}
    for row in connection.execute(select(*groups, *sums).where(*chosen).group_by(*groups)):
        group = tuple(row[: len(by)])
        result[group] = dict(zip(MEASURES, map(int, row[len(by) :]), strict=True))
        result[group]["reach"] = reach.estimate(visitors[group])
    return result
