"""All that a decision reads."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec

from core.campaigns.catalogue import Catalogue
from core.campaigns.rules import Arm, RankingPolicy
from core.common.settings import Settings
from core.content.pages import Page
from core.ranking.context import Models, RankingContext
from core.ranking.predictor import ClickPredictor, PagePredictor
from core.ranking.spaces import Spaces
from core.targeting.eligibility import Eligibility
from core.usage.visitor import Visitor

_REMEMBERED_SCORES = 2_000_000  # pages times ads
_LEAST_SCORES = 600  # that a page counts as, for what it holds beside them


@dataclass(frozen=True)
class Snapshot:
    """One version of the rules with one generation of the models. The ads are in the same order in all."""

    catalogue: Catalogue
    eligibility: Eligibility
    models: Models
    settings: Settings

    @cached_property
    def spaces(self) -> Spaces:
        return Spaces(self.catalogue, self.settings.billing.timezone)

    @cached_property
    def has_contextual_only(self) -> bool:
        return bool(self.catalogue.contextual_only.any())

    @cached_property
    def least_caps(self) -> dict[str, int]:
        """Of each capped campaign."""
        caps = {each.id: msgspec.structs.astuple(each.caps) for each in self.catalogue.campaigns}
        return {id: min(filter(None, each)) for id, each in caps.items() if any(each)}

    def by_page_alone(
        self, page: Page, searched: Sequence[str], came_from: Page | None = None
    ) -> tuple[RankingContext, ClickPredictor]:
        """For a reader of whom nothing else is known. Most of a page's are alike."""
        if searched or came_from:
            context = self._of_stranger(page, searched, came_from)
            return context, ClickPredictor(context)
        known = self._by_page.pop(key := self.models.pages.resolve(page.id), None)
        if known is None or known[0].page is not page:
            if len(self._by_page) * max(len(self.models.ads), _LEAST_SCORES) >= _REMEMBERED_SCORES:
                self._by_page.popitem(last=False)
            known = (context := self._of_stranger(page, (), None)), PagePredictor(context)
        self._by_page[key] = known
        return known

    def forget_pages(self) -> None:
        """Free what was worked out for each."""
        self._by_page.clear()
        self.models.ads.forget_pages()

    @cached_property
    def _by_page(self) -> OrderedDict[int, tuple[RankingContext, ClickPredictor]]:
        """The least lately used first."""
        return OrderedDict()

    def _of_stranger(self, page: Page, searched: Sequence[str], came_from: Page | None) -> RankingContext:
        reader = Visitor(self.settings.model, self.settings.usage.session_gap_s)
        reader.view(page.id, 0, searched)
        return RankingContext(self.models, page, reader, came_from)

    def under(self, policy: RankingPolicy) -> "Snapshot":
        """With an arm's weights in place of the settings' own."""
        if not (isinstance(policy, Arm) and policy.weights):
            return self
        model = msgspec.structs.replace(self.models.model, **policy.weights)
        return replace(self, models=replace(self.models, model=model))

    def topic_of(self, page: Page) -> int | None:
        """The id of its main topic."""
        return None if page.topic is None else self.models.pages.space.topics[page.topic].id
