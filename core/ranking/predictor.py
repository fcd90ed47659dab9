"""The `learned` policy: the click model applied to one page view."""

import math
import struct
from functools import cached_property
from operator import itemgetter

import msgspec
import numpy as np

from core.common.arrays import Floats, Ints
from core.content.ads import fit
from core.content.space import SUBJECT_DIMENSIONS
from core.learning.decision_log import SUBJECT_SCALE
from core.learning.model import FEATURES, trait
from core.ranking.context import RankingContext
from core.ranking.features import Features

_SUBJECT, _LEARNED = slice(SUBJECT_DIMENSIONS), slice(SUBJECT_DIMENSIONS, None)  # of `ClickTable.vectors`
_REMEMBERED = 8  # predictions for a page
_NO_FEATURES = dict.fromkeys(FEATURES, 0.0)
_in_order = itemgetter(*FEATURES)
_pack = struct.Struct(f"<{1 + len(FEATURES)}e").pack


class ClickPrediction(msgspec.Struct, frozen=True, gc=False):
    """For one ad in one slot."""

    click_rate: float
    values: dict[str, float]  # of the terms that it has
    wholes: dict[str, float]  # what those that are fits would be, were the fit perfect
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
        self._pulls = features.weighted(table.weights)
        self._logged_subject = (features.subject * SUBJECT_SCALE).astype(np.int8).tobytes()
        self._by_rows = sum((table.weights[name] * row for name, row in features.rows.items()), table.appeal)
        columns = models.ads.columns
        for name, counts in features.counts.items():
            for ad, count in counts.items():
                if ad in columns:
                    self._by_rows[columns[ad]] += table.weights[name] * count

    def base(self, placement: str, position: int) -> float:
        """The log-odds that all ads share in a slot."""
        shared = self._table.shared
        return (
            self._base
            + shared.get(trait("placement", placement), 0)
            + shared.get(trait("position", position), 0)
        )

    def log_odds(self, some: Ints | slice) -> Floats:
        """What the features of some ads add to the base."""
        vectors = (
            self._table.vectors[some] if isinstance(some, slice) else self._table.vectors.take(some, axis=0)
        )
        # `dot` would first copy these columns, which is megabytes with thousands of ads.
        odds: Floats = fit(vectors[:, _SUBJECT] @ self._features.subjects.T).dot(self._pulls)
        odds += vectors[:, _LEARNED] @ self._features.subject
        odds += self._by_rows[some]
        return odds

    @cached_property
    def all_log_odds(self) -> Floats:
        return self.log_odds(slice(None))

    def roughly(self) -> Floats:
        """`log_odds` plus uncertainty, for all ads, well enough for a shortlist."""
        odds: Floats = self._table.rough_slope.dot(self._features.subject)
        odds += self._table.uncertainty
        odds += self._by_rows
        return odds

    def signals(self) -> dict[str, Floats]:
        """What each feature adds to the base, for all ads."""
        table, features = self._table, self._features
        values = features.rows | {name: self._ads.spread(counts) for name, counts in features.counts.items()}
        for (name, share), fits in zip(
            features.shares, fit(features.subjects.dot(self._ads.subjects.T)), strict=True
        ):
            values[name] = values.get(name, 0) + share * fits
        values |= {"ad": table.appeal, "ad_by_subject": table.vectors[:, _LEARNED] @ features.subject}
        nothing = np.zeros(len(self._ads))
        return {name: nothing + weight * values.get(name, 0) for name, weight in table.weights.items()}

    def predict(self, ad: int, base: float) -> ClickPrediction:
        table, features, id = self._table, self._features, self._ads.ids[ad]
        values, wholes, vector = dict[str, float](), dict[str, float](), table.vectors[ad]
        for (name, share), each in zip(
            features.shares, fit(features.subjects.dot(vector[_SUBJECT])).tolist(), strict=True
        ):
            values[name], wholes[name] = values.get(name, 0.0) + share * each, wholes.get(name, 0.0) + share
        for name, row in features.rows.items():
            values[name] = row.item(ad)
        for name, counts in features.counts.items():
            if id in counts:
                values[name] = counts[id]
        values["ad"], values["ad_by_subject"] = (
            table.appeal.item(ad),
            float(vector[_LEARNED].dot(features.subject)),
        )
        for name, value in values.items():
            base += table.weights[name] * value
        rate = 0.5 + 0.5 * math.tanh(base / 2)
        return ClickPrediction(
            rate, values, wholes, _pack(rate, *_in_order(_NO_FEATURES | values)), self._logged_subject
        )


class PagePredictor(ClickPredictor):
    """For all of a page's readers of whom nothing is known. It works each thing out once."""

    def __init__(self, context: RankingContext) -> None:
        super().__init__(context)
        self.all_log_odds = super().log_odds(slice(None))
        del self._by_rows
        self._predictions: dict[tuple[int, float], ClickPrediction] = {}

    def log_odds(self, some: Ints | slice) -> Floats:
        return self.all_log_odds[some]

    def roughly(self) -> Floats:
        return self.all_log_odds + self._table.uncertainty

    def predict(self, ad: int, base: float) -> ClickPrediction:
        if (known := self._predictions.get((ad, base))) is None:
            if len(self._predictions) >= _REMEMBERED:
                self._predictions.clear()
            known = self._predictions[ad, base] = super().predict(ad, base)
        return known
