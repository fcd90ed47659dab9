"""Agent W1's own view of the pages: what is due, and how each site's crawl stands."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Double, Select, Table, Text, case, func, select

from core.crawl.page import CrawlEntry, Source, State
from storage.content.pages import decode, pages
from storage.db.schema import chunked, metadata, upsert

AT_ONCE = 0.0  # a due time that is before every other

crawl_sites = Table(
    "crawl_sites",
    metadata,
    Column("name", Text, primary_key=True),
    Column("first_pass_ended_at", Double),
    Column("warnings", Text, nullable=False),  # from the latest survey, one a line
    Column("outage_since", Double),
    Column("outage", Text),  # the warning, while pages are being kept through it
)

_c = pages.c
_FETCHED = (_c.state == State.HELD, _c.source != Source.SUPPLIED)


def _pages(connection: Connection, query: Select[Any]) -> list[CrawlEntry]:
    return [decode(row) for row in connection.execute(query)]


def _count(connection: Connection, *conditions: ColumnElement[bool]) -> int:
    return connection.scalar(select(func.count()).select_from(pages).where(*conditions)) or 0


def _any(connection: Connection, *conditions: ColumnElement[bool]) -> bool:
    return connection.scalar(select(_c.id).where(*conditions).limit(1)) is not None


def everything(connection: Connection) -> Iterator[CrawlEntry]:
    return map(decode, connection.execute(select(pages)))


def count_due(connection: Connection, now: float) -> int:
    return _count(connection, _c.due_at <= now)


def hosts_due(connection: Connection, now: float) -> set[str]:
    # With DISTINCT, SQLite would walk all of the index that begins with the host, even when nothing is due.
    return set(connection.scalars(select(_c.host.concat("")).where(_c.due_at <= now).distinct()))


def due(connection: Connection, host: str, now: float, limit: int) -> list[CrawlEntry]:
    query = select(pages).where(_c.host == host, _c.due_at <= now, _c.urgency == 0)
    return _pages(connection, query.order_by(_c.due_at).limit(limit))


def urgent(connection: Connection, host: str, limit: int) -> list[CrawlEntry]:
    """Those asked for most, then the newest, so that an earlier flood delays nobody."""
    query = select(pages).where(_c.urgency > 0, _c.host.concat("") == host)  # by the small index
    return _pages(connection, query.order_by(_c.urgency.desc(), _c.wanted_at.desc()).limit(limit))


def urgent_untried(connection: Connection, wanted_by: float) -> bool:
    return _any(connection, _c.urgency > 0, _c.tried_at.is_(None), _c.wanted_at <= wanted_by)


def any_waiting(connection: Connection, site: str) -> bool:
    return _any(connection, _c.state == State.WAITING, _c.site == site)


def untried(connection: Connection, since: float, host: str, spared_from: float) -> list[int]:
    """A host's pages that a renewal must try. What was only ever a visitor's dead URL is left alone."""
    invented = (_c.source == Source.REQUEST) & (_c.state == State.GONE) & ~_c.landing
    stale = (_c.tried_at < spared_from) | ((_c.tried_at < since) & (_c.misses > 0))
    return list(
        connection.scalars(
            select(_c.id).where(_c.host == host, stale, ~invented, _c.source != Source.SUPPLIED)
        )
    )


def hosts(connection: Connection) -> list[str]:
    return list(connection.scalars(select(_c.host).where(_c.host != "").distinct()))


def renewing(connection: Connection, since: float) -> bool:
    """Whether a renewal has work left. Visitors' later requests are no part of it."""
    found_since = (_c.state == State.WAITING) & _c.due_at.is_not(None) & (_c.urgency == 0)
    return _any(connection, _c.due_at <= since) or _any(connection, found_since)


def make_due(connection: Connection, ids: Collection[int], at: float) -> None:
    connection.execute(pages.update().where(_c.id.in_(ids)).values(due_at=at))


def dated_after(connection: Connection, at: float) -> list[int]:
    return list(connection.scalars(select(_c.id).where((_c.tried_at > at) | (_c.wanted_at > at))))


def redate(connection: Connection, ids: Collection[int], at: float) -> None:
    """Bring each of the pages' times that is later back to `at`."""
    times = {c.name: case((c > at, at), else_=c) for c in (_c.wanted_at, _c.tried_at, _c.due_at)}
    connection.execute(pages.update().where(_c.id.in_(ids)).values(times))


def fetch_afresh(connection: Connection, ids: Collection[int]) -> None:
    connection.execute(pages.update().where(_c.id.in_(ids)).values(due_at=AT_ONCE, etag="", last_modified=""))


def with_digests(connection: Connection, digests: Iterable[int]) -> list[CrawlEntry]:
    query = select(pages)
    return [
        page for some in chunked(digests) for page in _pages(connection, query.where(_c.digest.in_(some)))
    ]


