"""The ads in one concept space. Each wording is read once, and W3 reads them for everyone."""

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
from storage.models.concepts import AD_READINGS, ADS_CHECKED, CONTENT, AdReadings, AdText

_AT_ONCE = 100  # landing pages in memory


def _fingerprint(settings: Settings) -> int:
    return stable_id(
        msgspec.json.encode((settings.content, settings.sites, settings.page_parameters)).decode()
    )


def keep_published(database: Database, settings: Settings) -> None:
    """Publish the readings again if ads or their landing pages have changed since the last time. Otherwise
    each forecast, and each new process, would read those ads for itself."""
    with database.read() as connection:
        state = rules.latest_number(connection), documents.LOG.end(connection), _fingerprint(settings)
    mark, checked = stable_id(*map(str, state)), ADS_CHECKED.load(database)
    if (checked and checked.value == mark) or not (content := CONTENT.load(database)):
        return
    with database.read() as connection:
        aliases = documents.aliases(connection)
    ads = ReadAds(database, settings, content.value)
    ads.take_published(content.version)
    ads.forget_changed(lambda page: aliases.get(page, page))
    ads.publish(content.version)
    ADS_CHECKED.publish(database, mark)


class ReadAds:
    def __init__(self, database: Database, settings: Settings, content: ContentModel | None) -> None:
        self._database, self._settings, self._scope = database, settings, settings.scope()
        self._reader = AdReader(content, settings.content, pretrained.embedder(settings.content))
        self._keep([], [], self._reader.read([]))
        with database.read() as connection:
            self._position = documents.LOG.end(connection)

    def _keep(self, texts: list[AdText], landings: list[int], vectors: AdVectors) -> None:
        self._texts, self._landings, self._vectors = texts, landings, vectors
        self._rows = dict(zip(texts, count()))  # of those that are still right

    def publish_ahead(self) -> None:
        """Just before the content model itself is published, so that nobody finds that without these."""
        with self._database.read() as connection:
            version = CONTENT.version(connection) + 1
        self.publish(version)

    def publish(self, content_version: int) -> None:
        """The live ads, if any of them had to be read."""
        with self._database.read() as connection:
            campaigns = rules.latest(connection).rules.live
        known = set(self._rows)
        vectors = self.of([ad for campaign in campaigns for ad in campaign.ads])
        if not known.issuperset(self._texts):
            made_for = content_version, _fingerprint(self._settings)
            readings = AdReadings(*made_for, self._texts, self._landings, vectors, self._position)
            AD_READINGS.publish(self._database, readings)

    def take_published(self, content_version: int) -> None:
        if published := AD_READINGS.load(self._database):
            found = published.value
            if (found.content_version, found.settings) == (content_version, _fingerprint(self._settings)):
                self._keep(found.texts, found.landings, found.vectors)
                self._position = found.position

    def forget_changed(self, resolve: Callable[[int], int]) -> bool:
        """The ads whose landing page has changed. Say whether there were any."""
        with self._database.read() as connection:
            end, pages = documents.LOG.end(connection), documents.changed_after(connection, self._position)
        self._position, landings = end, self._landings
        if not pages:
            return False
        stale = [
            t for t, row in self._rows.items() if landings[row] in pages or resolve(landings[row]) in pages
        ]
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
