"""One page view, and the signals that policies read from it. Each is a vector over the ads."""

from dataclasses import dataclass, field

import msgspec
import numpy as np

from core.common.arrays import Floats
from core.common.settings.model import ModelSettings
from core.content.pages import Page, PageTable, stacked
from core.content.space import SUBJECT_DIMENSIONS
from core.content.words import keyword_id
from core.learning.model import PRIOR, ClickModel
from core.ranking import paper
from core.ranking.ads import AdTable
from core.ranking.clicks import ClickTable
from core.usage.patterns import Patterns
from core.usage.visitor import Horizon, Interests, Visitor

_GLANCE_S = 5  # added to each dwell, so that pages count alike where dwell is unknown or tiny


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
    reading: Floats  # the sum of the pages' subjects


def _weighted_sums(weights: list[float], count: int, rows: Floats) -> Floats:
    """`count` sums of the rows. The weights come row by row."""
    sums: Floats = np.array(weights, rows.dtype).reshape(-1, count).T.dot(rows)
    return sums


class RankingContext:
    def __init__(self, models: Models, page: Page, visitor: Visitor) -> None:
        """The visitor has just viewed the page. Without consent, it is the only one that they have viewed."""
        self.models = models
        self.page = page
        self.visitor = visitor
        self.short, self.long = self._matches(visitor.interests("current"), visitor.interests("long_run"))

    def match(self, horizon: Horizon) -> Match:
        if horizon == "history":
            past, _ = self._matches(self.visitor.history, self.visitor.history)
            return msgspec.structs.replace(past, pattern_affinities=np.zeros(0), pattern=None)
        return self.short if horizon == "current" else self.long

    def _matches(self, narrow: Interests, wide: Interests) -> tuple[Match, Match]:
        """`wide` holds all of `narrow`'s pages. The cost follows their number alone."""
        table, row_of, open_page = (
            self.models.pages,
            self.models.pattern_rows,
            self.visitor.session.open_page,
        )
        near_attention, far_attention = paper.attention(narrow), paper.attention(wide)
        profiles, rows, stays = [], [], []
        by_content: list[float] = []  # for each page, two weights of its topics and two of its subject
        by_visits: list[float] = []
        for id, far in wide.pages.items():
            near = narrow.pages.get(id, 0.0)
            if (row := row_of.get(table.resolve(id))) is not None:
                rows.append(row)
                by_visits += near, far
            if id != open_page and (page := table.get(id)):
                profiles.append(page.profile)
                stays.append(stay := (wide.dwell_s.get(id, 0.0) + _GLANCE_S) ** 0.5)
                by_content += near_attention.get(id, 0.0), far_attention[id], near * stay, far * stay
        if open_page in wide.pages:
            stay = sum(stays) / len(stays) if stays else 1.0  # its own is not known yet
            profiles.append(self.page.profile)
            by_content += near_attention[open_page], far_attention[open_page]
            by_content += narrow.pages[open_page] * stay, wide.pages[open_page] * stay

        content = _weighted_sums(by_content, 4, stacked(profiles, self.page.profile))
        patterns = _weighted_sums(by_visits, 2, self.models.patterns.affinity.take(rows, axis=0))
        topics, readings = content[:2, SUBJECT_DIMENSIONS:], content[2:, :SUBJECT_DIMENSIONS]
        best_topics, best_patterns = paper.match(topics), paper.match(patterns)
        return (
            Match(narrow, topics[0], patterns[0], best_topics[0], best_patterns[0], readings[0]),
            Match(wide, topics[1], patterns[1], best_topics[1], best_patterns[1], readings[1]),
        )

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
