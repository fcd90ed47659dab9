"""A report's rows: one page of them, chosen in SQL, or all of them, one at a time."""

import json
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    Subquery,
    Text,
    asc,
    case,
    cast,
    desc,
    func,
    literal,
    select,
)
from sqlalchemy.dialects.postgresql import JSONB

from core.reporting import reach
from core.reporting.tallies import MEASURES
from storage.billing import billing_terms
from storage.reporting import rollups
from storage.reporting.rollups import Key, Selection

_ROWS_AT_ONCE = 2000

# The figures that SQL can sort by. Each is a measure, or one measure over another.
SORTS: dict[str, tuple[str, ...]] = {
    **{name: (name,) for name in ("impressions", "viewable_impressions", "anonymous_impressions", "clicks")},
    **{name: (name,) for name in ("conversions", "verified_conversions", "order_value", "spend")},
    "ctr": ("clicks", "impressions"),
    "viewability": ("viewable_impressions", "impressions"),
    "cpc": ("spend", "clicks"),
    "cpa": ("spend", "verified_conversions"),
    "ecpm": ("spend", "impressions"),
}


class Sums(NamedTuple):
    key: Key
    whole: dict[str, int]  # the measures and `reach`
    by_currency: dict[str, dict[str, int]]


def _listed(connection: Connection, keys: Collection[Key], width: int) -> list[ColumnElement[Any]]:
    """Keys as the columns of a table. They travel as one value, so there may be any number."""
    text = literal(json.dumps(list(keys)), Text)
    if connection.dialect.name == "sqlite":
        each = func.json_each(text).table_valued("value").c.value
        return [func.json_extract(each, f"$[{place}]") for place in range(width)]
    each = func.jsonb_array_elements(cast(text, JSONB)).table_valued("value").c.value
    return [func.jsonb_extract_path_text(each, str(place)).collate("C") for place in range(width)]


def _figure(columns: Any, measures: Sequence[str], currency: str | None) -> list[ColumnElement[Any]]:
    """What a group of rows is sorted by, if anything."""
    if not measures:
        return []
    amount, *per = (
        func.sum(case((columns.currency == currency, columns[name]), else_=0) if currency else columns[name])
        for name in measures
    )
    figure = cast(amount, Double) / cast(func.nullif(per[0], 0), Double) if per else amount
    return [func.coalesce(figure, 0).label("figure")]


def _groups(
    selection: Selection, idle: Collection[Key], measures: Sequence[str] = (), currency: str | None = None
) -> Subquery:
    """Each row's key, and then its figure if there are `measures`."""
    by, c, more = selection.by, rollups.rollups.c, ["currency"] if currency else []
    parts, in_stored_order = selection.parts(*more, *measures), []
    if {"day", "campaign"} <= set(by):
        # The longest reports. Grouping them by the table's own key needs no sort, and gives the same rows
        # for each campaign that has had one advertiser.
        apart = billing_terms.with_several_advertisers(selection.connection)
        is_apart = c.campaign.in_(apart | {key[by.index("campaign")] for key in idle})
        key = [c.day, c.advertiser, c.campaign, *([c.value] if set(by) & set(rollups.DIMENSIONS) else [])]
        [days] = selection.parts()
        in_stored_order = [days.add_columns(*_figure(c, measures, currency)).where(~is_apart).group_by(*key)]
        if not (apart or idle):
            return in_stored_order[0].subquery()
        parts = [part.where(is_apart) for part in parts]
    if idle:
        blank = [literal("") for _ in more] + [literal(0) for _ in measures]
        parts.append(select(*_listed(selection.connection, idle, len(by)), *blank))
    rows = selection.union(parts)
    groups = list(rows.c)[: len(by)]
    return selection.union(
        [select(*groups, *_figure(rows.c, measures, currency)).group_by(*groups), *in_stored_order]
    )


def count(selection: Selection, idle: Collection[Key] = ()) -> int:
    """`idle` are the keys of rows that are listed even if nothing was counted for them."""
    return selection.connection.execute(
        select(func.count()).select_from(_groups(selection, idle))
    ).scalar_one()


def page(
    selection: Selection,
    idle: Collection[Key],
    sort: str | None,
    currency: str | None,
    skip: int,
    most: int,
    *,
    from_end: bool = False,
) -> list[Key]:
    """The keys in their own order, or with the largest `sort` first. Only money in `currency` counts.

    All that is skipped has to be sorted, so a late page is quicker to find `from_end`.
    """
    measures, width = SORTS[sort] if sort else (), len(selection.by)
    is_money = bool({"spend", "order_value"} & set(measures))
    columns = list(_groups(selection, idle, measures, currency if is_money else None).c)
    down, up = (asc, desc) if from_end else (desc, asc)
    query = select(*columns[:width]).order_by(*map(down, columns[width:]), *map(up, columns[:width]))
    keys = [tuple(row) for row in selection.connection.execute(query.offset(skip).limit(most))]
    return keys[::-1] if from_end else keys


def _added(rows: Sequence[Sequence[Any]]) -> dict[str, int]:
    """Of rows that end with the measures and a sketch."""
    measures = [row[-len(MEASURES) - 1 : -1] for row in rows]
    sums = measures[0] if len(rows) == 1 else map(sum, zip(*measures, strict=True))
    return dict(zip(MEASURES, sums, strict=True))


def each(selection: Selection, among: Sequence[Key] | None = None) -> Iterator[Sums]:
    """All rows, or those `among` some keys, in the order of their keys. One row at a time is in memory."""
    width, wanted = len(selection.by), set(among or ())
    parts = selection.parts("currency", *MEASURES, "reach")
    if among is not None:
        values = [{key[place] for key in among} for place in range(width)]
        parts = [
            part.where(*(c.in_(v) for c, v in zip(part.selected_columns, values, strict=False)))
            for part in parts
        ]
    stored = selection.union(parts)
    query = select(stored).order_by(*list(stored.c)[:width]).execution_options(yield_per=_ROWS_AT_ONCE)
    with selection.connection.execute(query) as found:
        for key, group in groupby(found, lambda row: row[:width]):
            if among is None or key in wanted:
                rows = list(group)
                whole, currencies = _added(rows), {row[width] for row in rows}
                apart = {
                    name: _added([row for row in rows if row[width] == name])
                    if len(currencies) > 1
                    else whole
                    for name in currencies
                }
                yield Sums(key, whole | {"reach": reach.estimate([row[-1] for row in rows])}, apart)
