"""The totals behind reports. They hold no identifier, and outlive the raw events.

Each dimension is totalled on its own, by day, for each campaign and for all campaigns together: a table of
every combination would be nearly as large as the events. `month_sums` totals past months whole.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import chain, repeat
from typing import Any, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import numpy as np
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    LargeBinary,
    Select,
    Subquery,
    Table,
    Text,
    cast,
    func,
    select,
    union_all,
)

from core.common.arrays import Ints
from core.common.events import AdEvent, Kind
from core.reporting import reach
from core.reporting.tallies import MEASURES, QUARTER_HOUR_S, ReportKey, measures_of, quarter_of, report_key_of
from storage.billing import billing_terms
from storage.db.prepared import Prepared, inserting, replacing
from storage.db.schema import metadata

T = TypeVar("T", bound=Hashable)

OF_A_CAMPAIGN = ("ad", "ad_placement")  # these have no totals for all campaigns together
DIMENSIONS = (*OF_A_CAMPAIGN, "site", "placement", "topic", "pattern", "country", "device", "hour")
BY_MONTH = {"yes": "yes, by month", "no": "no, by month"}  # `per_campaign` of the rows whose `day` is a month

_APART = "\x1f"  # between the ad and the placement

KEY = ("per_campaign", "dimension", "day", "advertiser", "campaign", "value", "currency")
Key = tuple[str, ...]


rollups = Table(
    "rollups",
    metadata,
    *(Column(part, Text, primary_key=True) for part in KEY),
    *(Column(measure, BigInteger, nullable=False) for measure in MEASURES),
    Column("reach", LargeBinary, nullable=False),
)

summed_months = Table(
    "summed_months",
    metadata,
    Column("month", Text, primary_key=True),
    Column("dimension", Text, primary_key=True),
)

_insert = inserting(rollups)
ADD = Prepared(
    _insert.on_conflict_do_update(
        index_elements=KEY,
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
    pairs = [
        f"{ad.replace(_APART, ' ')}{_APART}{key.placement}"
        for ad, key in zip(ads, batch.report_keys, strict=True)
    ]
    for dimension, column in zip(DIMENSIONS, (ads, pairs, *others, hours), strict=True):
        values, value_of = _numbered(column)
        texts = ["" if value is None else str(value) for value in values]
        for scope in ("yes",) if dimension in OF_A_CAMPAIGN else scopes:
            owners, owner_of = scopes[scope]
            keys, groups = np.unique(owner_of * len(values) + value_of, return_inverse=True)
            owner, value = (each.tolist() for each in np.divmod(keys, len(values)))
            *whose, currency = zip(*map(owners.__getitem__, owner), strict=True)
            named = *whose, map(texts.__getitem__, value), currency
            rows += zip(repeat(scope), repeat(dimension), *named, *batch.summed(groups, len(keys)))
    return [row for row in rows if row[0] == "no" or row[KEY.index("campaign")]]


def add(connection: Connection, rows: list[tuple[Any, ...]]) -> None:
    if rows:
        ADD.many(connection, rows)
        unsum(connection, {day[:7] for day in days_of(rows)})


def unsum(connection: Connection, months: Collection[str], *dimensions: str) -> None:
    """Have reports read these months from their days."""
    c = summed_months.c
    connection.execute(
        summed_months.delete().where(c.month.in_(months), c.dimension.in_(dimensions or DIMENSIONS))
    )


def days_of(rows: Iterable[tuple[Any, ...]]) -> set[str]:
    place = KEY.index("day")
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
    unsum(connection, {today[:7], *(row.day[:7] for row in rows)})
    for row in rows:
        moved = row._asdict() | {"day": today, "value": hour if row.dimension == "hour" else row.value}
        ADD.run(connection, *moved.values())


def compactions(connection: Connection, days: Iterable[str]) -> list[tuple[Any, ...]]:
    """The rows for `compact`: those of the days whose sketches have grown long. Add nothing in between."""
    c = rollups.c
    query = select(rollups).where(
        c.per_campaign.in_(("yes", "no")),
        c.dimension.in_(DIMENSIONS),
        c.day.in_(days),
        func.length(c.reach) > reach.COMPACT_PAST,
    )
    return [(*row[:-1], reach.merged([row[-1]])) for row in connection.execute(query)]


def compact(connection: Connection, rows: list[tuple[Any, ...]]) -> None:
    _SET_REACH.many(connection, rows)


class Selection:
    """The stored rows for a report by advertiser, campaign, day, currency and one of `DIMENSIONS`, or ad and
    placement. `only` may name an advertiser, a campaign or a currency."""

    def __init__(
        self,
        connection: Connection,
        by: Sequence[str],
        first: date | None = None,
        last: date | None = None,
        only: Mapping[str, str] | None = None,
    ) -> None:
        self.connection, self.by, only, c = connection, by, only or {}, rollups.c
        dimension = next((name for name in by if name in DIMENSIONS), "site")
        columns: dict[str, ColumnElement[Any]] = {dimension: c.value}
        if {"ad", "placement"} <= set(by):
            apart = (func.instr if connection.dialect.name == "sqlite" else func.strpos)(c.value, _APART)
            columns = {"ad": func.substr(c.value, 1, apart - 1), "placement": func.substr(c.value, apart + 1)}
            dimension = "ad_placement"
        self._groups = [(columns[name] if name in columns else c[name]).label(f"by_{name}") for name in by]
        self._chosen = [c.dimension == dimension, *(c[name] == value for name, value in only.items())]

        scope = "no" if {"advertiser", "campaign", *OF_A_CAMPAIGN}.isdisjoint([*by, *only]) else "yes"
        days = (first or date.min).isoformat(), (last or date.max).isoformat()
        summed = select(summed_months.c.month).where(summed_months.c.dimension == dimension)
        months, gaps = _cover(*days, () if "day" in by else connection.scalars(summed))
        self._spans = [(c.per_campaign == scope) & c.day.between(*gap) for gap in gaps]
        if months:
            self._spans.append((c.per_campaign == BY_MONTH[scope]) & c.day.in_(months))

    def parts(self, *columns: str) -> list[Select[Any]]:
        """Queries for the groups' values and these columns. Each reads one stretch of the table's key."""
        query = select(*self._groups, *(rollups.c[name] for name in columns)).where(*self._chosen)
        return [query.where(span) for span in self._spans]

    @staticmethod
    def union(parts: Sequence[Select[Any]]) -> Subquery:
        return union_all(*parts).subquery()

    def sums(self, *measures: str) -> dict[Key, dict[str, int]]:
        rows, width = self.union(self.parts(*measures)), len(self.by)
        groups = list(rows.c)[:width]
        sums = (func.coalesce(func.sum(rows.c[measure]), 0) for measure in measures)
        found = self.connection.execute(select(*groups, *sums).group_by(*groups).order_by(*groups))
        return {row[:width]: dict(zip(measures, map(int, row[width:]), strict=True)) for row in found}


def _cover(first: str, last: str, summed: Iterable[str]) -> tuple[list[str], list[tuple[str, str]]]:
    """The summed months that lie wholly within two days, and the stretches of days that they leave."""
    months, gaps = [], []
    for month in sorted(summed):
        start = date.fromisoformat(f"{month}-01")
        following = (start + timedelta(31)).replace(day=1)
        if first <= str(start) and str(following - timedelta(1)) <= last:
            months.append(month)
            if first < str(start):
                gaps.append((first, str(start - timedelta(1))))
            first = str(following)
    return months, [*gaps, (first, last)]


def totals(
    connection: Connection,
    by: Sequence[str],
    first: date | None = None,
    last: date | None = None,
    only: Mapping[str, str] | None = None,
) -> dict[Key, dict[str, int]]:
    """The measures and `reach` of a `Selection`. Sums of money need one currency to mean anything."""
    selection = Selection(connection, by, first, last, only)
    visitors: defaultdict[Key, list[bytes]] = defaultdict(list)
    for row in connection.execute(union_all(*selection.parts("reach"))):
        visitors[row[:-1]].append(row[-1])
    return {
        key: sums | {"reach": reach.estimate(visitors[key])}
        for key, sums in selection.sums(*MEASURES).items()
    }
