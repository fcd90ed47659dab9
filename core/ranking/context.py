"""One page view, and the signals that policies read from it. Each is a vector over the ads."""

from dataclasses import dataclass, field
from operator import itemgetter

import msgspec
import numpy as np

from core.common.arrays import Floats
from core.common.settings.model import ModelSettings
from core.content.pages import Page, PageTable
from core.content.words import keyword_id
from core.learning.model import PRIOR, ClickModel
from core.ranking import paper
from core.ranking.ads import AdTable
from core.ranking.clicks import ClickTable
from core.usage.patterns import Patterns
from core.usage.visitor import Horizon, Interests, Visitor

_GLANCE_S = 5  # pages count alike where dwell is unknown or tiny
_MOST_READ = 8


@dataclass(frozen=True)
class Models:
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


class Match(msgspec.Struct, frozen=True, gc=False):
    """A visitor's place among the topics and patterns, over one horizon.

    The affinities are the paper's cosines times the visitor's own length, which is the same for all.
    """

    interests: Interests
    topic_affinities: Floats
    pattern_affinities: Floats
    topic: int | None  # places, not ids
    pattern: int | None


class RankingContext:
    def __init__(self, models: Models, page: Page, visitor: Visitor, came_from: Page | None = None) -> None:
        """The visitor has just viewed the page. Without consent, it is the only one that they have viewed,
        and the page that they `came_from` may stand in for their reading."""
        self.models, self.page, self.visitor, self.came_from = models, page, visitor, came_from
        self._interests: dict[Horizon, Interests] = {}
        self._patterns: dict[Horizon, int | None] = {}

    def interests(self, horizon: Horizon) -> Interests:
        if horizon not in self._interests:
            self._interests[horizon] = self.visitor.interests(horizon)
        return self._interests[horizon]

    def pattern(self, horizon: Horizon) -> int | None:
        """As a place, not an id."""
        if horizon not in self._patterns:
            self._patterns[horizon] = paper.match(self._pattern_affinities(horizon))
        return self._patterns[horizon]

    def _pattern_affinities(self, horizon: Horizon) -> Floats:
        resolve, row_of = self.models.pages.resolve, self.models.pattern_rows
        pages = {} if horizon == "history" else self.interests(horizon).pages
        if not (
            found := [
                (row, weight) for id, weight in pages.items() if (row := row_of.get(resolve(id))) is not None
            ]
        ):
            return np.zeros(0)
        rows, weights = zip(*found, strict=True)
        affinities: Floats = np.array(weights).dot(self.models.patterns.affinity.take(rows, axis=0))
        return affinities

    def match(self, horizon: Horizon) -> Match:
        interests, open_page = self.interests(horizon), self.visitor.session.open_page
        topics = np.zeros_like(self.page.topic_affinities)
        for id, attention in paper.attention(interests).items():
            if page := self.page if id == open_page else self.models.pages.get(id):
                topics = topics + attention * page.topic_affinities
        patterns = self._pattern_affinities(horizon)
        return Match(interests, topics, patterns, paper.match(topics), paper.match(patterns))

    def reading(self) -> tuple[list[Floats], list[float]]:
        """The subjects of the pages read before this one, and their weights. An article has 1 or more."""
        if self.came_from:
            return [self.came_from.subject], [self.came_from.substance]
        interests, session, weighted = self.interests("long_run"), self.visitor.session, []
        for id, weight in interests.pages.items():
            if id != session.open_page and (page := self.models.pages.get(id)):
                stay = (1 + interests.dwell_s.get(id, 0.0) / _GLANCE_S) ** 0.25
                weighted.append(
                    ((weight + session.pages.get(id, 0.0)) * stay * page.substance**2, page.subject)
                )
        weighted.sort(key=itemgetter(0), reverse=True)
        return [subject for _, subject in weighted[:_MOST_READ]], [
            weight for weight, _ in weighted[:_MOST_READ]
        ]

    def page_semantic(self) -> Floats:
        return self.models.ads.latent @ self.page.latent

    def page_lexical(self) -> Floats:
        return self.models.ads.lexical_of(self.page)

    def search_affinity(self, interests: Interests) -> Floats:
        """The paper's aq: the mean of the searched keywords' rows of ta."""
        searches = interests.searches
        if not (total := sum(searches.values())):
            return np.zeros(len(self.models.ads))
        terms = np.array([keyword_id(stem) for stem in searches])
        return self.models.ads.lexical(terms, np.fromiter(searches.values(), float) / total)

    def relevance(self, horizon: Horizon) -> dict[str, Floats]:
        """The paper's topic, search and pattern terms."""
        ads, match = self.models.ads, self.match(horizon)
        nothing = np.zeros(len(ads))
        return paper.relevance(
            self.models.model,
            topic=nothing if match.topic is None else ads.by_topic[match.topic],
            search=self.search_affinity(match.interests),
            strongest_search=max(match.interests.searches.values(), default=0.0),
            pattern=nothing if match.pattern is None else ads.by_pattern[match.pattern],
        )
