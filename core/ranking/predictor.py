"""The `learned` policy: the click model applied to one page view."""

import math
import struct
from functools import cached_property
from operator import itemgetter

import msgspec
import numpy as np

from core.common.arrays import Floats, Ints
from core.learning.decision_log import SUBJECT_SCALE
from core.learning.model import FEATURES, trait
from core.ranking.context import RankingContext
from core.ranking.features import PROBED, Features

_WORDS_FOR_MEANING = 3  # in a rough score, the weight that shared words take over from the latent cosines
_UNRELATED = 0.25  # texts on different subjects often have a latent cosine of this much
_LEAST_REASON = {name: _UNRELATED for name in PROBED if name != "ad_by_subject"}
_NO_FEATURES = dict.fromkeys(FEATURES, 0.0)
_in_order = itemgetter(*FEATURES)
_pack = struct.Struct(f"<{1 + len(FEATURES)}e").pack


class ClickPrediction(msgspec.Struct, frozen=True, gc=False):
    """For one ad in one slot."""

    click_rate: float
    reasons: dict[str, float]  # what each feature added, of those that the ad really has
    features: bytes  # this and the next as `DecisionLog` holds them
    subject: bytes


class ClickPredictor:
    def __init__(self, context: RankingContext) -> None:
        models, topic = context.models, context.page.topic
        self._table = table = models.clicks
        self._features = features = Features(context)
        self._ads, self._topics = models.ads, (topic, context.long.topic)
        pattern = context.long.pattern
        self.pattern = None if pattern is None else models.patterns.ids[pattern]
        of_topic = trait("topic", None if topic is None else models.pages.space.topics[topic].id)
        of_pattern = trait("pattern", self.pattern)
        self._base: float = table.base + table.shared.get(of_topic, 0.0) + table.shared.get(of_pattern, 0.0)
        self._rows = features.rows | {"ad": table.appeal}
        if of_pattern in table.by_trait:
            self._rows["ad_by_pattern"] = table.by_trait[of_pattern]
        met: dict[int, float] = {}
        for name, counts in features.counts.items():
            weight = table.weights[name]
            for ad, count in counts.items():
                met[ad] = met.get(ad, 0.0) + weight * count
        self._met = models.ads.spread(met, np.float32)  # what `features.counts` add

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
        table = self._table
        vectors = table.matrix[some] if isinstance(some, slice) else table.matrix.take(some, axis=0)
        odds: Floats = vectors.dot(table.weights_of(PROBED).dot(self._features.probes))
        rows = np.concatenate([row[some] for row in self._rows.values()]).reshape(len(self._rows), -1)
        odds += table.weights_of(tuple(self._rows)).dot(rows)
        odds += self._met[some]
        return odds

    @cached_property
    def all_log_odds(self) -> Floats:
        return self.log_odds(slice(None))

    def roughly(self) -> Floats:
        """`log_odds` plus uncertainty, for all ads, well enough for a shortlist."""
        table, rows = self._table, self._rows
        odds: Floats = (table.weights["page_words"] + _WORDS_FOR_MEANING) * rows["page_words"]
        odds += self._met
        for topic in self._topics:
            odds += table.by_topic[topic]
        for name in ("search", "search_long", "pattern_long"):
            if name in rows:
                odds += table.weights[name] * rows[name]
        if "ad_by_pattern" in rows:
            odds += rows["ad_by_pattern"]
        return odds

    def signals(self) -> dict[str, Floats]:
        """What each feature adds to the base, for all ads."""
        table, features = self._table, self._features
        values = dict(zip(PROBED, features.probes.dot(table.matrix.T), strict=True)) | self._rows
        values |= {name: self._ads.spread(counts) for name, counts in features.counts.items()}
        nothing = np.zeros(len(self._ads))
        return {name: nothing + weight * values.get(name, 0) for name, weight in table.weights.items()}

    def predict(self, ad: int, base: float) -> ClickPrediction:
        table, features, id = self._table, self._features, self._ads.ids[ad]
        values = dict(zip(PROBED, features.probes.dot(table.matrix[ad]).tolist(), strict=True))
        for name, row in self._rows.items():
            values[name] = row.item(ad)
        for name, counts in features.counts.items():
            if id in counts:
                values[name] = counts[id]
        odds, reasons, weights = base, {}, table.weights
        for name, value in values.items():
            odds += (added := weights[name] * value)
            if added > 0 and value > _LEAST_REASON.get(name, 0):
                reasons[name] = added
        rate = 0.5 + 0.5 * math.tanh(odds / 2)
        numbers = _pack(rate, *_in_order(_NO_FEATURES | values))
        return ClickPrediction(
            rate, reasons, numbers, (features.subject * SUBJECT_SCALE).astype(np.int8).tobytes()
        )
