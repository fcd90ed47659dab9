"""One page view, and the signals that policies read from it. Each is a vector over the ads."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from core.arrays import Floats
from core.content.space import SUBJECT_DIMENSIONS
from core.content.words import keyword_id
from core.learning.model import PRIOR, ClickModel
from core.targeting import paper
from core.targeting.ads import AdTable
from core.targeting.clicks import ClickTable
from core.targeting.pages import Page, PageTable, stacked
from core.targeting.settings import ModelSettings
from core.targeting.visitor import NO_INTERESTS, Horizon, Interests, Visitor
from core.usage.patterns import Patterns

_GLANCE_S = 5  # added to each dwell, so that pages count alike where dwell is unknown or tiny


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


class Match(NamedTuple):
    """A visitor's place among the topics and patterns, over one horizon.

    The affinities are the paper's cosines times the visitor's own length, which is the same for all.
    """

    interests: Interests
    topic_affinities: Floats
    pattern_affinities: Floats
    topic: int | None  # places, not ids
    pattern: int | None
    reading: Floats  # the sum of the pages' subjects


class Situation:
    def __init__(self, knowledge: Knowledge, page: Page, visitor: Visitor) -> None:
        """The visitor has just viewed the page. Without consent, it is the only one that they have viewed."""
        self.knowledge = knowledge
        self.page = page
        self.visitor = visitor
        if len(visitor.session.pages) == 1 and visitor.history == NO_INTERESTS:
            self.short = self.long = self._matches("current")[0]
        else:
            self.short, self.long = self._matches("current", "long_run")

    def match(self, horizon: Horizon) -> Match:
        if horizon == "history":
            return self._matches(horizon)[0]._replace(pattern_affinities=np.zeros(0), pattern=None)
        return self.short if horizon == "current" else self.long

    def _matches(self, *horizons: Horizon) -> list[Match]:
        """The last horizon must hold the others' pages. The cost follows their number alone."""
        table, open_page = self.knowledge.pages, self.visitor.session.open_page
        each = [self.visitor.interests(horizon) for horizon in horizons]
        ids, dwell_s, row_of = each[-1].pages, each[-1].dwell_s, self.knowledge.pattern_rows
        known = {id: page for id in ids if (page := self.page if id == open_page else table.get(id))}
        rows = {id: row for id in ids if (row := row_of.get(table.resolve(id))) is not None}
        stays = {id: (dwell_s.get(id, 0.0) + _GLANCE_S) ** 0.5 for id in known if id != open_page}
        typical = sum(stays.values()) / len(stays) if stays else 1.0  # stands in for the open page's

        by_content, by_visits = [], []
        for interests in each:
            attention, weights = paper.attention(interests), interests.pages
            by_content.append([attention.get(id, 0.0) for id in known])
            by_content.append([weights.get(id, 0.0) * stays.get(id, typical) for id in known])
            by_visits.append([weights.get(id, 0.0) for id in rows])
        profiles = stacked([page.profile for page in known.values()], len(self.page.profile))
        sums = np.array(by_content, profiles.dtype).dot(profiles)
        affinities = self.knowledge.patterns.affinity.take(list(rows.values()), axis=0)
        pattern_sums = np.array(by_visits, affinities.dtype).dot(affinities)

        matches = []
        for n, interests in enumerate(each):
            topics, patterns = sums[2 * n, SUBJECT_DIMENSIONS:], pattern_sums[n]
            places = paper.match(topics), paper.match(patterns)
            matches.append(Match(interests, topics, patterns, *places, sums[2 * n + 1, :SUBJECT_DIMENSIONS]))
        return matches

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
