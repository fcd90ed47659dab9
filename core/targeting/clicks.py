"""The click model, arranged over the ads that are served."""

import numpy as np

from core.arrays import Floats, Ints
from core.learning.model import ALL_ADS, FEATURES, NEW_AD_VARIANCE, NO_TRAIT, ClickModel, looked_up
from core.targeting.ads import AdTable

_BY_PAGE = ("page_meaning", "page_subject", "page_topics", "reading", "reading_long")


class ClickTable:
    def __init__(self, model: ClickModel, ads: AdTable) -> None:
        ids = np.array(ads.ids, np.int64)
        self.version = model.version
        self.weights = model.weights[: len(FEATURES)].astype(np.float32)
        self.weight_of = dict(zip(FEATURES, self.weights.tolist(), strict=True))
        self.base = float(model.weights[len(FEATURES)])
        vectors = looked_up(ids, model.ads, model.vectors)
        self.appeal, self.vectors = vectors[:, 0].copy(), vectors[:, 1:].copy()
        self.doubt = (1 / NEW_AD_VARIANCE + looked_up(ids, model.ads, model.information)) ** -0.5

        owners, real = model.keys ^ model.traits, model.traits != NO_TRAIT
        shared = real & (owners == ALL_ADS)
        self.shared = dict(zip(model.traits[shared].tolist(), model.effects[shared].tolist(), strict=True))
        self.by_trait = _by_trait(ids, owners[real], model.traits[real], model.effects[real])

        # Topics x ads: about what each ad would score on a page that is typical of a topic.
        likeness = sum(self.weight_of[name] for name in _BY_PAGE)
        self.by_topic = ads.topic_subjects @ (likeness * ads.subjects + self.vectors).T


def _by_trait(ids: Ints, owners: Ints, traits: Ints, effects: Floats) -> dict[int, Floats]:
    """For each topic and pattern, its effect on each ad."""
    order = np.argsort(ids)
    served = np.isin(owners, ids)
    names, rows = np.unique(traits[served], return_inverse=True)
    table = np.zeros((len(names), len(ids)), np.float32)
    table[rows, order[ids[order].searchsorted(owners[served])]] = effects[served]
    return dict(zip(names.tolist(), table, strict=True))
