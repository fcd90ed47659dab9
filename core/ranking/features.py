"""What the click model knows of one page view, before any one ad is looked at."""

import math
from collections.abc import Mapping

import numpy as np

from core.common.arrays import Floats
from core.content.weights import locate
from core.content.words import keyword_id
from core.ranking import paper
from core.ranking.context import RankingContext
from core.usage.visitor import Interests

PROBED = (
    "page_meaning",
    "search_meaning",
    "page_subject",
    "reading",
    "reading_long",
    "page_topics",
    "ad_by_subject",
)
_SEARCH_PULL = 4  # on the visit's subject, against 1 for the page and 1 for the reading


def _unit(vector: Floats) -> Floats:
    scaled: Floats = vector * (float(vector.dot(vector)) or 1.0) ** -0.5
    return scaled


class Features:
    """An ad's features come in three forms, each the cheapest for its kind.

    `probes` has a row for each of `PROBED`, to multiply with the ad's row of `ClickTable.matrix`. `rows` run
    over all the ads. `counts` are by ad id, for the few that the visitor has met.
    """

    def __init__(self, context: RankingContext) -> None:
        self._context = context
        page, table, session = context.page, context.models.clicks, context.visitor.session
        short, long = _unit(context.short.reading), _unit(context.long.reading)
        visit = page.subject + long

        latent, subject, topics, learned = table.parts
        self.probes = np.zeros((len(PROBED), table.matrix.shape[1]), np.float32)
        self.probes[0, latent] = page.latent
        if searches := context.long.interests.searches:
            self.probes[1, latent] = meaning = self._meaning_of(searches)
            axes = context.models.pages.space.subject_axes
            visit += _SEARCH_PULL * float(np.linalg.norm(meaning)) * _unit(meaning[: len(axes)].dot(axes))
        self.subject = _unit(visit)
        self.probes[2, subject] = page.subject
        self.probes[3, subject] = short
        self.probes[4, subject] = long
        self.probes[5, topics] = page.topic_mix
        self.probes[6, learned] = self.subject

        self.rows = self._rows()
        self.counts: dict[str, Mapping[int, float]] = {
            "times_shown": {ad: math.log1p(times) for ad, times in session.times_shown.items()},
            "just_shown": session.fatigue,
            "clicked": {ad: min(clicks, 1.0) for ad, clicks in context.long.interests.clicks.items()},
        }

    def _rows(self) -> dict[str, Floats]:
        context, ads = self._context, self._context.models.ads
        rows = {"page_words": context.page_lexical()}
        for run, match in (("", context.short), ("_long", context.long)):
            if match.topic is not None:
                rows["topic" + run] = ads.topic_signal[match.topic]
            if match.pattern is not None:
                rows["pattern" + run] = ads.pattern_signal[match.pattern]
        if searches := context.short.interests.searches:
            rows["search"] = self._search_signal(context.short.interests)
        if (ever := context.long.interests.searches) and ever == searches:
            rows["search_long"] = rows["search"]
        elif ever:
            rows["search_long"] = self._search_signal(context.long.interests)
        return rows

    def _search_signal(self, interests: Interests) -> Floats:
        affinity = paper.by_maximum(self._context.search_affinity(interests).astype(np.float32))
        return min(1.0, max(interests.searches.values())) * affinity

    def _meaning_of(self, searches: Mapping[str, float]) -> Floats:
        """The searched words in the latent space. It fades as they do."""
        space = self._context.models.pages.space
        if not len(space.vocabulary):
            return np.zeros_like(self._context.page.latent)
        places, known = locate(np.array([keyword_id(stem) for stem in searches], np.int32), space.vocabulary)
        weights = np.fromiter(searches.values(), np.float32)[known]
        meaning = (weights * space.idf[places[known]]) @ space.projection[places[known]]
        return _unit(meaning) * min(1.0, float(weights.max(initial=0)))
