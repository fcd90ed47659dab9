"""The `learned` policy: the click model applied to one page view."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints
from core.learning.evidence import SUBJECT_SCALE
from core.learning.model import FEATURES, trait
from core.targeting.features import PROBED, Features
from core.targeting.situation import Situation


class Forecast(NamedTuple):
    """For one ad in one slot."""

    click_rate: float
    signals: dict[str, float]  # what each added to the base's log-odds
    features: bytes  # this and the next as `Evidence` holds them
    subject: bytes


class Forecaster:
    def __init__(self, situation: Situation) -> None:
        knowledge, topic = situation.knowledge, situation.page.topic
        self._table = table = knowledge.clicks
        self._features = features = Features(situation)
        self._ads, self._topics = knowledge.ads, (topic, features.long.topic)
        self.pattern = (
            None if features.long.pattern is None else knowledge.patterns.ids[features.long.pattern]
        )
        traits = {
            "ad_by_topic": trait("topic", None if topic is None else knowledge.pages.space.topics[topic].id),
            "ad_by_pattern": trait("pattern", self.pattern),
        }
        self._base: float = table.base + sum(table.shared.get(id, 0.0) for id in traits.values())
        effects = {name: table.by_trait[id] for name, id in traits.items() if id in table.by_trait}
        self._rows = features.rows | effects | {"ad": table.appeal}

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
        query = self._table.weights_of(PROBED).dot(self._features.probes)
        odds: Floats = self._table.matrix[some].dot(query) + self._unprobed[some]
        return odds

    @cached_property
    def _unprobed(self) -> Floats:
        """For all ads, the part of `log_odds` that needs no product with each ad's vectors."""
        table, columns = self._table, self._ads.columns
        odds: Floats = table.weights_of(tuple(self._rows)).dot(
            np.array(list(self._rows.values()), np.float32)
        )
        for name, counts in self._features.counts.items():
            for ad, count in counts.items():
                if ad in columns:
                    odds[columns[ad]] += table.weights[name] * count
        return odds

    def roughly(self) -> Floats:
        """`log_odds` for all ads, well enough for a shortlist. Shared words stand in for fine meaning."""
        odds: Floats = self._unprobed + 3 * self._rows["page_words"]
        for topic in self._topics:
            if topic is not None:
                odds += self._table.by_topic[topic]
        return odds

    def forecast(self, ad: int, base: float) -> Forecast:
        table, features, id = self._table, self._features, self._ads.ids[ad]
        values = dict.fromkeys(table.weights, 0.0)
        values.update(zip(PROBED, features.probes.dot(table.matrix[ad]).tolist(), strict=True))
        values.update({name: row.item(ad) for name, row in self._rows.items()})
        values.update({name: counts.get(id, 0.0) for name, counts in features.counts.items()})
        signals = {name: table.weights[name] * value for name, value in values.items()}
        rate = 0.5 + 0.5 * math.tanh((base + sum(signals.values())) / 2)
        numbers = np.array([rate, *(values[name] for name in FEATURES)], "<f2")
        subject = (features.subject * SUBJECT_SCALE).astype(np.int8)
        return Forecast(rate, signals, numbers.tobytes(), subject.tobytes())
