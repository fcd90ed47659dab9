"""Turning what is in the database into the snapshot that M decides from. Only what changed is rebuilt."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from agents.monitor.serving.page_notes import PageNotes
from core.billing.pacing_plan import PacingPlan
from core.campaigns.catalogue import Catalogue
from core.campaigns.creatives import Creative
from core.common.ids import page_id
from core.common.settings import Settings
from core.content.document import ad_bag, page_bag
from core.content.pages import Page, PageTable, as_vectors
from core.content.space import ConceptSpace
from core.learning.model import PRIOR, ClickModel
from core.ranking.ads import AdTable
from core.ranking.context import Models
from core.ranking.decision import Snapshot
from core.targeting.eligibility import Eligibility
from core.targeting.keywords import Keywords
from core.usage.response import AdResponse
from storage.campaigns import images, rules
from storage.content import documents
from storage.db.blobs import Published
from storage.db.database import Database
from storage.models.clicks import CLICK_MODEL
from storage.models.concepts import CONTENT
from storage.models.patterns import RESPONSE

_Wording = tuple[str, str, tuple[str, ...], str]  # an ad's title, text, keywords and URL


@dataclass(frozen=True)
class Loaded:
    snapshot: Snapshot
    plans: Mapping[str, PacingPlan]
    versions: Mapping[str, int]


def _wording(creative: Creative) -> _Wording:
    return creative.ad.title, creative.ad.text, creative.ad.keywords, creative.ad.url


class SnapshotLoader:
    latest: Loaded

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings, self._scope = database, settings, settings.scope()
        self._rules_version = self._content_version = -1
        self._response: Published[AdResponse] | None = None
        self._clicks: Published[ClickModel] | None = None
        self._plans: Mapping[str, PacingPlan] = {}
        self._notes = PageNotes(database)
        self._embedded: dict[_Wording, Page] = {}  # each under the id of its landing page

    def refresh(self) -> bool:
        """Bring `latest` up to date, and say whether it changed."""
        with self._database.read() as connection:
            rules_version, content_version = rules.latest_number(connection), CONTENT.version(connection)
            plans = rules.pacing_plans(connection)
        rules_changed, content_changed = (
            rules_version != self._rules_version,
            content_version != self._content_version,
        )
        if rules_changed:
            self._load_rules()
            self._notes.look_for(Keywords.named_by(self._catalogue.campaigns))
        if content_changed:
            self._load_content()
        ads_changed = self._fold_in_pages()
        self._notes.step()
        response = RESPONSE.refresh(self._database, self._response)
        clicks = CLICK_MODEL.refresh(self._database, self._clicks)
        click_model = clicks.value if clicks else PRIOR
        responses = response.value if response else AdResponse.empty()
        if rules_changed or content_changed or ads_changed:
            self._snapshot = self._assemble(responses, click_model)
        elif response is not self._response or clicks is not self._clicks:
            old = self._snapshot.models
            ads = old.ads if response is self._response else old.ads.under(responses)
            models = replace(old, ads=ads, patterns=responses.patterns, click_model=click_model)
            self._snapshot = replace(self._snapshot, models=models)
        elif plans == self._plans:
            return False
        self._rules_version, self._content_version, self._plans = rules_version, content_version, plans
        self._response, self._clicks = response, clicks
        versions = {
            "rules": rules_version,
            "topics": content_version,
            "patterns": response.version if response else 0,
            "clicks": click_model.version,
        }
        self.latest = Loaded(self._snapshot, plans, versions)
        return True

    def pages(self, keywords: Keywords) -> PageTable:
        """Only the pages, for a reader that has no use for the ads."""
        self._load_content()
        self._notes.look_for(keywords)
        self._notes.step()
        self._fold_in_pages()
        return self._pages

    def _load_rules(self) -> None:
        with self._database.read() as connection:
            latest = rules.latest(connection).rules
        pixels = images.pixels(self._database, latest.campaigns)
        self._catalogue = Catalogue(latest, self._settings.billing.timezone, pixels)

    def _load_content(self) -> None:
        published = CONTENT.load(self._database)
        content = published.value if published else None
        self._pages = PageTable(content.space if content else ConceptSpace.empty(), self._notes.by_page)
        self._position = content.position if content else 0
        self._embedded = {}
        if content:
            self._pages.add(content.pages.tolist(), content.vectors, content.sensitive.tolist())
            self._pages.set_aliases(content.aliases)

    def _fold_in_pages(self) -> bool:
        """Add the pages that came after the clustering, and say whether any is an ad's landing page."""
        pages, changed, realiased = self._pages, set[int](), False
        while True:
            with self._database.read() as connection:
                batch, position = documents.LOG.read(connection, self._position, 200)
            if not batch:
                break
            held = {stored.page: stored.document for stored in batch if stored.document and stored.on_site}
            if held:
                vectors = pages.space.embed([page_bag(doc, self._settings.content) for doc in held.values()])
                pages.add(list(held), vectors, [document.sensitive for document in held.values()])
            pages.remove(stored.page for stored in batch if stored.page not in held)
            changed.update(stored.page for stored in batch)
            realiased |= any(stored.alias_of or pages.resolve(stored.page) != stored.page for stored in batch)
            self._position = position
        if realiased:
            with self._database.read() as connection:
                pages.set_aliases(documents.aliases(connection))
        if not changed:
            return False
        stale = [
            key for key, ad in self._embedded.items() if not changed.isdisjoint((ad.id, pages.resolve(ad.id)))
        ]
        for key in stale:
            del self._embedded[key]
        return bool(stale)

    def _assemble(self, response: AdResponse, click_model: ClickModel) -> Snapshot:
        catalogue, space = self._catalogue, self._pages.space
        wordings = [_wording(creative) for creative in catalogue.creatives]
        self._embedded = {key: self._embedded[key] for key in wordings if key in self._embedded}
        self._embed([key for key in dict.fromkeys(wordings) if key not in self._embedded])
        vectors = as_vectors([self._embedded[key] for key in wordings], space)
        ads = AdTable([creative.ad_id for creative in catalogue.creatives], vectors, space, response)
        models = Models(self._pages, ads, response.patterns, self._settings.model, click_model)
        return Snapshot(catalogue, Eligibility(catalogue, space), models, self._settings)

    def _embed(self, wordings: list[_Wording]) -> None:
        """M reads an ad's own words itself, so that new rules serve at once, even with the miners down."""
        landings = [page_id(self._scope.landing_url(url) or url) for *_, url in wordings]
        with self._database.read() as connection:
            found = documents.of_pages(connection, set(landings))
        language, settings = self._pages.space.language, self._settings.content
        bags = [
            ad_bag(title, text, keywords, found.get(landing), language, settings)
            for (title, text, keywords, _), landing in zip(wordings, landings, strict=True)
        ]
        self._embedded.update(zip(wordings, self._pages.embed(landings, bags), strict=True))
