"""One page view, and the signals that policies read from it. Each is a vector over the ads."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from core.arrays import Floats
from core.content.words import keyword_id
from core.learning.model import PRIOR, ClickModel
from core.targeting import paper
from core.targeting.ads import AdTable
from core.targeting.clicks import ClickTable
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
    click_model: ClickModel = field(default_factory=lambda: PRIOR)
    clicks: ClickTable = field(init=False)
    pattern_rows: dict[int, int] = field(init=False)  # of `patterns.affinity`, by page id

    def __post_init__(self) -> None:
        object.__setattr__(self, "clicks", ClickTable(self.click_model, self.ads))
        rows = {page: row for row, page in enumerate(self.patterns.pages.tolist())}
        object.__setattr__(self, "pattern_rows", rows)


class Read(NamedTuple):
    """The pages that a visitor has read, over all horizons. Each is looked up once for a decision."""

    ids: list[int]  # of those that are known
    pages: list[Page]
    by_topic: Floats  # a row for each of them
    pattern_ids: list[int]  # of those that the patterns know
    by_pattern: Floats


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

    @cached_property
    def read(self) -> Read:
        table, patterns, session = self.knowledge.pages, self.knowledge.patterns, self.visitor.session
        ids = session.pages | self.visitor.history.pages
        known = {id: page for id in ids if (page := self.page if id == session.open_page else table.get(id))}
        by_topic = stacked([page.affinity for page in known.values()], len(self.page.affinity))
        row_of = self.knowledge.pattern_rows
        rows = {id: row for id in ids if (row := row_of.get(table.resolve(id))) is not None}
        by_pattern = patterns.affinity.take(list(rows.values()), axis=0)
        return Read(list(known), list(known.values()), by_topic, list(rows), by_pattern)

    def match(self, horizon: Horizon) -> Match:
        if horizon == "long_run" and len(self.visitor.session.pages) == 1 and not self.visitor.history.pages:
            horizon = "current"  # on a first page they are the same
        if horizon not in self._matches:
            read, interests = self.read, self.visitor.interests(horizon)
            attention, weights = paper.attention(interests), interests.pages
            topics = paper.cosines(np.array([attention.get(id, 0.0) for id in read.ids]), read.by_topic)
            patterns = (
                np.zeros(0)
                if horizon == "history"
                else paper.cosines(
                    np.array([weights.get(id, 0.0) for id in read.pattern_ids]), read.by_pattern
                )
            )
            self._matches[horizon] = Match(
                interests, topics, patterns, paper.match(topics), paper.match(patterns)
            )
        return self._matches[horizon]

    def page_semantic(self) -> Floats:
        return self.knowledge.ads.latent @ self.page.latent

    def page_lexical(self) -> Floats:
        return self.knowledge.ads.lexical_of(self.page)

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
