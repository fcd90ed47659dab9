"""The ads in one concept space. Each wording is read once, and W3 reads them for everyone at a clustering."""

from collections.abc import Callable
from itertools import count

import msgspec

from core.campaigns.macros import without_macros
from core.campaigns.rules import Ad
from core.common.ids import page_id, stable_id
from core.common.settings import Settings
from core.content.ads import AdReader, AdVectors, Wording
from core.content.space import ContentModel
from storage.campaigns import rules
from storage.content import documents
from storage.db.database import Database
from storage.models import pretrained
from storage.models.concepts import AD_READINGS, CONTENT, AdReadings, AdText

_AT_ONCE = 100  # landing pages in memory


def _fingerprint(settings: Settings) -> int:
    return stable_id(
        msgspec.json.encode((settings.content, settings.sites, settings.page_parameters)).decode()
    )


class ReadAds:
    def __init__(self, database: Database, settings: Settings, content: ContentModel | None) -> None:
        self._database, self._settings, self._scope = database, settings, settings.scope()
        self._reader = AdReader(content, settings.content, pretrained.embedder(settings.content))
        self._keep([], [], self._reader.read([]))

    def _keep(self, texts: list[AdText], landings: list[int], vectors: AdVectors) -> None:
        self._texts, self._landings, self._vectors = texts, landings, vectors
        self._rows = dict(zip(texts, count()))  # of those that are still right

    def publish_ahead(self) -> None:
        """Just before the content model itself is published, so that nobody finds that without these."""
        with self._database.read() as connection:
            version, campaigns = CONTENT.version(connection) + 1, rules.latest(connection).rules.live
        if campaigns:
            vectors = self.of([ad for campaign in campaigns for ad in campaign.ads])
            readings = AdReadings(version, _fingerprint(self._settings), self._texts, self._landings, vectors)
            AD_READINGS.publish(self._database, readings)

    def take_published(self, content_version: int) -> None:
        if published := AD_READINGS.load(self._database):
            found = published.value
            if (found.content_version, found.settings) == (content_version, _fingerprint(self._settings)):
                self._keep(found.texts, found.landings, found.vectors)

    def forget(self, has_changed: Callable[[int], bool]) -> bool:
        """The ads whose landing page has changed. Say whether there were any."""
        stale = [text for text, row in self._rows.items() if has_changed(self._landings[row])]
        for text in stale:
            del self._rows[text]
        return bool(stale)

    def of(self, ads: list[Ad]) -> AdVectors:
        """What nobody has read yet is read here, so that new rules serve at once with the miners down."""
        texts = [(ad.title, ad.text, ad.keywords, without_macros(ad.url)) for ad in ads]
        new = [text for text in dict.fromkeys(texts) if text not in self._rows]
        if new or texts != self._texts:
            pages = [page_id(self._scope.landing_url(url) or url) for *_, url in new]
            fresh = [
                self._read(new[start : start + _AT_ONCE], pages[start : start + _AT_ONCE])
                for start in range(0, len(new), _AT_ONCE)
            ]
            places, landings = self._rows | dict(zip(new, count(len(self._texts)))), self._landings + pages
            rows = [places[text] for text in texts]
            self._keep(texts, [landings[row] for row in rows], self._vectors.then(*fresh).rows(rows))
        return self._vectors

    def _read(self, texts: list[AdText], landings: list[int]) -> AdVectors:
        with self._database.read() as connection:
            found = documents.of_pages(connection, set(landings))
        return self._reader.read(
            [Wording(*text[:3], found.get(page)) for text, page in zip(texts, landings, strict=True)]
        )
