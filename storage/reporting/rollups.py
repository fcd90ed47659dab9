"""The totals behind reports. They hold no identifier, and outlive the raw events.

Each dimension is totalled on its own, by day, for each campaign and for all campaigns together: a table of
every combination would be nearly as large as the events.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from functools import lru_cache
from itertools import chain, repeat
from typing import Any, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import numpy as np
from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Table, Text, cast, func, select

from core.common.arrays import Ints
from core.common.events import AdEvent, Kind
from core.reporting import reach
from core.reporting.tallies import MEASURES, QUARTER_HOUR_S, ReportKey, measures_of, quarter_of, report_key_of
from storage.billing import billing_terms
from storage.db.prepared import Prepared, inserting, replacing
from storage.db.schema import metadata

T = TypeVar("T", bound=Hashable)

DIMENSIONS = ("ad", "site", "placement", "topic", "pattern", "hour")

_KEY = ("per_campaign", "dimension", "day", "advertiser", "campaign", "value", "currency")
_Key = tuple[str, ...]


rollups = Table(
    "rollups",
    metadata,
    *(Column(part, Text, primary_key=True) for part in _KEY),
    *(Column(measure, BigInteger, nullable=False) for measure in MEASURES),
    Column("reach", LargeBinary, nullable=False),
)

_insert = inserting(rollups)
_ADD = Prepared(
    _insert.on_conflict_do_update(
        index_elements=_KEY,
        set_={measure: rollups.c[measure] + _insert.excluded[measure] for measure in MEASURES}
        | {"reach": cast(rollups.c.reach.concat(_insert.excluded.reach), LargeBinary)},
    )
)
_SET_REACH = replacing(rollups, "reach")
_NO_OWNER = ("", "", "", "")
_COLUMNS = {measure: column for column, measure in enumerate(MEASURES)}


@lru_cache(maxsize=256)
def _day_and_hour(quarter: int, timezone: str) -> tuple[str, str]:
    moment = datetime.fromtimestamp(quarter * QUARTER_HOUR_S, ZoneInfo(timezone)).replace(minute=0)
    return moment.date().isoformat(), moment.isoformat(timespec="minutes")


def _numbered(values: Iterable[T]) -> tuple[list[T], Ints]:
    """The distinct values, and the place of each value among them."""
    listed = list(values)
    places = {value: place for place, value in enumerate(dict.fromkeys(listed))}
    return list(places), np.fromiter(map(places.__getitem__, listed), np.int64, len(listed))


class _Batch(NamedTuple):
    """Events and tallies, as amounts of a measure in a cell and as visitors who were seen in one."""

    report_keys: list[ReportKey]
    counted_in: Ints
    measures: Ints
    amounts: Ints
    seen_in: Ints
    visitors: Ints

    @classmethod
    def of(
        cls, events: Sequence[AdEvent], tallied: Sequence[tuple[ReportKey, Mapping[str, int]]]
    ) -> "_Batch":
        report_keys, places = _numbered(chain(map(report_key_of, events), (key for key, _ in tallied)))
        counts = [*map(measures_of, events), *(each for _, each in tallied)]
        impression = Kind.IMPRESSION
        visitors = np.array([(e.visitor or 0) if e.kind is impression else 0 for e in events], np.int64)
        seen = np.flatnonzero(visitors)
        return cls(
            report_keys,
            places.repeat(list(map(len, counts))),
            np.array([_COLUMNS[measure] for each in counts for measure in each], np.int64),
            np.array([amount for each in counts for amount in each.values()], np.int64),
            places[seen],
            visitors[seen],
        )

    def summed(self, groups: Ints, count: int) -> Iterator[Sequence[Any]]:
        """A column for each measure and one of sketches, given the group of each cell."""
        sums = np.zeros(len(MEASURES) * count, np.int64)
        np.add.at(sums, self.measures * count + groups[self.counted_in], self.amounts)
        yield from sums.reshape(-1, count).tolist()
        yield reach.sketches(self.visitors, groups[self.seen_in], count)


def additions(
    connection: Connection,
    events: Sequence[AdEvent],
    tallied: Iterable[tuple[ReportKey, Mapping[str, int]]],
    timezone: str,
) -> list[tuple[Any, ...]]:
    """The rows for `add`. This is the slow part, and needs no write lock."""
    batch = _Batch.of([event for event in events if not event.imported], list(tallied))
    if not batch.report_keys:
        return []
    quarters, terms_ids, *others = zip(*batch.report_keys, strict=True)
    days, hours = zip(*map(_day_and_hour, quarters, repeat(timezone)), strict=True)
    known = billing_terms.owners(connection, set(terms_ids) - {None})
    advertisers, campaigns, ads, currencies = zip(*map(known.get, terms_ids, repeat(_NO_OWNER)), strict=True)
    scopes = {
        "yes": _numbered(zip(days, advertisers, campaigns, currencies, strict=True)),
        "no": _numbered(zip(days, repeat(""), repeat(""), currencies)),
    }
    rows: list[tuple[Any, ...]] = []
    for dimension, column in zip(DIMENSIONS, (ads, *others, hours), strict=True):
        values, value_of = _numbered(column)
        texts = ["" if value is None else str(value) for value in values]
        for scope in ("yes",) if dimension == "ad" else scopes:
            owners, owner_of = scopes[scope]
            keys, groups = np.unique(owner_of * len(values) + value_of, return_inverse=True)
            owner, value = (each.tolist() for each in np.divmod(keys, len(values)))
            *whose, currency = zip(*map(owners.__getitem__, owner), strict=True)
            named = *whose, map(texts.__getitem__, value), currency
            rows += zip(repeat(scope), repeat(dimension), *named, *batch.summed(groups, len(keys)))
    return [row for row in rows if row[0] == "no" or row[_KEY.index("campaign")]]


def add(connection: Connection, rows: list[tuple[Any, ...]]) -> None:
    _ADD.many(connection, rows)


def days_of(rows: Iterable[tuple[Any, ...]]) -> set[str]:
    place = _KEY.index("day")
    return {row[place] for row in rows}


def count_days_after(connection: Connection, day: date) -> int:
    c = rollups.c
    query = select(c.day).where(c.per_campaign == "no", c.dimension == "site", c.day > day.isoformat())
    return len(connection.execute(query.distinct()).all())


def move_days_after(connection: Connection, day: date, now: float, timezone: str) -> None:
    """Count in this hour whatever stands under later days."""
    c = rollups.c
    later = c.per_campaign.in_(("yes", "no")), c.dimension.in_(DIMENSIONS), c.day > day.isoformat()
    rows = connection.execute(select(rollups).where(*later)).all()
    connection.execute(rollups.delete().where(*later))
    today, hour = _day_and_hour(quarter_of(now), timezone)
    for row in rows:
        moved = row._asdict() | {"day": today, "value": hour if row.dimension == "hour" else row.value}
        _ADD.run(connection, *moved.values())


def compactions(connection: Connection, days: Iterable[str]) -> list[tuple[Any, ...]]:
    """The rows for `compact`: those of the days whose sketches have grown long. Add nothing in between."""
    c = rollups.c
    query = select(rollups).where(
        c.per_campaign.in_(("yes", "no")),
        c.dimension.in_(DIMENSIONS),
        c.day.in_(days),
        func.length(c.reach) > reach.COMPACT_PAST,
    )
    return [(*row[:-1], reach.compacted(row[-1])) for row in connection.execute(query)]


def compact(connection: Connection, rows: list[tuple[Any, ...]]) -> None:
    _SET_REACH.many(connection, rows)


def totals(
    connection: Connection,
    by: Sequence[str],
    first: date | None = None,
    last: date | None = None,
    only: Mapping[str, str] | None = None,
) -> dict[_Key, dict[str, int]]:
    """The measures and `reach`, grouped by advertiser, campaign, day, currency and one of `DIMENSIONS`.

    `only` may name an advertiser, a campaign or a currency. Sums of money need one currency to mean anything.
    """
    only = only or {}
    dimension = next((name for name in by if name in DIMENSIONS), "site")
    per_campaign = not {"advertiser", "campaign", "ad"}.isdisjoint([*by, *only])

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
    for row in connection.execute(select(*groups, *sums).where(*chosen).group_by(*groups).order_by(*groups)):
        group = tuple(row[: len(by)])
        result[group] = dict(zip(MEASURES, map(int, row[len(by) :]), strict=True))
        result[group]["reach"] = reach.estimate(visitors[group])
    return result
