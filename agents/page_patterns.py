"""Agent D2."""

import time
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
import numpy as np

from agents.runtime.agent import Effect
from agents.runtime.messages import News
from agents.usage_miner import UsageMiner
from core.common.settings import Settings
from core.usage.clustering import Clustering, find_patterns
from core.usage.growth import enough_reading
from core.usage.patterns import visited_matrix
from storage.content import documents, pages
from storage.db.database import Connection, Database
from storage.models.patterns import CLUSTERING, RESPONSE, last_run
from storage.reporting import labels
from storage.visitors import sessions

MAX_SESSIONS = 2_000_000  # the newest
LABEL_PAGES = 3


def _label(connection: Connection, clustering: Clustering) -> None:
    """By the paths of each pattern's most read pages."""
    urls = pages.readable_urls(connection, {page for top in clustering.top_pages for page in top})
    words = {}
    for id, top in zip(clustering.patterns.ids, clustering.top_pages, strict=True):
        if paths := [*dict.fromkeys(unquote(urlsplit(urls[page]).path) for page in top if page in urls)]:
            words[id] = f"Readers of {', '.join(paths[:LABEL_PAGES])}"
    labels.keep(connection, "pattern", words)


class PagePatterns(UsageMiner):
    name = "D2"
    job = "Clusters sessions into visiting patterns"
    wakes_on = (News.SESSIONS,)
    store = sessions.STORE
    patience_s = 120.0
    _has_labelled = False

    def work(self) -> bool:
        if not self._has_labelled:  # a model that an earlier release published has no labels
            if published := CLUSTERING.load(self.database):
                with self.database.write() as connection:
                    _label(connection, published.value)
            self._has_labelled = True
        return super().work()

    def is_replaceable(self) -> bool:
        return time.monotonic() >= self._rested_at

    def other_inputs(self, connection: Connection) -> object:
        return self.settings.usage.max_patterns, sorted(documents.aliases(connection).items())

    def mine(self, note_run: Callable[[int], Effect]) -> None:
        with self.database.read() as connection:
            aliases = documents.aliases(connection)
            newest = enough_reading(sessions.STORE.newest(connection, MAX_SESSIONS))
            visited, page_ids = visited_matrix((session.pages for session in newest), aliases)
        previous = CLUSTERING.load(self.database)
        clustering = find_patterns(
            visited,
            page_ids,
            self.settings.usage.max_patterns,
            previous.value if previous else Clustering.empty(),
            np.random.default_rng(0),
        )

        def describe(connection: Connection) -> None:
            note_run(visited.shape[0])(connection)
            _label(connection, clustering)

        CLUSTERING.publish(self.database, clustering, describe)
        self.announce(News.PATTERNS)

    @classmethod
    def describe(cls, connection: Connection) -> dict[str, Any]:
        return {
            "version": CLUSTERING.version(connection),
            "sessions": last_run(connection, cls.name).sessions,
            "mined_at": CLUSTERING.stored_at(connection),
        }

    @staticmethod
    def patterns(database: Database, settings: Settings) -> list[dict[str, Any]]:
        """The patterns for people, largest first."""
        published, response = CLUSTERING.load(database), RESPONSE.load(database)
        if published is None:
            return []
        clustering = published.value
        top_ads = response.value.top_ads if response else {}
        with database.read() as connection:
            urls = pages.readable_urls(connection, {page for top in clustering.top_pages for page in top})
        return [
            {
                "id": id,
                "sessions": size,
                "share": size / clustering.sessions,
                "pages": [urls[page] for page in top if page in urls],
                "ads": [msgspec.structs.asdict(tally) for tally in top_ads.get(id, ())],
            }
            for id, size, top in zip(
                clustering.patterns.ids, clustering.sizes, clustering.top_pages, strict=True
            )
        ]
