"""The `learned` policy: the click model applied to one page view."""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats
from core.learning.evidence import SUBJECT_SCALE
from core.learning.model import FEATURES, trait
from core.targeting.features import Features, Some
from core.targeting.situation import Situation

MAX_POSITION = 5  # later slots count as one


class Forecast(NamedTuple):
    """For some ads, in one slot."""

    log_odds: Floats
    features: Floats
    added: dict[str, Floats]  # to the log-odds, by what was learned of each ad
    base: float  # with the effects that all ads share


class Forecaster:
    def __init__(self, situation: Situation) -> None:
        knowledge, topic = situation.knowledge, situation.page.topic
        self._table, self._features = knowledge.clicks, Features(situation)
        place = self._features.long.pattern
        self.pattern = None if place is None else knowledge.patterns.ids[place]
        self._traits = {
            "ad_by_topic": trait("topic", None if topic is None else knowledge.pages.space.topics[topic].id),
            "ad_by_pattern": trait("pattern", self.pattern),
        }

    def forecast(self, some: Some, placement: str, position: int) -> Forecast:
        table, features = self._table, self._features.of(some)
        traits = (*self._traits.values(), trait("placement", placement), trait("position", position))
        base = table.base + sum(table.shared.get(id, 0.0) for id in traits)
        added = {"ad": table.appeal[some], "ad_by_subject": table.vectors[some] @ self._features.subject}
        for name, id in self._traits.items():
            if id in table.by_trait:
                added[name] = table.by_trait[id][some]
        return Forecast(sum(added.values(), table.weights @ features + base), features, added, base)

    def rough_log_odds(self) -> Floats:
        """For all ads, from a few rows of tables: enough to draw up a shortlist."""
        table, features = self._table, self._features
        odds: Floats = table.appeal + (table.base + table.doubt)
        for topic in (features.situation.page.topic, features.long.topic):
            if topic is not None:
                odds += table.by_topic[topic] / 2
        for id in self._traits.values():
            if id in table.by_trait:
                odds += table.by_trait[id]
        for name, values in features.by_words.items():
            odds += 3 * table.weight_of[name] * values  # words stand in for all that is finer than a topic
        return odds

    def signals(self, forecast: Forecast) -> dict[str, Floats]:
        """What each feature added to the log-odds."""
        weighted = dict(zip(FEATURES, self._table.weights[:, None] * forecast.features, strict=True))
        return weighted | {name: np.zeros_like(forecast.log_odds) for name in self._traits} | forecast.added

    def main_signal(self, forecast: Forecast, column: int) -> str:
        weighted = dict(
            zip(FEATURES, (self._table.weights * forecast.features[:, column]).tolist(), strict=True)
        )
        weighted.update((name, float(added[column])) for name, added in forecast.added.items())
        name = max(weighted, key=weighted.__getitem__)
        return name if weighted[name] > 0 else "chance"

    def packed(self, forecast: Forecast, column: int, click_rate: float) -> tuple[bytes, bytes]:
        """One ad's features and the visit's subject, as `Evidence` holds them."""
        numbers = np.empty(1 + len(FEATURES), "<f2")
        numbers[0], numbers[1:] = click_rate, forecast.features[:, column]
        return numbers.tobytes(), (self._features.subject * SUBJECT_SCALE).astype(np.int8).tobytes()
