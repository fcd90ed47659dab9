"""All that a decision reads."""

from dataclasses import dataclass, replace
from functools import cached_property

import msgspec

from core.campaigns.catalogue import Catalogue
from core.campaigns.rules import Arm, RankingPolicy
from core.common.settings import Settings
from core.content.pages import Page
from core.ranking.context import Models
from core.targeting.eligibility import Eligibility


@dataclass(frozen=True)
class Snapshot:
    """One version of the rules with one generation of the models. The ads are in the same order in all."""

    catalogue: Catalogue
    eligibility: Eligibility
    models: Models
    settings: Settings

    @cached_property
    def has_contextual_only(self) -> bool:
        return bool(self.catalogue.contextual_only.any())

    @cached_property
    def least_caps(self) -> dict[str, int]:
        """Of each capped campaign."""
        caps = {each.id: msgspec.structs.astuple(each.caps) for each in self.catalogue.campaigns}
        return {id: min(filter(None, each)) for id, each in caps.items() if any(each)}

    def under(self, policy: RankingPolicy) -> "Snapshot":
        """With an arm's weights in place of the settings' own."""
        if not (isinstance(policy, Arm) and policy.weights):
            return self
        model = msgspec.structs.replace(self.models.model, **policy.weights)
        return replace(self, models=replace(self.models, model=model))

    def topic_of(self, page: Page) -> int | None:
        """The id of its main topic."""
        return None if page.topic is None else self.models.pages.space.topics[page.topic].id
