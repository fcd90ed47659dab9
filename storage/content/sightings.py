"""Pages that only requests or logs have shown. Their readers are counted, and their addresses not kept."""

from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import Column, Connection, Double, Index, LargeBinary, Table, select

from core.common.ids import page_id
from core.crawl.readers import Mark, Sighting, is_personal, tally
from storage.content import pages
from storage.db import keys
from storage.db.codec import pack, unpack
from storage.db.prepared import Prepared, is_among, replacing
from storage.db.schema import Id, chunked, metadata, upsert

KEPT_S = 2 * 86_400  # after a page's latest reader, so that daily imports add up
MAX_PAGES = 100_000

sightings = Table(
    "sightings",
    metadata,
    Column("page", Id, primary_key=True, autoincrement=False),
    Column("marks", LargeBinary, nullable=False),
    Column("stored_at", Double, nullable=False),
    Index(None, "stored_at"),
)
# The ids of paths in logs that were imported with no site. Each waits for the site to link or list its path.
bare_paths = Table("bare_paths", metadata, Column("page", Id, primary_key=True, autoincrement=False))

_c = sightings.c
_MARKS = Prepared(select(_c.page, _c.marks).where(is_among(_c.page)))
_SAVE = replacing(sightings, "marks", "stored_at")


def admit(connection: Connection, seen: Mapping[str, Iterable[Sighting]], now: float) -> list[str]:
    """Count the readers of canonical URLs. Returns those that may be stored, or are already."""
    urls = {page_id(url): url for url in seen}
    unknown = pages.unknown(connection, urls)
    counted = [id for id in unknown if not is_personal(urls[id])]
    key = keys.hashing_key(connection)
    earlier = {id: unpack(marks, list[Mark]) for id, marks in _MARKS.among(connection, counted)}
    marks = {id: tally(urls[id], earlier.get(id, ()), seen[urls[id]], key) for id in counted}
    _SAVE.many(connection, [(id, pack(some), now) for id, some in marks.items() if some])
    admitted = {id for id, some in marks.items() if some is None}
    _delete(connection, sightings, admitted & earlier.keys())
    if bare := [{"page": id} for id in counted if id not in admitted and urls[id].startswith("/")]:
        connection.execute(upsert(bare_paths).on_conflict_do_nothing(), bare)
    return [url for id, url in urls.items() if id in admitted or id not in unknown]


def claim_bare_paths(connection: Connection, paths: Collection[str]) -> list[str]:
    """Those of a site's paths that such logs have views of. Each is given once."""
    if connection.scalar(select(bare_paths.c.page).limit(1)) is None:
        return []
    by_id = {page_id(path): path for path in paths}
    found = connection.scalars(select(bare_paths.c.page).where(bare_paths.c.page.in_(by_id))).all()
    _delete(connection, bare_paths, found)
    return [by_id[id] for id in pages.unknown(connection, found)]


def lapsed(connection: Connection, now: float, limit: int) -> list[int]:
    """Some pages whose counts are too old, are dated in the future, or have given way to newer ones."""
    query = select(_c.page).limit(limit)
    stale = query.where((_c.stored_at < now - KEPT_S) | (_c.stored_at > now + KEPT_S))
    surplus = query.order_by(_c.stored_at.desc()).offset(MAX_PAGES)
    return list(connection.scalars(stale)) or list(connection.scalars(surplus))


def drop(connection: Connection, ids: Iterable[int]) -> None:
    _delete(connection, sightings, ids)


def _delete(connection: Connection, table: Table, ids: Iterable[int]) -> None:
    for some in chunked(ids):
        connection.execute(table.delete().where(table.c.page.in_(some)))
