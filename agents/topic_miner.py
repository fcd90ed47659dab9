"""Agent W3: clusters the site's keywords into topics, and publishes the concept space."""

import time
from collections.abc import Iterator
from typing import Any

import msgspec

from agents.loading.ad_vectors import ReadAds, keep_published
from agents.runtime.agent import Agent, Stopping
from agents.runtime.memory import release_freed_memory
from agents.runtime.messages import News
from core.common.arrays import Floats
from core.common.settings import Settings
from core.content.document import Document, page_bag
from core.content.mining import Corpus, mine
from core.content.space import ConceptSpace
from storage.content import documents
from storage.db.database import Connection, Database
from storage.models import concepts, pretrained
from storage.models.concepts import CONTENT, TopicRun
from storage.reporting import labels

BATCH = 500
LABEL_WORDS = 3
MOST_OF_CPU = 0.02  # that reading ads takes, between clusterings


def _label(connection: Connection, space: ConceptSpace) -> None:
    labels.keep(
        connection, "topic", {each.id: ", ".join(each.keywords[:LABEL_WORDS]) for each in space.topics}
    )


class TopicMiner(Agent):
    name = "W3"
    job = "Clusters keywords into topics"
    wakes_on = (News.DOCUMENTS, News.RULES)
    poll_s = 2.0  # nothing announces that a crawl has gone quiet
    rest_s = 0.5
    niceness = 10
    _has_labelled = False
    _reads_ads_at = 0.0

    def _label_stored(self) -> None:
        """A model that an earlier release published has no labels."""
        with self.database.read() as connection:
            is_labelled = bool(labels.of(connection, "topic"))
        if not is_labelled and (published := CONTENT.load(self.database)):
            with self.database.write() as connection:
                _label(connection, published.value.space)
        self._has_labelled = True

    def is_replaceable(self) -> bool:
        return True

    def work(self) -> bool:
        self._cluster_after(self.settings.content.recluster_hours * 3600)
        if time.monotonic() >= self._reads_ads_at:
            self._read_ads()
        return False

    def catch_up(self) -> None:
        self._cluster_after(float("-inf"))
        self._read_ads()

    def _read_ads(self) -> None:
        began = time.process_time()
        keep_published(self.database, self.settings)
        self._reads_ads_at = time.monotonic() + (time.process_time() - began) / MOST_OF_CPU

    def _cluster_after(self, patience_s: float) -> None:
        """Cluster if that is due by volume, if the settings are new, or if a change has waited this long."""
        if not self._has_labelled:
            self._label_stored()
        settings = msgspec.json.encode(self.settings.content).decode()
        with self.database.read() as connection:
            last = concepts.last_clustering(connection)
            changes = documents.site_changes(connection, last.position)
        if changes.are_due(last.pages, time.time(), patience_s) or last.settings not in ("", settings):
            self._cluster(settings)
            release_freed_memory()

    def _cluster(self, settings: str) -> None:
        with self.database.read() as connection:
            position, aliases = documents.LOG.end(connection), documents.aliases(connection)
        corpus = Corpus.gather(self._site(), self.settings.content)
        previous = published.value if (published := CONTENT.load(self.database)) else None
        embed = pretrained.embedder(self.settings.content)
        model = mine(corpus, self.settings.content, previous, aliases, position, embed)
        note = TopicRun(position, len(model.pages), len(model.space.topics), settings)

        def describe(connection: Connection) -> None:
            concepts.note_clustering(connection, note)
            _label(connection, model.space)

        ReadAds(self.database, self.settings, model).publish_ahead()
        CONTENT.publish(self.database, model, describe)
        self.announce(News.TOPICS)
        self.log.info("Clustered %d pages into %d topics", note.pages, note.topics)

    def _site(self) -> Iterator[dict[int, Document]]:
        """Short reads let the journal be reused. A page that changes meanwhile is also after `position`."""
        after = -1
        while not self.stopping.is_set():
            with self.database.read() as connection:
                batch = documents.site_documents(connection, after, BATCH)
            if not batch:
                return
            yield batch
            after = max(batch)
        raise Stopping

    @classmethod
    def backlog(cls, connection: Connection) -> int:
        last = concepts.last_clustering(connection)
        changes = documents.site_changes(connection, last.position)
        return changes.count if changes.are_substantial(last.pages) else 0

    @classmethod
    def describe(cls, connection: Connection) -> dict[str, Any]:
        last = concepts.last_clustering(connection)
        return {
            "topics": last.topics,
            "pages": last.pages,
            "changed_since": documents.site_changes(connection, last.position).count,
            "version": CONTENT.version(connection),
            "clustered_at": CONTENT.stored_at(connection),
        }

    @staticmethod
    def topics(database: Database, settings: Settings) -> list[dict[str, Any]]:
        """Each topic with the pages whose main topic it is, the most typical first."""
        published = CONTENT.load(database)
        if published is None:
            return []
        model, space = published.value, published.value.space
        places = _places(space, model.pages.tolist(), model.vectors.latent)
        with database.read() as connection:
            urls, position = documents.site_urls(connection), model.position
            while True:
                newer, position = documents.LOG.read(connection, position, BATCH)
                if not newer:
                    break
                bags = {new.page: page_bag(new.document, settings.content) for new in newer if new.document}
                places |= _places(space, list(bags), space.embed(list(bags.values())).latent)
        members: list[list[str]] = [[] for _ in space.topics]
        for page in sorted(places.keys() & urls.keys(), key=lambda page: (-places[page][1], page)):
            if (topic := places[page][0]) >= 0:
                members[topic].append(urls[page])
        return [
            {"id": topic.id, "keywords": list(topic.keywords), "pages": pages}
            for topic, pages in zip(space.topics, members, strict=True)
        ]


def _places(space: ConceptSpace, pages: list[int], latent: Floats) -> dict[int, tuple[int, float]]:
    """Each page's main topic and its affinity."""
    topics, affinity = space.main_topics(latent)
    return dict(zip(pages, zip(topics.tolist(), affinity.tolist(), strict=True), strict=True))
