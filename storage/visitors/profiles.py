"""The long-run model of each consenting visitor. Only Agent P2 writes them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import Column, Connection, Double, LargeBinary, Table, func, select

from core.common.events import AdEvent, Kind, PageView
from core.usage.profiles import Profile
from core.usage.visitor import Interests
from storage.db.codec import pack, unpack
from storage.db.prepared import Prepared, inserting, is_among
from storage.db.schema import metadata
from storage.events.ad_events import ad_events
from storage.visitors import ad_sessions, sessions, visitors

__all__ = ["Profile", "count", "delete", "load", "save", "sources", "starts"]

profiles = Table(
    "profiles",
    metadata,
    visitors.owner_column(primary_key=True),
    Column("since", Double, nullable=False),
    Column("history", LargeBinary, nullable=False),
)

_STARTS = Prepared(select(profiles.c.visitor, profiles.c.since).where(is_among(profiles.c.visitor)))
_DELETE = Prepared(profiles.delete().where(is_among(profiles.c.visitor)))
_SAVE = Prepared(inserting(profiles))


def load(connection: Connection, visitor: int) -> Profile | None:
    row = connection.execute(select(profiles).where(profiles.c.visitor == visitor)).first()
    return Profile(unpack(row.history, Interests), row.since) if row else None


def count(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(profiles)) or 0


def starts(connection: Connection, who: Iterable[int]) -> dict[int, float]:
    """The `since` of each visitor who has a profile."""
    return {row[0]: row[1] for row in _STARTS.among(connection, who)}


def sources(
    connection: Connection, who: Collection[int], consumer: str
) -> Mapping[int | None, list[PageView | AdEvent]]:
    """Each visitor's consented views and clicks, as far as the consumer has screened them."""
    views = sessions.STORE.consented_events(connection, who, consumer)
    clicks = ad_sessions.STORE.consented_events(connection, who, consumer, ad_events.c.kind == Kind.CLICK)
    events: list[PageView | AdEvent] = [*views, *clicks]
    by_visitor = defaultdict(list)
    for event in events:
        by_visitor[event.visitor].append(event)
    return by_visitor


def delete(connection: Connection, who: Iterable[int]) -> None:
    _DELETE.among(connection, who)


def save(connection: Connection, made: Mapping[int, Profile]) -> None:
    """For visitors who have no profile. One who was forgotten meanwhile gets none."""
    present = visitors.existing(connection, made)
    _SAVE.many(connection, [(who, made[who].since, pack(made[who].history)) for who in present])