def vouched_for(connection: Connection, ids: Iterable[int]) -> set[int]:
    query = select(_c.id, _c.source)
    rows = (row for some in chunked(ids) for row in connection.execute(query.where(_c.id.in_(some))))
    return {id for id, source in rows if source in (Source.SITE, Source.SUPPLIED)}


def sample(connection: Connection, site: str, size: int) -> list[CrawlEntry]:
    """Some of a site's fetched pages. Ids are hashes, so the first ones are a fair sample."""
    query = select(pages).where(_c.site == site, *_FETCHED)
    return _pages(connection, query.order_by(_c.id).limit(size))


def count_around(connection: Connection, site: str, at: float) -> tuple[int, int]:
    """How many of a site's fetched pages were found by `at`, and how many after it."""
    fetched = (_c.site == site, *_FETCHED)
    return _count(connection, *fetched, _c.wanted_at <= at), _count(connection, *fetched, _c.wanted_at > at)


def still_held(connection: Connection, ids: Collection[int]) -> dict[int, CrawlEntry]:
    return {page.id: page for page in _pages(connection, select(pages).where(_c.id.in_(ids), *_FETCHED))}


def missed(connection: Connection, host: str) -> list[int]:
    """The pages that are to be tried again because their last try failed."""
    return list(
        connection.scalars(select(_c.id).where(_c.host == host, _c.misses > 0, _c.state != State.GONE))
    )


def supplied_sites(connection: Connection) -> set[str | None]:
    return set(connection.scalars(select(_c.site).where(_c.source == Source.SUPPLIED).distinct()))


def size_of(connection: Connection, site: str) -> int:
    """What counts towards a site's limit."""
    return _count(
        connection, _c.state.in_([state for state in State if state != State.GONE]), _c.site == site
    )


def surplus(connection: Connection, source: Source, state: State, keep: int) -> list[CrawlEntry]:
    """The oldest pages of a kind, beyond the newest `keep`."""
    kind = (_c.source == source) & (_c.state == state) & ~_c.landing
    excess = min(_count(connection, kind) - keep, 1000)
    oldest = select(pages).where(kind).order_by(_c.wanted_at).limit(excess)
    return _pages(connection, oldest) if excess > 0 else []


def count_by_state(connection: Connection) -> dict[str, int]:
    counts = dict(connection.execute(select(_c.state, func.count()).group_by(_c.state)).all())
    return {state.value: counts.get(state, 0) for state in State}


def tried_since(connection: Connection, since: float) -> Iterator[CrawlEntry]:
    return map(decode, connection.execute(select(pages).where(_c.tried_at >= since).order_by(_c.tried_at)))


def latest_problems(connection: Connection, limit: int) -> list[CrawlEntry]:
    return _pages(connection, select(pages).where(_c.problem != "").order_by(_c.tried_at.desc()).limit(limit))


def set_sites(connection: Connection, names: Collection[str]) -> None:
    connection.execute(crawl_sites.delete().where(crawl_sites.c.name.not_in(names)))
    for name in names:
        connection.execute(upsert(crawl_sites).values(name=name, warnings="").on_conflict_do_nothing())


def first_pass_ends(connection: Connection) -> dict[str, float | None]:
    rows = connection.execute(select(crawl_sites.c.name, crawl_sites.c.first_pass_ended_at))
    return dict(rows.all())


def end_first_pass(connection: Connection, site: str, now: float) -> None:
    connection.execute(crawl_sites.update().where(crawl_sites.c.name == site).values(first_pass_ended_at=now))


def set_warnings(connection: Connection, site: str, warnings: Iterable[str]) -> None:
    lines = "\n".join(warnings)
    connection.execute(crawl_sites.update().where(crawl_sites.c.name == site).values(warnings=lines))


def outage_since(connection: Connection, site: str) -> float | None:
    c = crawl_sites.c
    since: float | None = connection.scalar(select(c.outage_since).where(c.name == site))
    return since


def set_outage(connection: Connection, site: str, since: float | None, warning: str) -> None:
    update = crawl_sites.update().where(crawl_sites.c.name == site)
    connection.execute(update.values(outage_since=since, outage=warning or None))


def outages(connection: Connection) -> dict[str, str]:
    """The warning for each site whose pages are being kept through an outage."""
    c = crawl_sites.c
    return dict(
        connection.execute(select(c.name, c.outage).where(c.outage.is_not(None)).order_by(c.name)).all()
    )


def warnings(connection: Connection) -> list[str]:
    texts = connection.scalars(select(crawl_sites.c.warnings).order_by(crawl_sites.c.name))
    return [*outages(connection).values(), *(line for text in texts for line in text.splitlines())]
