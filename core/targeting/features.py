"""What the click model knows of one page view."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from core.arrays import Floats, Ints
from core.content.weights import locate
from core.content.words import keyword_id
from core.learning.model import FEATURES
from core.targeting import paper
from core.targeting.situation import Situation

Some = Ints | slice  # places among the ads

_ROW = {name: row for row, name in enumerate(FEATURES)}
_GLANCE_S = 5  # added to each dwell, so that pages count alike where dwell is unknown or tiny


def _unit(vector: Floats) -> Floats:
    scaled: Floats = vector * (float(vector @ vector) or 1.0) ** -0.5
    return scaled


class Features:
    def __init__(self, situation: Situation) -> None:
        self.situation = situation
        self.short, self.long = situation.match("current"), situation.match("long_run")
        self._ads = situation.knowledge.ads
        page = situation.page.subject
        self._reading = self._read_subjects() if len(situation.read.pages) > 1 else (page, page)
        self.subject = _unit(page + self._reading[1])  # of the visit: the ads' learned vectors meet this

    def _read_subjects(self) -> tuple[Floats, Floats]:
        """The mean subject of the pages read, short run and long. The open page counts as a typical one."""
        read, dwell_s = self.situation.read, self.long.interests.dwell_s
        open_page = self.situation.visitor.session.open_page
        stays = {id: (dwell_s.get(id, 0.0) + _GLANCE_S) ** 0.5 for id in read.ids if id != open_page}
        typical = sum(stays.values()) / len(stays)
        weights = [
            [pages.get(id, 0.0) * stays.get(id, typical) for id in read.ids]
            for pages in (self.short.interests.pages, self.long.interests.pages)
        ]
        short, long = np.array(weights, np.float32) @ np.array([page.subject for page in read.pages])
        return _unit(short), _unit(long)

    @cached_property
    def by_words(self) -> dict[str, Floats]:
        """The features that come from the inverted index, over all ads."""
        found = {"page_words": self.situation.page_lexical()}
        for name, match in (("search", self.short), ("search_long", self.long)):
            if searches := match.interests.searches:
                affinity = self.situation.search_affinity(match.interests)
                found[name] = min(1.0, max(searches.values())) * paper.by_maximum(affinity)
        return found

    def of(self, some: Some) -> Floats:
        """A row for each of `FEATURES`, and a column for each of some ads."""
        ads, page, session = self._ads, self.situation.page, self.situation.visitor.session
        subjects, latent = ads.subjects[some], ads.latent[some]
        rows = np.zeros((len(FEATURES), len(subjects)), np.float32)
        rows[_ROW["page_meaning"]] = latent @ page.latent
        rows[_ROW["page_subject"]] = subjects @ page.subject
        rows[_ROW["page_topics"]] = ads.topic_mix[some] @ page.topic_mix
        for name, values in self.by_words.items():
            rows[_ROW[name]] = values[some]
        for run, match, reading in zip(("", "_long"), (self.short, self.long), self._reading, strict=True):
            rows[_ROW["reading" + run]] = subjects @ reading
            if match.topic is not None:
                rows[_ROW["topic" + run]] = ads.topic_signal[match.topic][some]
            if match.pattern is not None:
                rows[_ROW["pattern" + run]] = ads.pattern_signal[match.pattern][some]
        if searches := self.long.interests.searches:
            rows[_ROW["search_meaning"]] = latent @ self._meaning_of(searches)
        if session.times_shown:
            rows[_ROW["times_shown"]] = np.log1p(ads.spread(session.times_shown)[some])
        if session.fatigue:
            rows[_ROW["just_shown"]] = ads.spread(session.fatigue)[some]
        if clicks := self.long.interests.clicks:
            rows[_ROW["clicked"]] = np.minimum(ads.spread(clicks)[some], 1)
        return rows

    def _meaning_of(self, searches: Mapping[str, float]) -> Floats:
        """The searched words in the latent space. It fades as they do."""
        space = self.situation.knowledge.pages.space
        if not len(space.vocabulary):
            return np.zeros_like(self.situation.page.latent)
        places, known = locate(np.array([keyword_id(stem) for stem in searches], np.int32), space.vocabulary)
        weights = np.fromiter(searches.values(), np.float32)[known]
        meaning = (weights * space.idf[places[known]]) @ space.projection[places[known]]
        return _unit(meaning) * min(1.0, float(weights.max(initial=0)))
