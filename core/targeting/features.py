"""What the click model knows of one page view, before any one ad is looked at."""

import math
from collections.abc import Mapping

import numpy as np

from core.arrays import Floats
from core.content.weights import locate
from core.content.words import keyword_id
from core.targeting import paper
from core.targeting.situation import Situation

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
_GLANCE_S = 5  # added to each dwell, so that pages count alike where dwell is unknown or tiny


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
        self.short, self.long = situation.match("current"), situation.match("long_run")
        page, table, session = situation.page, situation.knowledge.clicks, situation.visitor.session
        short, long = self._reading() if len(situation.read.pages) > 1 else (page.subject, page.subject)
        visit = page.subject + long

        latent, subject, topics, learned = table.parts
        self.probes = np.zeros((len(PROBED), table.matrix.shape[1]), np.float32)
        self.probes[0, latent] = page.latent
        if searches := self.long.interests.searches:
            self.probes[1, latent] = meaning = self._meaning_of(searches)
            axes = situation.knowledge.pages.space.subject_axes
            visit += _SEARCH_PULL * float(np.linalg.norm(meaning)) * _unit(meaning[: len(axes)].dot(axes))
        self.subject = _unit(visit)
        self.probes[2:5, subject] = page.subject, short, long
        self.probes[5, topics] = page.topic_mix
        self.probes[6, learned] = self.subject

        self.rows = self._rows()
        self.counts: dict[str, Mapping[int, float]] = {
            "times_shown": {ad: math.log1p(times) for ad, times in session.times_shown.items()},
            "just_shown": session.fatigue,
            "clicked": {ad: min(clicks, 1.0) for ad, clicks in self.long.interests.clicks.items()},
        }

    def _rows(self) -> dict[str, Floats]:
        ads = self._situation.knowledge.ads
        rows = {"page_words": self._situation.page_lexical()}
        for run, match in (("", self.short), ("_long", self.long)):
            if match.topic is not None:
                rows["topic" + run] = ads.topic_signal[match.topic]
            if match.pattern is not None:
                rows["pattern" + run] = ads.pattern_signal[match.pattern]
            if searches := match.interests.searches:
                affinity = paper.by_maximum(self._situation.search_affinity(match.interests))
                rows["search" + run] = min(1.0, max(searches.values())) * affinity
        return rows

    def _reading(self) -> tuple[Floats, Floats]:
        """The mean subject of the pages read, short run and long. The open page counts as a typical one."""
        read, dwell_s = self._situation.read, self.long.interests.dwell_s
        open_page = self._situation.visitor.session.open_page
        stays = {id: (dwell_s.get(id, 0.0) + _GLANCE_S) ** 0.5 for id in read.ids if id != open_page}
        typical = sum(stays.values()) / len(stays)
        weights = [
            [pages.get(id, 0.0) * stays.get(id, typical) for id in read.ids]
            for pages in (self.short.interests.pages, self.long.interests.pages)
        ]
        means = np.array(weights, np.float32).dot([page.subject for page in read.pages])
        return _unit(means[0]), _unit(means[1])

    def _meaning_of(self, searches: Mapping[str, float]) -> Floats:
        """The searched words in the latent space. It fades as they do."""
        space = self._situation.knowledge.pages.space
        if not len(space.vocabulary):
            return np.zeros_like(self._situation.page.latent)
        places, known = locate(np.array([keyword_id(stem) for stem in searches], np.int32), space.vocabulary)
        weights = np.fromiter(searches.values(), np.float32)[known]
        meaning = (weights * space.idf[places[known]]) @ space.projection[places[known]]
        return _unit(meaning) * min(1.0, float(weights.max(initial=0)))
