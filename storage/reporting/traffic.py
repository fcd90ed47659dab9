"""Recent traffic, for the planner. The weekly counts by kind hold no page, visitor or date."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Integer, Table, Text, func, select

from core.campaigns.dimensions import Facts
from core.planning.traffic import RECENT_VIEWS, Recent, ViewKind
from storage.db.schema import metadata, upsert
from storage.events.page_views import FROM_TAG, LOG, OF_PAGE, page_views

T = TypeVar("T")

WEEKS = 4  # kept, beside the present one
MAX_KINDS = 20_000  # in a week; past it the rarest give way, with room to spare for new ones
MAX_BYTES = 1000  # of a kind, as JSON


def _weekly_counts(name: str) -> Table:
    return Table(
        name,
        metadata,
        Column("week", Integer, primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("views", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )


view_kinds, view_places = _weekly_counts("view_kinds"), _weekly_counts("view_places")

slot_floors = Table(
    "slot_floors",
    metadata,
    Column("week", Integer, primary_key=True),
    Column("placement", Text, primary_key=True),
    Column("floor", BigInteger, primary_key=True),
    Column("slots", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)


def _week(at: float) -> int:
    return int(at // (7 * 86_400))


def add_kinds(connection: Connection, counts: Mapping[ViewKind, int], now: float) -> None:
    _add(connection, view_kinds, ((kind.tidied(), views) for kind, views in counts.items()), now)


def add_places(connection: Connection, counts: Mapping[Facts, int], now: float) -> None:
    _add(connection, view_places, counts.items(), now)


def _add(connection: Connection, table: Table, counts: Iterable[tuple[object, int]], now: float) -> None:
    c, week = table.c, _week(now)
    tidied: Counter[str] = Counter()
    for each, views in counts:
        tidied[msgspec.json.encode(each).decode()] += views
    rows = {kind: views for kind, views in tidied.items() if views and len(kind.encode()) <= MAX_BYTES}
    if rows:
        statement = upsert(table)
        connection.execute(
            statement.on_conflict_do_update(
                index_elements=["week", "kind"], set_={"views": c.views + statement.excluded.views}
            ),
            [{"week": week, "kind": kind, "views": views} for kind, views in rows.items()],
        )
    if (extra := connection.execute(select(func.count()).where(c.week == week)).scalar_one() - MAX_KINDS) > 0:
        rarest = select(c.kind).where(c.week == week).order_by(c.views, c.kind).limit(extra + MAX_KINDS // 10)
        connection.execute(table.delete().where(c.week == week, c.kind.in_(rarest)))


def add_floors(connection: Connection, counts: Mapping[tuple[str, int], int], now: float) -> None:
    """Slots, by placement and floor."""
    statement = upsert(slot_floors)
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=["week", "placement", "floor"],
            set_={"slots": slot_floors.c.slots + statement.excluded.slots},
        ),
        [
            {"week": _week(now), "placement": placement, "floor": floor, "slots": slots}
            for (placement, floor), slots in counts.items()
        ],
    )


def expire(connection: Connection, earliest: float, latest: float) -> None:
    """The present is between these times. Weeks after it were counted under a clock that was wrong."""
    for table in (view_kinds, view_places, slot_floors):
        kept = table.c.week.between(_week(earliest) - WEEKS, _week(latest) + 1)
        connection.execute(table.delete().where(~kept))


def kinds(connection: Connection) -> dict[ViewKind, int]:
    return _weighted(connection, view_kinds, msgspec.json.Decoder(ViewKind))


def places(connection: Connection) -> dict[Facts, int]:
    return _weighted(connection, view_places, msgspec.json.Decoder(Facts))


def _weighted(connection: Connection, table: Table, decoder: msgspec.json.Decoder[T]) -> dict[T, int]:
    """Before the latest two weeks, each counts a quarter of the next, since a site's slots change."""
    c, counts = table.c, defaultdict[str, float](float)
    latest = connection.scalar(select(func.max(c.week))) or 0
    for week, kind, views in connection.execute(select(c.week, c.kind, c.views).order_by(c.kind)):
        counts[kind] += views / 4 ** max(0, latest - 1 - week)
    return {decoder.decode(kind): math.ceil(n) for kind, n in counts.items() if n > 0}


def floors(connection: Connection) -> dict[str, dict[int, int]]:
    """Of the latest two weeks, since other demand's prices drift."""
    c, found = slot_floors.c, defaultdict[str, dict[int, int]](dict)
    lately = c.week >= select(func.max(c.week) - 1).scalar_subquery()
    query = select(c.placement, c.floor, func.sum(c.slots)).where(lately).group_by(c.placement, c.floor)
    for placement, floor, slots in connection.execute(query):
        found[placement][floor] = int(slots)
    return dict(found)


def recent(connection: Connection) -> Recent:
    latest = select(page_views.c.at).where(FROM_TAG).order_by(page_views.c.at.desc()).limit(RECENT_VIEWS)
    times = connection.scalars(latest).all()
    return Recent(len(times), times[-1] if times else 0.0, LOG.end(connection))


def count_live(connection: Connection, since: float, until: float) -> int:
    query = select(func.count()).where(FROM_TAG, page_views.c.at >= since, page_views.c.at < until)
    return connection.execute(query).scalar_one()


def by_page(connection: Connection, since: float, *, imported: bool) -> dict[int, int]:
    """The views of each page since a time, among the latest million rows."""
    c = page_views.c
    recent = c.imported == imported, c.at >= since, c.id > LOG.end(connection) - 1_000_000
    query = select(c.page, func.count().label("views")).where(*recent, OF_PAGE).group_by(c.page)
    return {row.page: row.views for row in connection.execute(query)}


def first_live_at(connection: Connection) -> float | None:
    c = page_views.c
    at: float | None = connection.scalar(select(c.at).where(~c.imported).order_by(c.id).limit(1))
    return at
