"""What is believed about one visitor."""

from collections.abc import Iterable
from typing import Any

import msgspec

from core.audience.attributes import AGE, MINOR, UNKNOWN

Chances = dict[str, dict[str, float]]  # by attribute and class. An attribute that is unknown is absent.


class Prediction(msgspec.Struct, frozen=True):
    chances: Chances = {}
    minor: bool = False

    @classmethod
    def of(cls, chances: Chances, minor_probability: float, *, said_minor: bool = False) -> "Prediction":
        return cls(chances, said_minor or chances.get(AGE, {}).get(MINOR, 0) >= minor_probability)

    def described(self, attributes: Iterable[str]) -> dict[str, Any]:
        """For people: the likeliest class of each attribute, and the chances behind it."""
        likeliest = {name: max(chances, key=chances.__getitem__) for name, chances in self.chances.items()}
        return {
            "likeliest": dict.fromkeys(attributes, UNKNOWN) | likeliest,
            "probabilities": self.chances,
            "likely_minor": self.minor,
        }


NO_PREDICTION = Prediction()
