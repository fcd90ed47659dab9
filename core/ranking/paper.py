"""Matching and ranking as in Dai, Dai and Sun (2009), II.E and II.F. See docs/internals/method.md."""

import numpy as np

from core.common.arrays import Floats
from core.common.settings.model import ModelSettings
from core.usage.visitor import Interests


def attention(interests: Interests) -> dict[int, float]:
    """Each page's weight times its share of the longest dwell: the paper's asi."""
    dwell_s = interests.dwell_s
    longest = max(dwell_s.values(), default=0.0) or 1.0
    return {page: weight * dwell_s.get(page, 0.0) / longest for page, weight in interests.pages.items()}


def match(affinities: Floats) -> int | None:
    """The nearest centroid, or None when no cosine is positive."""
    best = int(affinities.argmax()) if affinities.size else None
    return best if best is not None and affinities.item(best) > 0 else None


def by_maximum(signal: Floats) -> Floats:
    """A signal, or each row of them, scaled to at most 1 and at least 0."""
    top = signal.max(axis=-1, initial=0.0, keepdims=True)
    scaled: Floats = np.maximum(signal, 0) / np.where(top > 0, top, 1)
    return scaled


def relevance(
    model: ModelSettings, *, topic: Floats, search: Floats, strongest_search: float, pattern: Floats
) -> dict[str, Floats]:
    """The weighted terms ξ·cta, ψ·aq and ζ·csa, each first scaled by its own maximum."""
    return {
        "topic": model.topic_weight * by_maximum(topic),
        "search": model.search_weight * min(1.0, strongest_search) * by_maximum(search),
        "pattern": model.pattern_weight * by_maximum(pattern),
    }


def freshness(clicks: Floats, fatigue: Floats) -> Floats:
    """(1 − sa)(1 − asa): ads that were clicked, or shown lately, give way."""
    fresh: Floats = (1 - np.minimum(clicks, 1)) * (1 - fatigue)
    return fresh
