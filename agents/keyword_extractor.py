"""Agent W2: turns fetched pages into counts of keywords."""

import time
from typing import Any

from w3lib.encoding import html_to_unicode

from agents.runtime.agent import Agent, Effect
from agents.runtime.messages import News
from core.content.document import analyse
from core.content.markup import read_html
from storage import documents, fetches
from storage.database import Connection
from storage.documents import StoredDocument
from storage.fetches import Fetch

BATCH = 100


class KeywordExtractor(Agent):
    name = "W2"
    job = "Extracts keywords from pages"
    wakes_on = (News.FETCHES,)

    def work(self) -> bool:
        count = self.consume(fetches.LOG, self._extract, BATCH)
        if count:
            self.announce(News.DOCUMENTS)
            with self.database.write() as connection:
                fetches.discard_read(connection, self.name)
        return count == BATCH

    def _extract(self, fetched: list[Fetch]) -> Effect:
        rows = [documents.encode(_read(fetch)) for fetch in fetched]
        return lambda connection: documents.replace(connection, rows, time.time())

    @classmethod
    def backlog(cls, connection: Connection) -> int:
        return fetches.LOG.backlog(connection, cls.name)

    @classmethod
    def describe(cls, connection: Connection) -> dict[str, Any]:
        facts = documents.summary(connection)
        if facts["pages_without_text"]:
            facts["advice"] = (
                "Pages with no text are likely rendered by JavaScript. Supply them with `import --pages`."
            )
        return facts


def _read(fetch: Fetch) -> StoredDocument:
    body, document = fetch.body, None
    if body is not None and fetch.alias_of is None:
        _, html = html_to_unicode(fetch.content_type, body)
        document = analyse(read_html(html))
    return StoredDocument(fetch.page, fetch.url, fetch.on_site, document, fetch.alias_of)
