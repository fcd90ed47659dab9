"""The click model, arranged over the ads that are served."""

import numpy as np

from core.common.arrays import Floats
from core.learning.model import APPEAL_DEVIATION, FEATURES, NEW_AD_VARIANCE, ClickModel, looked_up
from core.ranking.ads import AdTable

OF_EACH_AD = ("ad", "ad_by_subject")  # these are log-odds already

_MOST_TEACHERS = 500  # the ads of which most is known
_ALIKE = 0.6  # as a cosine of subjects
_DOUBT = 1.0  # counts beside the teachers, each of which counts at most 1


def _known(information: Floats) -> Floats:
    """The share of an ad's estimate that comes from its own clicks."""
    return information / (information + APPEAL_DEVIATION**-2)


def _inherited(model: ClickModel, ads: AdTable, own: Floats, known: Floats) -> Floats:
    """What each ad is taken to be before its own clicks: like the ads on its subject in where it is clicked,
    and in all things like the earlier ads that led to its landing page."""
    teachers = np.argsort(-known)[: min(_MOST_TEACHERS, np.count_nonzero(known))]
    weights = ((ads.subjects @ ads.subjects[teachers].T - _ALIKE) / (1 - _ALIKE)).clip(0) * known[teachers]
    weights[teachers, np.arange(len(teachers))] = 0
    inherited: Floats = weights @ own[teachers] / (weights.sum(axis=1, keepdims=True) + _DOUBT)
    for column, ids in ads.forebears.items():
        if (counts := looked_up(ids, model.ads, model.information)).any():
            inherited[column] = counts @ looked_up(ids, model.ads, model.vectors) / counts.sum()
    return inherited


class ClickTable:
    def __init__(self, model: ClickModel, ads: AdTable) -> None:
        ids = np.array(ads.ids, np.int64)
        self.version = model.version
        self.weights: dict[str, float] = dict(zip(FEATURES, model.weights.tolist(), strict=False))
        self.weights |= dict.fromkeys(OF_EACH_AD, 1.0)
        self.base: float = float(model.weights[len(FEATURES)]) + model.calibration.shift
        self.shared: dict[int, float] = dict(zip(model.keys.tolist(), model.effects.tolist(), strict=True))
        self.information = looked_up(ids, model.ads, model.information)
        self.uncertainty = (1 / NEW_AD_VARIANCE + self.information) ** -0.5

        own, known = looked_up(ids, model.ads, model.vectors), _known(self.information)
        vectors = own + (1 - known[:, None]) * _inherited(model, ads, own, known)
        self.appeal = vectors[:, 0].copy()
        self.vectors = np.hstack([ads.subjects, vectors[:, 1:]], dtype=np.float32)  # as read, and as learned
        # For a shortlist: about what each ad gains, as a line in the visit's subject.
        self.rough_slope = (
            vectors[:, 1:] + (self.weights["page_subject"] + self.weights["reading"]) * ads.subjects
        )
