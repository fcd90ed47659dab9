"""The totals behind reports. They hold no identifier, and outlive the raw events.

Each dimension is totalled on its own, by day, for each campaign and for all campaigns together: a table of
every combination would be nearly as large as the events.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Select, Table, Text, func, select, tuple_

from core.delivery import reach
from core.delivery.offers import Offer
from core.delivery.tallies import MEASURES, QUARTER_HOUR_S, Cell, Tallies, cell_of, measures_of, no_tallies
from core.events import AdEvent, Kind
from storage import offers
from storage.schema import chunked, metadata, upsert

DIMENSIONS = ("ad", "site", "placement", "topic", "pattern", "hour")

_KEY = ("per_campaign", "dimension", "day", "advertiser", "campaign", "value")
_Key = tuple[str, ...]


def _table(name: str, *columns: Column[Any]) -> Table:
    key = (Column(part, Text, primary_key=True) for part in _KEY)
    return Table(name, metadata, *key, *columns, sqlite_with_rowid=False)


rollups = _table("rollups", *(Column(measure, BigInteger, nullable=False) for measure in MEASURES))
sketches = _table("reach", Column("sketch", LargeBinary, nullable=False))


@lru_cache(maxsize=256)
def _day_and_hour(quarter: int, timezone: str) -> tuple[str, str]:
    moment = datetime.fromtimestamp(quarter * QUARTER_HOUR_S, ZoneInfo(timezone)).replace(minute=0)
    return moment.date().isoformat(), moment.isoformat(timespec="minutes")


def _keys(cell: Cell, offer: Offer | None, timezone: str) -> Iterator[_Key]:
    day, hour = _day_and_hour(cell.quarter, timezone)
    values = (offer.name if offer else "", cell.site, cell.placement, cell.topic, cell.pattern, hour)
    for dimension, value in zip(DIMENSIONS, values, strict=True):
        text = "" if value is None else str(value)
        if dimension != "ad":
            yield "no", dimension, day, "", "", text
        if offer:
            yield "yes", dimension, day, offer.advertiser, offer.campaign, text


def add(
    connection: Connection, tallies: Tallies, timezone: str, seen: Mapping[Cell, bytes] | None = None
) -> None:
    known = offers.by_id(connection, {cell.offer for cell in tallies if cell.offer})
    sums: defaultdict[_Key, Counter[str]] = defaultdict(Counter)
    visitors: defaultdict[_Key, list[bytes]] = defaultdict(list)
    for cell, measures in tallies.items():
        for key in _keys(cell, known.get(cell.offer or 0), timezone):
            sums[key].update(measures)
            if seen and cell in seen:
                visitors[key].append(seen[cell])
    if sums:
        statement = upsert(rollups)
        added = {measure: rollups.c[measure] + statement.excluded[measure] for measure in MEASURES}
        zeros = dict.fromkeys(MEASURES, 0)
        rows = [{**dict(zip(_KEY, key, strict=True)), **zeros, **sum} for key, sum in sums.items()]
        connection.execute(statement.on_conflict_do_update(_KEY, set_=added), rows)
    if visitors:
        _add_visitors(connection, visitors)


def _add_visitors(connection: Connection, visitors: Mapping[_Key, list[bytes]]) -> None:
    days = {key[2] for key in visitors}
    narrowed = select(sketches).where(  # SQLite won't use the index for the row values alone
        sketches.c.per_campaign.in_(["no", "yes"]),
        sketches.c.dimension.in_(DIMENSIONS),
        sketches.c.day.in_(days),
    )
    for keys in chunked(visitors, 2000):
        for *key, sketch in connection.execute(narrowed.where(tuple_(*sketches.primary_key).in_(keys))):
            visitors[tuple(key)].append(sketch)
    statement = upsert(sketches)
    rows = [dict(zip(_KEY, key, strict=True), sketch=reach.merge(parts)) for key, parts in visitors.items()]
    connection.execute(
        statement.on_conflict_do_update(_KEY, set_={"sketch": statement.excluded.sketch}), rows
    )


def add_events(connection: Connection, events: Sequence[AdEvent], timezone: str) -> None:
    tallies = no_tallies()
    seen: defaultdict[Cell, bytes] = defaultdict(bytes)
    for event in events:
        if not event.imported:
            cell = cell_of(event)
            tallies[cell].update(measures_of(event))
            if event.kind is Kind.IMPRESSION and event.visitor:
                seen[cell] += reach.sketch_of(event.visitor)
    add(connection, tallies, timezone, seen)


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

    def query(table: Table, *columns: Any) -> Select[Any]:
        groups = [table.c["value" if name in DIMENSIONS else name] for name in by]
        return select(*groups, *columns).where(
            table.c.per_campaign == ("yes" if per_campaign else "no"),
            table.c.dimension == dimension,
            table.c.day.between((first or date.min).isoformat(), (last or date.max).isoformat()),
            *(table.c[name] == value for name, value in only.items()),
        )

    visitors: defaultdict[_Key, list[bytes]] = defaultdict(list)
    for row in connection.execute(query(sketches, sketches.c.sketch)):
        visitors[tuple(row[:-1])].append(row[-1])
    sums = query(rollups, *(func.coalesce(func.sum(rollups.c[measure]), 0) for measure in MEASURES))
    result = {}
    for row in connection.execute(sums.group_by(*list(sums.selected_columns)[: len(by)])):
        group = tuple(row[: len(by)])
        result[group] = dict(zip(MEASURES, map(int, row[len(by) :]), strict=True))
        result[group]["reach"] = reach.estimate(visitors[group])
    return result
