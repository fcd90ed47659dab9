"""The latest document of each page. It is also a log: a page that changes moves to the end."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    LargeBinary,
    Row,
    Text,
    case,
    func,
    null,
    select,
    true,
)

from core.content.document import Coverage, Document, index_document
from core.content.schedule import Changes
from core.content.word_index import WordIndex
from storage.db.codec import pack, unpack
from storage.db.prepared import Prepared, is_among
from storage.db.schema import chunked, log_table
from storage.db.work_queue import Log

LONGEST_ALIAS_CHAIN = 10

documents = log_table(
    "documents",
    Column("page", BigInteger, nullable=False, unique=True),
    Column("url", Text, nullable=False),
    Column("on_site", Boolean, nullable=False),
    Column("ever_on_site", Boolean, nullable=False),  # leaving the site is a change to it too
    Column("alias_of", BigInteger),
    Column("title", Text, nullable=False),
    Column("sensitive", Boolean, nullable=False),
    Column("terms", BigInteger),  # in the body; null with no document
    Column("stored_at", Double, nullable=False),
    Column("document", LargeBinary),  # reading the columns above needn't step over it
    Column("language", Text, nullable=False, server_default="en"),
    Column("judged", Boolean, nullable=False, server_default=true()),
    Column("coverage", Text, nullable=False, server_default=Coverage.OUTDATED.value),
    Column("words", LargeBinary),  # a `WordIndex`, for the site's own pages
    Index(None, "coverage", "judged", "on_site"),
    Index(None, "alias_of"),
    Index(None, "on_site", "terms"),
)

_c = documents.c
_HELD_ON_SITE = _c.on_site & _c.terms.is_not(None)
_GAPS = {
    "pages_without_text": (_c.coverage == Coverage.NONE.value) & _c.terms.is_not(None),
    "pages_in_unknown_languages": ~_c.judged,
    "pages_partly_read": _c.coverage == Coverage.PART.value,
}
_SUSPECTS = Prepared(select(_c.page).where(is_among(_c.page), _c.sensitive | _c.alias_of.is_not(None)))


class StoredDocument(msgspec.Struct, frozen=True):
    page: int
    url: str
    on_site: bool
    document: Document | None  # None when the page is gone, or is another name for `alias_of`
    alias_of: int | None = None


class PageFacts(NamedTuple):
    language: str
    judged: bool
    coverage: str
    words: WordIndex | None
    shell: Document | None  # only for a shell


def _inflate(data: bytes) -> Document:
    return unpack(zlib.decompress(data), Document)


def _decode(row: Row[Any]) -> StoredDocument:
    document = None if row.document is None else _inflate(row.document)
    return StoredDocument(row.page, row.url, row.on_site, document, row.alias_of)


LOG = Log(documents, _decode)


def encode(stored: StoredDocument, words: WordIndex | None = None) -> dict[str, Any]:
    """A row for `replace`. This is the slow part, so it happens outside the transaction."""
    document = stored.document
    return msgspec.structs.asdict(stored) | {
        "title": document.title if document else "",
        "sensitive": document.sensitive if document else False,
        "terms": len(document.body_terms) if document else None,
        "document": zlib.compress(pack(document), 1) if document else None,
        "language": document.language if document else "en",
        "judged": document.judged if document else True,
        "coverage": (document.coverage if document else Coverage.NONE).value,
        "words": pack(words or index_document(document)) if document and stored.on_site else None,
    }


def replace(connection: Connection, rows: Sequence[Mapping[str, Any]], now: float) -> None:
    """Store each page's last row, unless it says nothing new."""
    latest = {row["page"]: row for row in rows}
    held = {row.page: row for row in _rows(connection, latest, *_c)}
    changed = []
    for page, row in latest.items():
        old = held.get(page)
        if old is None:
            is_news = row["document"] is not None or row["alias_of"] is not None
        else:
            is_news = any(getattr(old, name) != value for name, value in row.items())
        if is_news:
            ever_on_site = row["on_site"] or (old is not None and old.ever_on_site)
            changed.append({**row, "ever_on_site": ever_on_site, "stored_at": now})
    if changed:
        connection.execute(documents.delete().where(_c.page.in_([row["page"] for row in changed])))
        connection.execute(documents.insert(), changed)


def changed_after(connection: Connection, position: int) -> set[int]:
    return set(connection.scalars(select(_c.page).where(_c.id > position)))


def outdated(connection: Connection, limit: int) -> list[StoredDocument]:
    query = select(documents).where(_c.coverage == Coverage.OUTDATED.value).limit(limit)
    return [_decode(row) for row in connection.execute(query)]


