"""What the click model knows of one page view, before any one ad is looked at."""

import math
from collections.abc import Mapping

import numpy as np

from core.arrays import Floats
from core.content.weights import locate
from core.content.words import keyword_id
from core.targeting import paper
from core.targeting.situation import Situation
from core.targeting.visitor import Interests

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

    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        page, table, session = situation.page, situation.knowledge.clicks, situation.visitor.session
        short, long = _unit(situation.short.reading), _unit(situation.long.reading)
        visit = page.subject + long

        latent, subject, topics, learned = table.parts
        self.probes = np.zeros((len(PROBED), table.matrix.shape[1]), np.float32)
        self.probes[0, latent] = page.latent
        if searches := situation.long.interests.searches:
            self.probes[1, latent] = meaning = self._meaning_of(searches)
            axes = situation.knowledge.pages.space.subject_axes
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
            "clicked": {ad: min(clicks, 1.0) for ad, clicks in situation.long.interests.clicks.items()},
        }

    def _rows(self) -> dict[str, Floats]:
        situation, ads = self._situation, self._situation.knowledge.ads
        rows = {"page_words": situation.page_lexical()}
        for run, match in (("", situation.short), ("_long", situation.long)):
            if match.topic is not None:
                rows["topic" + run] = ads.topic_signal[match.topic]
            if match.pattern is not None:
                rows["pattern" + run] = ads.pattern_signal[match.pattern]
        if searches := situation.short.interests.searches:
            rows["search"] = self._search_signal(situation.short.interests)
        if (ever := situation.long.interests.searches) and ever == searches:
            rows["search_long"] = rows["search"]
        elif ever:
            rows["search_long"] = self._search_signal(situation.long.interests)
        return rows

    def _search_signal(self, interests: Interests) -> Floats:
        affinity = paper.by_maximum(self._situation.search_affinity(interests).astype(np.float32))
        return min(1.0, max(interests.searches.values())) * affinity

    def _meaning_of(self, searches: Mapping[str, float]) -> Floats:
        """The searched words in the latent space. It fades as they do."""
        space = self._situation.knowledge.pages.space
        if not len(space.vocabulary):
            return np.zeros_like(self._situation.page.latent)
        places, known = locate(np.array([keyword_id(stem) for stem in searches], np.int32), space.vocabulary)
        weights = np.fromiter(searches.values(), np.float32)[known]
        meaning = (weights * space.idf[places[known]]) @ space.projection[places[known]]
        return _unit(meaning) * min(1.0, float(weights.max(initial=0)))
