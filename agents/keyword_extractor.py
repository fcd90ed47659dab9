"""Agent W2: turns fetched pages into counts of keywords."""

import time
from typing import Any

from msgspec.structs import replace
from w3lib.encoding import html_to_unicode

from agents.runtime.agent import Agent, Effect
from agents.runtime.messages import News
from core.content.document import analyse, index_page, revise
from core.content.markup import read_html
from core.crawl.page import Source, State
from storage.content import documents, fetches, pages
from storage.content.documents import StoredDocument
from storage.content.fetches import Fetch
from storage.db.database import Connection

BATCH = 100

_ADVICE = {
    "pages_without_text": (
        "Pages with next to no text, likely rendered by JavaScript: {:,}. They are matched by the title that "
        "the tag sends, and campaigns that exclude keywords or topics stay off them. "
        "Supply them with `import --pages`."
    ),
    "pages_in_unknown_languages": (
        "Pages in a language that has no list of sensitive words: {:,}. They stay out of readers' profiles."
    ),
    "pages_partly_read": (
        "Pages of which an earlier release kept only the commonest words: {:,}. Campaigns that exclude "
        "keywords stay off them until they are crawled again, or supplied again with `import --pages`."
    ),
}


class KeywordExtractor(Agent):
    name = "W2"
    job = "Extracts keywords from pages"
    wakes_on = (News.FETCHES,)

    def is_replaceable(self) -> bool:
        return True

    def work(self) -> bool:
        count = self.consume(fetches.LOG, self._extract, BATCH)
        if count:
            self.announce(News.DOCUMENTS)
            with self.database.write() as connection:
                fetches.discard_read(connection, self.name)
        return self._revise() or count == BATCH

    def _extract(self, fetched: list[Fetch]) -> Effect:
        rows = [_read(fetch) for fetch in fetched]
        return lambda connection: documents.replace(connection, rows, time.time())

    def _revise(self) -> bool:
        """Judge again what an earlier release stored. It kept no text, so W1 is asked for that too."""
        with self.database.read() as connection:
            outdated = documents.outdated(connection, BATCH)
        if not outdated:
            return False
        rows = [
            documents.encode(replace(old, document=old.document and revise(old.document))) for old in outdated
        ]
        with self.database.write() as connection:
            now = time.time()
            documents.replace(connection, rows, now)
            known = pages.find(connection, [old.page for old in outdated if old.on_site]).values()
            crawled = [page for page in known if page.state == State.HELD and page.source != Source.SUPPLIED]
            pages.save(
                connection, [replace(p, due_at=now, etag="", last_modified="", digest=None) for p in crawled]
            )
        self.announce(News.DOCUMENTS, News.WANTED)
        return True

    @classmethod
    def backlog(cls, connection: Connection) -> int:
        return fetches.LOG.backlog(connection, cls.name) + documents.count_outdated(connection)

    @classmethod
    def advice(cls, connection: Connection) -> str | None:
        gaps = documents.gaps(connection)
        return " ".join(_ADVICE[name].format(count) for name, count in gaps.items() if count) or None

    @classmethod
    def describe(cls, connection: Connection) -> dict[str, Any]:
        return documents.summary(connection) | {"advice": cls.advice(connection)}


def _read(fetch: Fetch) -> dict[str, Any]:
    body, document, words = fetch.body, None, None
    if body is not None and fetch.alias_of is None:
        text = read_html(html_to_unicode(fetch.content_type, body)[1])
        document = analyse(text)
        words = index_page(text, document.language) if fetch.on_site else None
    stored = StoredDocument(fetch.page, fetch.url, fetch.on_site, document, fetch.alias_of)
    return documents.encode(stored, words)
