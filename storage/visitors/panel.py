"""The panel: its members' answers and histories, and its sites' text.

An import writes a new edition beside the current one and then switches to it, so a crash loses neither.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    LargeBinary,
    Table,
    Text,
    func,
    select,
    text,
)

from core.audience.files import Parts
from core.audience.panel import Answers
from storage.db.codec import pack, unpack
from storage.db.schema import chunked, metadata
from storage.visitors import visitors

BATCH = 500  # rows in one transaction

editions = Table(
    "panel_editions",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("imported_at", Double, nullable=False),
    Column("has_visits", Boolean, nullable=False),
    Column("simulated", Boolean, nullable=False),
)

members = Table(
    "panel_members",
    metadata,
    visitors.owner_column(primary_key=True),
    Column("edition", BigInteger, primary_key=True),
    Column("answers", LargeBinary, nullable=False),
    Column("history", LargeBinary, nullable=False),
    Index(None, "edition"),
)

sites = Table(
    "panel_sites",
    metadata,
    Column("edition", BigInteger, primary_key=True),
    Column("site", Text, primary_key=True),
    Column("due", Boolean, nullable=False),  # waits for Agent W1
    Column("problem", Text, nullable=False),
    Column("parts", LargeBinary, nullable=False),
    Index(None, "edition", "due", sqlite_where=text("due = 1")),
)

_CURRENT = select(editions.c.id).scalar_subquery()


class Edition(NamedTuple):
    id: int
    imported_at: float
    has_visits: bool  # otherwise its members' own page views serve
    simulated: bool


class Member(NamedTuple):
    visitor: int
    answers: Answers
    history: dict[str, float]


def current(connection: Connection) -> Edition | None:
    row = connection.execute(select(editions)).first()
    return Edition(*row) if row else None


def switch_to(connection: Connection, edition: Edition | None) -> None:
    connection.execute(editions.delete())
    if edition:
        connection.execute(editions.insert(), edition._asdict())


def sweep(connection: Connection) -> bool:
    """Delete a batch of what belongs to no current edition, and say whether there was any."""
    for table, key in ((members, members.c.visitor), (sites, sites.c.site)):
        old = table.c.edition != func.coalesce(_CURRENT, 0)
        if keys := connection.scalars(select(key).where(old).limit(BATCH)).all():
            connection.execute(table.delete().where(old, key.in_(keys)))
            return True
    return False


def add_members(connection: Connection, edition: int, new: Sequence[Member]) -> None:
    if new:
        rows = [
            {"visitor": visitor, "edition": edition, "answers": pack(answers), "history": pack(history)}
            for visitor, answers, history in new
        ]
        connection.execute(members.insert(), rows)


def add_sites(connection: Connection, edition: int, new: Mapping[str, Parts]) -> None:
    """Those with no text are due to be crawled."""
    rows = [{"site": site, "due": not parts, "parts": pack(parts)} for site, parts in new.items()]
    connection.execute(sites.insert().values(edition=edition, problem=""), rows)


def count_members(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(members.c.edition == _CURRENT)) or 0


def all_members(connection: Connection) -> Iterator[Member]:
    query = select(members).where(members.c.edition == _CURRENT).order_by(members.c.visitor)
    for row in connection.execute(query.execution_options(yield_per=BATCH)):
        yield Member(row.visitor, unpack(row.answers, Answers), unpack(row.history, dict[str, float]))


def member(connection: Connection, visitor: int) -> Member | None:
    mine = select(members).where(members.c.edition == _CURRENT, members.c.visitor == visitor)
    row = connection.execute(mine).first()
    return (
        Member(visitor, unpack(row.answers, Answers), unpack(row.history, dict[str, float])) if row else None
    )


def answers_of(connection: Connection, who: Iterable[int]) -> dict[int, Answers]:
    query = select(members.c.visitor, members.c.answers).where(members.c.edition == _CURRENT)
    return {
        visitor: unpack(answers, Answers)
        for some in chunked(who)
        for visitor, answers in connection.execute(query.where(members.c.visitor.in_(some)))
    }


def texts(connection: Connection, names: Collection[str] | None = None) -> dict[str, Parts]:
    """Of the named sites, or of all, that have any."""
    whole = select(sites.c.site, sites.c.parts).where(sites.c.edition == _CURRENT)
    queries = [whole] if names is None else (whole.where(sites.c.site.in_(some)) for some in chunked(names))
    rows = (row for query in queries for row in connection.execute(query))
    return {row.site: parts for row in rows if (parts := unpack(row.parts, Parts))}


def due_sites(connection: Connection, limit: int) -> list[str]:
    return list(
        connection.scalars(select(sites.c.site).where(sites.c.edition == _CURRENT, sites.c.due).limit(limit))
    )


def count_due(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(sites.c.edition == _CURRENT, sites.c.due)) or 0


def save_crawled(connection: Connection, site: str, parts: Parts, problem: str) -> None:
    waiting = sites.update().where(sites.c.edition == _CURRENT, sites.c.site == site, sites.c.due)
    connection.execute(waiting.values(due=False, parts=pack(parts), problem=problem))


def crawl_problems(connection: Connection) -> dict[str, str]:
    query = select(sites.c.site, sites.c.problem).where(sites.c.edition == _CURRENT, sites.c.problem != "")
    return {row.site: row.problem for row in connection.execute(query)}
