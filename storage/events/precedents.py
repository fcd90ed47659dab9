"""What earlier commits say about some beacons. It is one query, since the lock is held meanwhile."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, Double, Integer, cast, null, select, union_all

from core.common.events import Kind
from storage.db.prepared import Prepared, as_parameter, is_among
from storage.events.ad_events import ad_events
from storage.events.early_clicks import early_clicks
from storage.visitors.visitors import visitors

_event, _no_kind, _no_time = ad_events.c, cast(null(), Integer), cast(null(), Double)
_QUERY = Prepared(
    union_all(
        select(_event.serial, _event.kind, _no_time).where(is_among(_event.serial)),
        select(visitors.c.id, _no_kind, _no_time).where(is_among(visitors.c.id)),
        select(early_clicks.c.serial, _no_kind, early_clicks.c.at),
    )
)


class Precedents(NamedTuple):
    counted: set[tuple[int, Kind]]  # under the serials
    known: set[int]  # the visitors who have not been forgotten
    early_clicks: dict[int, float]  # when each one that waits came, by serial


def of(connection: Connection, serials: Iterable[int], surrogates: Iterable[int]) -> Precedents:
    found = Precedents(set(), set(), {})
    for id, kind, at in _QUERY.run(connection, as_parameter([*serials]), as_parameter([*surrogates])):
        if kind is not None:
            found.counted.add((id, Kind(kind)))
        elif at is not None:
            found.early_clicks[id] = at
        else:
            found.known.add(id)
    return found
