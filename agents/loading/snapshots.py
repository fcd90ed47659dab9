"""Turning what is in the database into a snapshot. Only what changed is rebuilt."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from agents.loading.ad_vectors import ReadAds
from agents.loading.forebears import forebears
from agents.loading.page_notes import PageNotes
from core.campaigns.catalogue import Catalogue
from core.campaigns.rules import Rules
from core.common.ids import page_id
from core.common.settings import Settings
from core.content.document import page_bag
from core.content.pages import PageTable
from core.content.space import ConceptSpace
from core.learning.model import PRIOR, ClickModel
from core.learning.upgrade import upgraded
from core.ranking.ads import AdTable
from core.ranking.context import Models
from core.ranking.plan import NO_PLAN, DeliveryPlan
from core.ranking.snapshot import Snapshot
from core.targeting.eligibility import Eligibility
from core.targeting.keywords import Keywords
from core.usage.response import AdResponse
from storage.campaigns import images, rules
from storage.content import documents
from storage.db.blobs import Published
from storage.db.database import Database
from storage.models import changes
from storage.models.clicks import CLICK_MODEL
from storage.models.concepts import CONTENT
from storage.models.patterns import RESPONSE
from storage.models.plan import PLAN


@dataclass(frozen=True)
class Loaded:
    snapshot: Snapshot
    plan: DeliveryPlan
    versions: Mapping[str, int]


class SnapshotLoader:
    latest: Loaded

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings, self._scope = database, settings, settings.scope()
        self._catalogue = Catalogue(Rules(), settings.billing.timezone)
        self._rules = rules.Version(-1, Rules())
        self._content_version = -1
        self._response: Published[AdResponse] | None = None
        self._clicks: Published[ClickModel] | None = None
        self._plan: Published[DeliveryPlan] | None = None
        self._snapshot: Snapshot | None = None
        self._notes = PageNotes(database)
        self._mark: object = None

    def refresh(self) -> bool:
        """Bring `latest` up to date with the rules in force and their plan, and say whether it changed."""
        with self._database.read() as connection:
            mark = changes.mark(connection)
        if mark == self._mark and not self._notes.is_searching:
            return False
        changed, self._mark = self._reload(), mark
        return changed

    def _reload(self) -> bool:
        with self._database.read() as connection:
            if rules.latest_number(connection) != self._rules.number:
                self._rules = rules.latest(connection)
        plan = PLAN.refresh(self._database, self._plan)
        old, snapshot = self._snapshot, self._updated(self._rules.rules)
        if snapshot is old and plan is self._plan:
            return False
        versions = {
            "rules": self._rules.number,
            "topics": self._content_version,
            "patterns": self._response.version if self._response else 0,
            "clicks": snapshot.models.click_model.version,
        }
        self._plan, self.latest = plan, Loaded(snapshot, plan.value if plan else NO_PLAN, versions)
        return True

    def under(self, given: Rules) -> Snapshot:
        """For any rules, with every page searched for their keywords."""
        snapshot = self._updated(given)
        while self._notes.is_searching:
            self._notes.step()
        return snapshot

    def _updated(self, given: Rules) -> Snapshot:
        """Each change drops the snapshot at once, so that it is rebuilt even after a failure."""
        if given is not self._catalogue.rules:
            pixels = images.pixels(self._database, given.campaigns)
            self._catalogue, self._snapshot = Catalogue(given, self._settings.billing.timezone, pixels), None
            self._notes.look_for(Keywords.named_by(given.campaigns))
        with self._database.read() as connection:
            content_version = CONTENT.version(connection)
        if content_version != self._content_version:
            self._snapshot = None
            self._load_content()
            self._content_version = content_version
        self._fold_in_pages()
        if self._ads.forget_changed(self._pages.resolve):
            self._snapshot = None
        self._notes.step()
        response = RESPONSE.refresh(self._database, self._response)
        clicks = CLICK_MODEL.refresh(self._database, self._clicks)
        click_model = upgraded(clicks.value) if clicks else PRIOR
        responses = response.value if response else AdResponse.empty()
        if self._snapshot is None:
            self._snapshot = self._assemble(responses, click_model)
        elif response is not self._response or clicks is not self._clicks:
            old = self._snapshot.models
            ads = old.ads if response is self._response else old.ads.under(responses)
            models = replace(old, ads=ads, patterns=responses.patterns, click_model=click_model)
            self._snapshot = replace(self._snapshot, models=models)
        self._response, self._clicks = response, clicks
        return self._snapshot

    def _load_content(self) -> None:
        published = CONTENT.load(self._database)
        content = published.value if published else None
        self._pages = PageTable(
            content.space if content else ConceptSpace.empty(),
            self._notes.by_page,
            [page_id(url) for url in self._scope.front_pages()],
        )
        self._position = content.position if content else 0
        self._ads = ReadAds(self._database, self._settings, content)
        self._ads.take_published(published.version if published else 0)
        if content:
            self._pages.add(content.pages.tolist(), content.vectors, content.sensitive.tolist())
            self._pages.set_aliases(content.aliases)

    def _fold_in_pages(self) -> None:
        """Add the pages that came after the clustering."""
        pages, realiased = self._pages, False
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
            realiased |= any(stored.alias_of or pages.resolve(stored.page) != stored.page for stored in batch)
            self._position = position
        if realiased:
            with self._database.read() as connection:
                pages.set_aliases(documents.aliases(connection))

    def _assemble(self, response: AdResponse, click_model: ClickModel) -> Snapshot:
        catalogue, space = self._catalogue, self._pages.space
        vectors = self._ads.of([creative.ad for creative in catalogue.creatives])
        ids = [creative.ad_id for creative in catalogue.creatives]
        ads = AdTable(ids, vectors, space, response, forebears(self._database, catalogue, self._scope))
        models = Models(self._pages, ads, response.patterns, self._settings.model, click_model)
        return Snapshot(catalogue, Eligibility(catalogue, space), models, self._settings)
