"""The log of impressions, clicks, conversions and time charges."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import astuple
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Integer,
    LargeBinary,
    Text,
    UniqueConstraint,
    select,
)

from core.common.events import AdEvent, Kind
from storage.db.prepared import Insertion, Prepared, insert_together, inserting, is_among
from storage.db.schema import log_table, partial_index
from storage.db.work_queue import Excerpt, Log
from storage.visitors.visitors import actor_column

ad_events = log_table(
    "ad_events",
    Column("kind", Integer, nullable=False),
    Column("at", Double, nullable=False),
    Column("ad", BigInteger, nullable=False),
    Column("page", BigInteger, nullable=False),
    actor_column(),
    Column("visit", BigInteger, nullable=False),
    Column("consented", Boolean, nullable=False),
    Column("imported", Boolean, nullable=False),
    Column("serial", BigInteger),
    Column("offer", BigInteger),
    Column("cost", BigInteger, nullable=False),
    Column("value", BigInteger, nullable=False),
    Column("site", Text, nullable=False),
    Column("placement", Text, nullable=False),
    Column("topic", Integer),
    Column("pattern", Integer),
    Column("evidence", LargeBinary, nullable=False),
    Column("arm", BigInteger),
    Column("page_view", BigInteger),
    Column("click", BigInteger),
    Column("country", Text, nullable=False),
    Column("device", Text, nullable=False),
    Column("stored_at", Double, nullable=False),
    UniqueConstraint("serial", "kind"),  # a token counts once, whatever else goes wrong
    partial_index("visitor", "at", where="visitor IS NOT NULL"),
)


def _decode(row: Sequence[Any]) -> AdEvent:
    return AdEvent(Kind(row[1]), *row[2:-1])


class Numbered(AdEvent, frozen=True, array_like=True):
    id: int = 0  # its position in the log


LOG = Log(ad_events, _decode)
NUMBERED = Excerpt(ad_events, Numbered)  # the same, and cheaper to read in bulk

_APPEND = Prepared(inserting(ad_events, skip=1))  # the columns are in the order of the record's fields
_COUNTED = Prepared(select(ad_events.c.serial, ad_events.c.kind).where(is_among(ad_events.c.serial)))


def appending(events: Sequence[AdEvent], now: float) -> Insertion:
    return _APPEND, [(*astuple(each), now) for each in events]


def append(connection: Connection, events: Sequence[AdEvent], now: float) -> None:
    if events:
        insert_together(connection, appending(events, now))


def counted(connection: Connection, serials: Iterable[int]) -> set[tuple[int, Kind]]:
    """What has been counted under these serials."""
    return {(serial, Kind(kind)) for serial, kind in _COUNTED.among(connection, serials)}


def find(connection: Connection, serial: int, kind: Kind) -> AdEvent | None:
    """A free click stands in for a click."""
    kinds = [kind, Kind.FREE_CLICK] if kind is Kind.CLICK else [kind]
    c = ad_events.c
    row = connection.execute(
        select(ad_events).where(c.serial == serial, c.kind.in_(kinds)).order_by(c.kind)
    ).first()
    return _decode(row) if row else None


def of_visitor(connection: Connection, visitor: int) -> list[AdEvent]:
    """Oldest first."""
    c = ad_events.c
    query = select(ad_events).where(c.visitor == visitor).order_by(c.at, c.id)
    return [_decode(row) for row in connection.execute(query)]


def anonymise(connection: Connection, visitor: int) -> None:
    """The events stay in the totals. Their decision logs go, since those come from the visitor's reading."""
    blank = {"visitor": None, "visit": 0, "evidence": b""}
    connection.execute(ad_events.update().where(ad_events.c.visitor == visitor).values(blank))
