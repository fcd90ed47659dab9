"""The `learned` policy: the click model applied to one page view."""

import math
import struct
from functools import cached_property
from operator import itemgetter

import msgspec
import numpy as np

from core.common.arrays import Floats, Ints
from core.content.ads import fit
from core.learning.decision_log import SUBJECT_SCALE
from core.learning.model import FEATURES, trait
from core.ranking.context import RankingContext
from core.ranking.features import BY_SUBJECT, Features

_NO_FEATURES = dict.fromkeys(FEATURES, 0.0)
_in_order = itemgetter(*FEATURES)
_pack = struct.Struct(f"<{1 + len(FEATURES)}e").pack


class ClickPrediction(msgspec.Struct, frozen=True, gc=False):
    """For one ad in one slot."""

    click_rate: float
    values: dict[str, float]  # of the terms that it has
    fits: dict[str, float]  # the same, before the page's substance has weighed them
    features: bytes  # this and the next as `DecisionLog` holds them
    subject: bytes


class ClickPredictor:
    def __init__(self, context: RankingContext) -> None:
        models, topic, pattern = context.models, context.page.topic, context.pattern("long_run")
        self._table = table = models.clicks
        self._features = features = Features(context)
        self._ads = models.ads
        self.pattern = None if pattern is None else models.patterns.ids[pattern]
        of_topic = trait("topic", None if topic is None else models.pages.space.topics[topic].id)
        of_pattern = trait("pattern", self.pattern)
        self._base: float = table.base + table.shared.get(of_topic, 0.0) + table.shared.get(of_pattern, 0.0)
        self._pulls = np.array([table.weights[name] for name in BY_SUBJECT], np.float32).dot(features.shares)

    def base(self, placement: str, position: int) -> float:
        """The log-odds that all ads share in a slot."""
        shared = self._table.shared
        return (
            self._base
            + shared.get(trait("placement", placement), 0)
            + shared.get(trait("position", position), 0)
        )

    @cached_property
    def _by_rows_and_counts(self) -> Floats:
        features, weights, met = self._features, self._table.weights, dict[int, float]()
        for name, counts in features.counts.items():
            for ad, count in counts.items():
                met[ad] = met.get(ad, 0.0) + weights[name] * count
        odds = self._ads.spread(met, np.float32)
        for name, row in features.rows.items():
            odds += weights[name] * row
        return odds

    def log_odds(self, some: Ints | slice) -> Floats:
        """What the features of some ads add to the base."""
        table, features = self._table, self._features
        odds: Floats = fit(self._ads.subjects[some].dot(features.subjects.T)).dot(self._pulls)
        odds += table.by_subject[some].dot(features.subject)
        odds += table.appeal[some]
        odds += self._by_rows_and_counts[some]
        return odds

    @cached_property
    def all_log_odds(self) -> Floats:
        return self.log_odds(slice(None))

    @cached_property
    def roughly(self) -> Floats:
        """`log_odds` plus uncertainty, for all ads, well enough for a shortlist."""
        towards = self._pulls.dot(self._features.subjects) / max(abs(float(self._pulls.sum())), 1e-6)
        odds: Floats = self._table.rough_slope.dot(towards)
        odds += self._table.rough_base
        odds += self._by_rows_and_counts
        return odds

    def signals(self) -> dict[str, Floats]:
        """What each feature adds to the base, for all ads."""
        table, features = self._table, self._features
        fits = features.shares.dot(fit(features.subjects.dot(self._ads.subjects.T)))
        values = dict(zip(BY_SUBJECT, fits, strict=True)) | features.rows
        values |= {name: self._ads.spread(counts) for name, counts in features.counts.items()}
        values |= {"ad": table.appeal, "ad_by_subject": table.by_subject.dot(features.subject)}
        nothing = np.zeros(len(self._ads))
        return {name: nothing + weight * values.get(name, 0) for name, weight in table.weights.items()}

    @cached_property
    def _logged_subject(self) -> bytes:
        return (self._features.subject * SUBJECT_SCALE).astype(np.int8).tobytes()

    def predict(self, ad: int, base: float) -> ClickPrediction:
        table, features, id = self._table, self._features, self._ads.ids[ad]
        fits = features.shares.dot(fit(features.subjects.dot(self._ads.subjects[ad])))
        values = dict(zip(BY_SUBJECT, fits.tolist(), strict=True))
        for name, row in features.rows.items():
            values[name] = row.item(ad)
        for name, counts in features.counts.items():
            if id in counts:
                values[name] = counts[id]
        values["ad"] = table.appeal.item(ad)
        values["ad_by_subject"] = float(table.by_subject[ad].dot(features.subject))
        odds = base + sum(table.weights[name] * value for name, value in values.items())
        rate = 0.5 + 0.5 * math.tanh(odds / 2)
        raw = dict(zip(BY_SUBJECT, (fits / features.wholes).tolist(), strict=True))
        return ClickPrediction(
            rate, values, values | raw, _pack(rate, *_in_order(_NO_FEATURES | values)), self._logged_subject
        )
