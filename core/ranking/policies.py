"""The policies that don't learn: each gives every ad a score for one page view."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from core.common.arrays import Floats
from core.content.space import LEXICAL_SHARE
from core.ranking import paper
from core.ranking.context import RankingContext
from core.usage.visitor import Horizon


class Scores(NamedTuple):
    total: Floats  # never negative. About 1 for an ad that suits well, or under `learned` its click rate
    signals: dict[str, Floats]  # what each signal added
    factors: dict[str, Floats]  # what their sum was multiplied by


def by_paper(context: RankingContext, horizon: Horizon, rng: np.random.Generator) -> Scores:
    """The paper's rank, but for ep and ap: eligibility and priority are delivery's, under every policy."""
    models, signals = context.models, context.relevance(horizon)
    clicks, fatigue = context.interests(horizon).clicks, context.visitor.session.fatigue
    freshness = paper.freshness(models.ads.spread(clicks), models.ads.spread(fatigue))
    if not models.pages.space.topics:  # until there are topics, the page's own words stand in
        signals["page_words"] = context.page_lexical()
    relevance = models.model.relevance_floor + np.sum(list(signals.values()), axis=0)
    return Scores(freshness * relevance, signals, {"freshness": freshness})


def by_context(context: RankingContext, horizon: Horizon, rng: np.random.Generator) -> Scores:
    """The page against each ad's text and landing page. The visitor plays no part."""
    signals = {
        "page_meaning": 2 * (1 - LEXICAL_SHARE) * context.page_semantic(),
        "page_words": 2 * LEXICAL_SHARE * context.page_lexical(),
    }
    similarity = signals["page_meaning"] + signals["page_words"]
    return Scores(np.logaddexp(0, 10 * similarity) / 10, signals, {})  # positive, and in the same order


def by_rotation(context: RankingContext, horizon: Horizon, rng: np.random.Generator) -> Scores:
    chance = rng.random(len(context.models.ads))
    return Scores(chance, {"chance": chance}, {})


POLICIES: dict[str, Callable[[RankingContext, Horizon, np.random.Generator], Scores]] = {
    "paper": by_paper,
    "contextual": by_context,
    "rotation": by_rotation,
}
