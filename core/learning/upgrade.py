"""What release 0.1 learned and logged, in today's terms. It had more, and linear ones for subjects."""

import numpy as np
from msgspec.structs import replace

from core.common.arrays import Floats
from core.content.ads import fit
from core.learning.model import BASE, FEATURES, PRIOR, ClickModel

RELEASED = (
    "page_meaning", "page_subject", "page_topics", "page_words", "reading", "reading_long", "topic",
    "topic_long", "search", "search_long", "search_meaning", "pattern", "pattern_long", "times_shown",
    "just_shown", "clicked",
)  # fmt: skip
_RELEASED_BASE = -6.0
_SAME = {name: name for name in ("page_words", "search", "times_shown", "clicked")}
_SAME["pattern"] = "pattern_long"
_COSINES = ("page_subject", "search_meaning")


def upgraded(model: ClickModel) -> ClickModel:
    """All that it knows of ads and slots stays. A term whose meaning has changed starts from its prior."""
    if len(model.weights) == len(PRIOR.weights):
        return model
    *old, base, imported_base = model.weights.tolist()
    kept = [
        old[RELEASED.index(_SAME[name])] if name in _SAME else prior.mean for name, prior in FEATURES.items()
    ]
    return replace(model, weights=np.array([*kept, base + BASE.mean - _RELEASED_BASE, imported_base]))


def current_features(logged: bytes) -> bytes:
    """Those of a `DecisionLog`."""
    if len(logged) != 2 * (1 + len(RELEASED)):
        return logged
    numbers: Floats = np.frombuffer(logged, "<f2")
    old = dict(zip(RELEASED, numbers[1:], strict=True))
    values = {name: old[former] for name, former in _SAME.items()} | {
        name: fit(old[name]) for name in _COSINES
    }
    return np.array([numbers[0], *(values.get(name, 0) for name in FEATURES)], "<f2").tobytes()
