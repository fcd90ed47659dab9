"""Dividing an amount of money with nothing lost."""

from collections.abc import Mapping
from typing import TypeVar

Key = TypeVar("Key", str, int)


def shares(amount: int, weights: Mapping[Key, int]) -> dict[Key, int]:
    """Whole parts in proportion to weights with a sum. What rounding leaves goes to the largest remainders.

    A negative amount is divided as its opposite is, so a credit takes back exactly what a charge gave.
    """
    total, sign = sum(weights.values()), -1 if amount < 0 else 1
    parts = {key: divmod(abs(amount) * weight, total) for key, weight in weights.items()}
    left = abs(amount) - sum(whole for whole, _ in parts.values())
    rounded_up = set(sorted(parts, key=lambda key: (-parts[key][1], key))[:left])
    return {key: sign * (whole + (key in rounded_up)) for key, (whole, _) in parts.items()}
