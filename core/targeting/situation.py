"""One page view, and the signals that policies read from it. Each is a vector over the ads."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from core.arrays import Floats
from core.content.words import keyword_id
from core.targeting import paper
from core.targeting.ads import AdTable
from core.targeting.pages import Page, PageTable, stacked
from core.targeting.settings import ModelSettings
from core.targeting.visitor import Horizon, Interests, Visitor
from core.usage.patterns import Patterns


@dataclass(frozen=True)
class Knowledge:
    """All that has been mined, of one generation."""

    pages: PageTable
    ads: AdTable
    patterns: Patterns
    model: ModelSettings


class Match(NamedTuple):
    """A visitor's place among the topics and patterns, over one horizon."""

    interests: Interests
    topic_cosines: Floats
    pattern_cosines: Floats
    topic: int | None  # places, not ids
    pattern: int | None


class Situation:
    def __init__(self, knowledge: Knowledge, page: Page, visitor: Visitor) -> None:
        """The visitor has just viewed the page. Without consent, it is the only one that they have viewed."""
        self.knowledge = knowledge
        self.page = page
        self.visitor = visitor
        self._matches: dict[Horizon, Match] = {}

    def match(self, horizon: Horizon) -> Match:
        if horizon not in self._matches:
            interests = self.visitor.interests(horizon)
            topics = self._topic_cosines(interests)
            patterns = np.zeros(0) if horizon == "history" else self._pattern_cosines(interests)
            self._matches[horizon] = Match(
                interests, topics, patterns, paper.match(topics), paper.match(patterns)
            )
        return self._matches[horizon]

    def pages_read(self, interests: Interests) -> tuple[list[Page], Floats]:
        """The known pages among the interests, and the attention that each has had."""
        find, open_id = self.knowledge.pages.get, self.visitor.session.open_page
        found = (
            (self.page if id == open_id else find(id), w) for id, w in paper.attention(interests).items()
        )
        known = [(page, weight) for page, weight in found if page]
        return [page for page, _ in known], np.array([weight for _, weight in known])

    def _topic_cosines(self, interests: Interests) -> Floats:
        pages, weights = self.pages_read(interests)
        return paper.cosines(weights, stacked([page.affinity for page in pages], len(self.page.affinity)))

    def _pattern_cosines(self, interests: Interests) -> Floats:
        patterns = self.knowledge.patterns
        if not patterns.ids:
            return np.zeros(0)
        ids = np.array([self.knowledge.pages.resolve(id) for id in interests.pages], np.int64)
        rows = patterns.pages.searchsorted(ids) % len(patterns.pages)
        known = patterns.pages[rows] == ids
        return paper.cosines(
            np.fromiter(interests.pages.values(), float)[known], patterns.affinity[rows[known]]
        )

    def page_semantic(self) -> Floats:
        return self.knowledge.ads.latent @ self.page.latent

    def page_lexical(self) -> Floats:
        return self.knowledge.ads.lexical(self.page.terms, self.page.weights)

    def search_affinity(self, interests: Interests) -> Floats:
        """The paper's aq: the mean of the searched keywords' rows of ta."""
        searches = interests.searches
        if not (total := sum(searches.values())):
            return np.zeros(len(self.knowledge.ads))
        terms = np.array([keyword_id(stem) for stem in searches])
        return self.knowledge.ads.lexical(terms, np.fromiter(searches.values(), float) / total)

    def relevance(self, horizon: Horizon) -> dict[str, Floats]:
        """The paper's topic, search and pattern terms."""
        ads, match = self.knowledge.ads, self.match(horizon)
        nothing = np.zeros(len(ads))
        return paper.relevance(
            self.knowledge.model,
            topic=nothing if match.topic is None else ads.by_topic[match.topic],
            search=self.search_affinity(match.interests),
            strongest_search=max(match.interests.searches.values(), default=0.0),
            pattern=nothing if match.pattern is None else ads.by_pattern[match.pattern],
        )
