"""The policies that don't learn: each gives every ad a score for one page view."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from core.arrays import Floats
from core.content.space import LEXICAL_SHARE
from core.targeting import paper
from core.targeting.situation import Situation
from core.targeting.visitor import Horizon


class Scores(NamedTuple):
    total: Floats  # never negative. About 1 for an ad that suits well, or under `learned` its click rate
    signals: dict[str, Floats]  # what each signal added
    factors: dict[str, Floats]  # what their sum was multiplied by


def by_paper(situation: Situation, horizon: Horizon, rng: np.random.Generator) -> Scores:
    """The paper's rank, but for ep and ap: eligibility and priority are delivery's, under every policy."""
    knowledge, signals = situation.knowledge, situation.relevance(horizon)
    clicks, fatigue = situation.match(horizon).interests.clicks, situation.visitor.session.fatigue
    freshness = paper.freshness(knowledge.ads.spread(clicks), knowledge.ads.spread(fatigue))
    if not knowledge.pages.space.topics:  # until there are topics, the page's own words stand in
        signals["page_words"] = situation.page_lexical()
    relevance = knowledge.model.relevance_floor + np.sum(list(signals.values()), axis=0)
    return Scores(freshness * relevance, signals, {"freshness": freshness})


def by_context(situation: Situation, horizon: Horizon, rng: np.random.Generator) -> Scores:
    """The page against each ad's text and landing page. The visitor plays no part."""
    signals = {
        "page_meaning": 2 * (1 - LEXICAL_SHARE) * situation.page_semantic(),
        "page_words": 2 * LEXICAL_SHARE * situation.page_lexical(),
    }
    similarity = signals["page_meaning"] + signals["page_words"]
    return Scores(np.logaddexp(0, 10 * similarity) / 10, signals, {})  # positive, and in the same order


def by_rotation(situation: Situation, horizon: Horizon, rng: np.random.Generator) -> Scores:
    chance = rng.random(len(situation.knowledge.ads))
    return Scores(chance, {"chance": chance}, {})


POLICIES: dict[str, Callable[[Situation, Horizon, np.random.Generator], Scores]] = {
    "paper": by_paper,
    "contextual": by_context,
    "rotation": by_rotation,
}
