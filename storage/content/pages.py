"""Every URL that the crawler knows, and how other agents ask it for more."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import astuple
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    Index,
    Integer,
    LargeBinary,
    Row,
    Table,
    Text,
    func,
    select,
)
from yarl import URL

from core.common.ids import page_id
from core.common.urls import host_name
from core.crawl.page import NOINDEX, NOT_HTML, CrawlEntry, Source, State, retry_delay
from storage.content import fetches
from storage.content.fetches import Fetch
from storage.db.prepared import Prepared, is_among, replacing
from storage.db.schema import Id, chunked, metadata, partial_index

# How many URLs are kept on a request's or a log's word alone, with no page behind them.
MAX_UNPROVEN = {Source.REQUEST: 2_000, Source.LOG: 50_000}
MAX_URGENCY = 3  # a page that is asked for again and again passes URLs that were made up once

pages = Table(
    "pages",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("url", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("wanted_at", Double, nullable=False),
    Column("state", Text, nullable=False),
    Column("site", Text),
    Column("landing", Boolean, nullable=False),
    Column("urgency", Integer, nullable=False),
    Column("depth", Integer, nullable=False),
    Column("due_at", Double),
    Column("tried_at", Double),
    Column("misses", Integer, nullable=False),
    Column("problem", Text, nullable=False),
    Column("etag", Text, nullable=False),
    Column("last_modified", Text, nullable=False),
    Column("digest", BigInteger),
    Column("alias_of", BigInteger),
    Column("gist", LargeBinary),
    Index(None, "host", "due_at"),
    Index(None, "due_at", "host"),
    Index(None, "state", "site"),
    Index(None, "source", "state", "landing"),
    partial_index("digest", where="digest IS NOT NULL"),
    partial_index("urgency", "wanted_at", where="urgency > 0"),
)
_c = pages.c

# Both are false until the crawl has fetched an address.
IS_HTML = _c.state.in_([State.HELD, State.ALIAS]) | ((_c.state == State.SKIPPED) & (_c.problem == NOINDEX))
IS_NOT_HTML = (_c.state == State.SKIPPED) & (_c.problem == NOT_HTML)

_KNOWN = Prepared(select(_c.id).where(is_among(_c.id)))
_SAVE = replacing(pages, *CrawlEntry.__struct_fields__[1:])  # the columns are in the order of the fields


def decode(row: Row[Any]) -> CrawlEntry:
    return msgspec.convert(dict(zip(CrawlEntry.__struct_fields__, row, strict=True)), CrawlEntry)


@lru_cache(maxsize=256)
def _host(origin: str) -> str:
    return host_name(URL(origin))


def new_page(url: str, source: Source, now: float, **fields: Any) -> CrawlEntry:
    """A page that is due at once, unless it is a bare path, which waits for a site."""
    host = "" if url.startswith("/") else _host("/".join(url.split("/", 3)[:3]))
    due_at = now if host else None
    return CrawlEntry(
        id=page_id(url), url=url, host=host, source=source, wanted_at=now, due_at=due_at, **fields
    )


def find(connection: Connection, ids: Iterable[int]) -> dict[int, CrawlEntry]:
    return {
        row.id: decode(row)
        for some in chunked(ids)
        for row in connection.execute(select(pages).where(_c.id.in_(some)))
    }


def save(connection: Connection, changed: Sequence[CrawlEntry]) -> None:
    _SAVE.many(connection, list(map(astuple, changed)))


def forget(connection: Connection, unwanted: Sequence[CrawlEntry]) -> None:
    """Delete pages, and tell W2 of those that it knows."""
    told = (page for page in unwanted if page.state in (State.HELD, State.ALIAS))
    fetches.append(connection, [Fetch(page=p.id, url=p.url, on_site=p.site is not None) for p in told])
    for some in chunked(page.id for page in unwanted):
        connection.execute(pages.delete().where(_c.id.in_(some)))


def unknown(connection: Connection, ids: Collection[int]) -> set[int]:
    return set(ids).difference(row[0] for row in _KNOWN.among(connection, ids))


def which_are_html(connection: Connection, ids: Iterable[int]) -> dict[int, bool]:
    """Of those addresses that the crawl can tell."""
    query = select(_c.id, IS_HTML).where(IS_HTML | IS_NOT_HTML)
    rows = (row for some in chunked(ids) for row in connection.execute(query.where(_c.id.in_(some))).all())
    return {id: bool(is_html) for id, is_html in rows}


def want(connection: Connection, urls: Iterable[str], now: float, *, urgent: bool = False) -> None:
    """Note what `sightings` has admitted from requests (urgent) or a log. Then announce `News.WANTED`."""
    source = Source.REQUEST if urgent else Source.LOG
    wanted = {page_id(url): url for url in urls}
    known = urls_of(connection, wanted)
    if urgent:
        _hurry(
            connection, [page.id for page in find(connection, known).values() if _may_hurry(page, now)], now
        )
    new = [url for id, url in wanted.items() if id not in known][-MAX_UNPROVEN[source] :]
    if new:
        save(connection, [new_page(url, source, now, urgency=int(urgent and url[0] != "/")) for url in new])
        trim(connection, source)


def _may_hurry(page: CrawlEntry, now: float) -> bool:
    if not page.host or page.urgency >= MAX_URGENCY:
        return False
    if page.tried_at is None:
        return True
    return page.state in (State.GONE, State.FAILED) and now >= page.tried_at + retry_delay(page.misses)


def _hurry(connection: Connection, ids: Iterable[int], now: float) -> None:
    update = pages.update().values(urgency=_c.urgency + 1, wanted_at=now, due_at=now)
    for some in chunked(ids):
        connection.execute(update.where(_c.id.in_(some)))


def trim(connection: Connection, source: Source) -> None:
    """Past the limit, the URLs that were asked for longest ago give way."""
    unproven = (_c.source == source) & (_c.state != State.HELD) & ~_c.landing
    excess = (connection.scalar(select(func.count()).where(unproven)) or 0) - MAX_UNPROVEN[source]
    if excess > 0:
        oldest = select(pages).where(unproven).order_by(_c.urgency > 1, _c.wanted_at).limit(excess)
        forget(connection, [decode(row) for row in connection.execute(oldest)])


def want_landing(connection: Connection, urls: Collection[str], now: float) -> None:
    """Name all the ads' landing pages. One that is no longer named is dropped when it next falls due."""
    wanted = {page_id(url): url for url in urls}
    named = set(connection.scalars(select(_c.id).where(_c.landing)))
    for some in chunked(named - wanted.keys()):
        connection.execute(pages.update().where(_c.id.in_(some)).values(landing=False))
    added = wanted.keys() - named
    known = find(connection, added)
    for some in chunked(known):
        connection.execute(pages.update().where(_c.id.in_(some)).values(landing=True))
    _hurry(connection, [page.id for page in known.values() if page.state != State.HELD], now)
    new = (wanted[id] for id in added - known.keys())
    save(connection, [new_page(url, Source.RULES, now, landing=True, urgency=MAX_URGENCY) for url in new])


def urls_of(connection: Connection, ids: Iterable[int], *conditions: ColumnElement[bool]) -> dict[int, str]:
    query = select(_c.id, _c.url).where(*conditions)
    return {id: url for some in chunked(ids) for id, url in connection.execute(query.where(_c.id.in_(some)))}


def readable_urls(connection: Connection, ids: Iterable[int]) -> dict[int, str]:
    """Without the addresses that have gone, or were never pages."""
    return urls_of(connection, ids, _c.state != State.GONE, ~IS_NOT_HTML)


def count_held(connection: Connection) -> int:
    """Site pages held. Aliases, and pages that are only an ad's landing page, don't count."""
    return connection.scalar(select(func.count()).where(_c.state == State.HELD, _c.site.is_not(None))) or 0
