"""What the click model knows of one page view, before any one ad is looked at."""

import math
from collections.abc import Mapping

import numpy as np

from core.common.arrays import Floats
from core.content.weights import locate
from core.content.words import keyword_id
from core.ranking import paper
from core.ranking.context import RankingContext

_IN_ITS_PLACE = 3  # what the reading gains on a page that says nothing
_PULLS = {"page_subject": 1.0, "reading": 1.0, "search_meaning": 4.0}  # on the visit's subject
_PULLS_OF_STRANGERS = _PULLS | {"reading": 0.0}  # that subject is logged, and a referrer must not be


def _unit(vector: Floats) -> Floats:
    scaled: Floats = vector * (float(vector.dot(vector)) or 1.0) ** -0.5
    return scaled


class Features:
    """An ad's features come in three forms, each the cheapest for its kind.

    `subjects` has a row for the page, each page read and the search. `shares` has, for each of those rows,
    the feature to which an ad's fit with it counts, and by how much. `rows` run over all the ads. `counts`
    are by ad id, for the few that the visitor has met.
    """

    def __init__(self, context: RankingContext) -> None:
        self._context = context
        page, session, interests = context.page, context.visitor.session, context.interests("long_run")
        read, weights = context.reading()
        subjects, self.shares = [page.subject, *read], [("page_subject", page.substance)]
        if weights:
            whole = (1 + _IN_ITS_PLACE * (1 - page.substance)) / max(sum(weights), 1)
            self.shares += [("reading", weight * whole) for weight in weights]
        words = context.page_lexical()
        self.rows = {"page_words": words if page.substance == 1 else words * page.substance}
        if searches := interests.searches:
            strength = min(1.0, max(searches.values()))
            subjects.append(self._subject_of(searches))
            self.shares.append(("search_meaning", strength))
            self.rows["search"] = strength * paper.by_maximum(context.search_affinity(interests))
        if (pattern := context.pattern("long_run")) is not None:
            self.rows["pattern"] = context.models.ads.pattern_signal[pattern]

        self.subjects = np.array(subjects, np.float32)
        self.subject = _unit(
            self.weighted(_PULLS_OF_STRANGERS if context.came_from else _PULLS).dot(self.subjects)
        )
        self.counts: dict[str, Mapping[int, float]] = {
            "times_shown": {ad: math.log1p(times) for ad, times in session.times_shown.items()},
            "clicked": {ad: min(clicks, 1.0) for ad, clicks in interests.clicks.items()},
        }

    def weighted(self, weights: Mapping[str, float]) -> Floats:
        """Over the rows of `subjects`, from weights by feature."""
        return np.array([weights[name] * share for name, share in self.shares], np.float32)

    def _subject_of(self, searches: Mapping[str, float]) -> Floats:
        space = self._context.models.pages.space
        places, known = locate(np.array([keyword_id(stem) for stem in searches], np.int32), space.vocabulary)
        weights = np.fromiter(searches.values(), np.float32)[known]
        meaning = (weights * space.idf[places[known]]) @ space.projection[places[known]]
        return _unit(meaning[: len(space.subject_axes)].dot(space.subject_axes))
