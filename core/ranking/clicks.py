"""The click model, arranged over the ads that are served."""

from itertools import accumulate, pairwise

import numpy as np

from core.common.arrays import Floats, Ints
from core.learning.model import ALL_ADS, FEATURES, NEW_AD_VARIANCE, NO_TRAIT, ClickModel, looked_up
from core.ranking.ads import AdTable

_BY_PAGE = ("page_meaning", "page_subject", "page_topics", "reading", "reading_long")
_OF_EACH_AD = ("ad", "ad_by_subject", "ad_by_pattern")  # these are log-odds already


class ClickTable:
    def __init__(self, model: ClickModel, ads: AdTable) -> None:
        ids = np.array(ads.ids, np.int64)
        self.version = model.version
        self.weights: dict[str, float] = dict(zip(FEATURES, model.weights.tolist(), strict=False))
        self.weights |= dict.fromkeys(_OF_EACH_AD, 1.0)
        self._weights_of: dict[tuple[str, ...], Floats] = {}
        self.base: float = float(model.weights[len(FEATURES)]) + model.calibration.shift
        vectors = looked_up(ids, model.ads, model.vectors)
        self.appeal = vectors[:, 0].copy()
        parts = ads.latent, ads.subjects, ads.topic_mix, vectors[:, 1:]
        self.matrix = np.hstack(parts, dtype=np.float32)
        self.parts = [slice(*ends) for ends in pairwise(accumulate((p.shape[1] for p in parts), initial=0))]
        self.uncertainty = (1 / NEW_AD_VARIANCE + looked_up(ids, model.ads, model.information)) ** -0.5

        owners, real = model.keys ^ model.traits, model.traits != NO_TRAIT
        shared = real & (owners == ALL_ADS)
        self.shared: dict[int, float] = dict(
            zip(model.traits[shared].tolist(), model.effects[shared].tolist(), strict=True)
        )
        self.by_trait = _by_trait(ids, owners[real], model.traits[real], model.effects[real])

        # Half of what each ad would bid, in log-odds, on a page that is typical of a topic, or of none.
        likeness = sum(self.weights[name] for name in _BY_PAGE)
        typical = ads.topic_subjects @ (likeness * ads.subjects + vectors[:, 1:]).T
        typical += (self.weights["topic"] + self.weights["topic_long"]) * ads.topic_signal
        hoped = self.appeal + self.uncertainty
        self.by_topic: dict[int | None, Floats] = {None: hoped / 2}
        self.by_topic |= enumerate((typical + hoped) / 2)

    def weights_of(self, names: tuple[str, ...]) -> Floats:
        if names not in self._weights_of:
            self._weights_of[names] = np.array([self.weights[name] for name in names], np.float32)
        return self._weights_of[names]


def _by_trait(ids: Ints, owners: Ints, traits: Ints, effects: Floats) -> dict[int, Floats]:
    """For each pattern, its effect on each ad."""
    order = np.argsort(ids)
    served = np.isin(owners, ids)
    names, rows = np.unique(traits[served], return_inverse=True)
    table = np.zeros((len(names), len(ids)), np.float32)
    table[rows, order[ids[order].searchsorted(owners[served])]] = effects[served]
    return dict(zip(names.tolist(), table, strict=True))