def facts_after(
    connection: Connection, position: int, limit: int, *, with_words: bool
) -> tuple[dict[int, PageFacts | None], int]:
    """The log's next pages, with None for those that the site doesn't hold, and the position after them."""
    shell = case((_c.coverage == Coverage.NONE.value, _c.document))
    words = _c.words if with_words else null()
    query = select(_c.id, _c.page, _HELD_ON_SITE, _c.language, _c.judged, _c.coverage, words, shell)
    rows = connection.execute(query.where(_c.id > position).order_by(_c.id).limit(limit)).all()
    found = {
        page: PageFacts(
            language, judged, coverage, index and unpack(index, WordIndex), data and _inflate(data)
        )
        if held
        else None
        for _, page, held, language, judged, coverage, index, data in rows
    }
    return found, rows[-1].id if rows else position


def of_pages(connection: Connection, ids: Iterable[int]) -> dict[int, Document]:
    """The documents of those pages that have one. An alias gets its target's."""
    return {page: _inflate(data) for page, data in _followed(connection, ids, _c.document).items()}


def titles(connection: Connection, ids: Iterable[int]) -> dict[int, str]:
    return {page: title for page, title in _followed(connection, ids, _c.title).items() if title}


def sensitive_among(connection: Connection, ids: Iterable[int]) -> set[int]:
    suspects = [row[0] for row in _SUSPECTS.among(connection, map(int, ids))]
    return {page for page, sensitive in _followed(connection, suspects, _c.sensitive).items() if sensitive}


def aliases(connection: Connection) -> dict[int, int]:
    """Each alias and the page at the end of its chain. Loops are left out."""
    query = select(_c.page, _c.alias_of).where(_c.alias_of.is_not(None))
    steps = {row.page: row.alias_of for row in connection.execute(query)}
    ends = steps
    for _ in range(LONGEST_ALIAS_CHAIN - 1):
        ends = {page: steps.get(end, end) for page, end in ends.items()}
    return {page: end for page, end in ends.items() if end not in steps}


def site_documents(connection: Connection, after_page: int, limit: int) -> dict[int, Document]:
    """The site's next documents in order of page id, which is the same whatever the order of the crawl."""
    query = select(_c.page, _c.document).where(_c.page > after_page, _c.on_site.is_not(False))
    rows = connection.execute(query.where(_c.document.is_not(None)).order_by(_c.page).limit(limit))
    return {row.page: _inflate(row.document) for row in rows}


def site_urls(connection: Connection) -> dict[int, str]:
    return {row.page: row.url for row in connection.execute(select(_c.page, _c.url).where(_HELD_ON_SITE))}


def site_changes(connection: Connection, position: int) -> Changes:
    query = select(func.count(), func.min(_c.stored_at), func.max(_c.stored_at))
    count, first_at, last_at = connection.execute(query.where(_c.id > position, _c.ever_on_site)).one()
    return Changes(count, first_at or 0.0, last_at or 0.0)


def count_outdated(connection: Connection) -> int:
    return _count(connection, _c.coverage == Coverage.OUTDATED.value)


def gaps(connection: Connection) -> dict[str, int]:
    """How many of the site's pages are not fully understood, by cause."""
    return {name: _count(connection, _c.on_site & condition) for name, condition in _GAPS.items()}


def summary(connection: Connection) -> dict[str, Any]:
    def examples(gap: str) -> list[str]:
        return list(connection.scalars(select(_c.url).where(_c.on_site, _GAPS[gap]).limit(5)))

    return {
        "pages": _count(connection, _HELD_ON_SITE),
        "landing_pages": _count(connection, ~_c.on_site & _c.terms.is_not(None)),
        "sensitive_pages": _count(connection, _c.on_site & _c.sensitive),
        **gaps(connection),
        "examples_without_text": examples("pages_without_text"),
        "examples_in_unknown_languages": examples("pages_in_unknown_languages"),
        "examples_partly_read": examples("pages_partly_read"),
    }


def _count(connection: Connection, condition: Any) -> int:
    return connection.scalar(select(func.count()).select_from(documents).where(condition)) or 0


def _rows(connection: Connection, ids: Iterable[int], *columns: Column[Any]) -> list[Row[Any]]:
    query = select(*columns)
    return [row for some in chunked(ids) for row in connection.execute(query.where(_c.page.in_(some)))]


def _followed(connection: Connection, ids: Iterable[int], column: Column[Any]) -> dict[int, Any]:
    """A column's value for each page that has one, by way of any aliases."""
    found: dict[int, Any] = {}
    targets = {int(page): int(page) for page in ids}
    for _ in range(LONGEST_ALIAS_CHAIN + 1):
        rows = {
            row.page: row for row in _rows(connection, set(targets.values()), _c.page, _c.alias_of, column)
        }
        reached = {page: rows[target] for page, target in targets.items() if target in rows}
        found |= {page: getattr(row, column.name) for page, row in reached.items() if row.alias_of is None}
        targets = {page: row.alias_of for page, row in reached.items() if row.alias_of is not None}
    return {page: value for page, value in found.items() if value is not None}
