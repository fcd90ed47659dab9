"""Comparing arms in ways that stay valid however often one looks.

A measure is a ratio of two sums over units, and the variance of its logarithm comes from the delta method
(Deng, Knoblich and Lu, 2018). The interval is Robbins's (1970) normal mixture with that variance put in: an
asymptotic confidence sequence (Waudby-Smith and others, 2024).
"""

import math
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from core.experiments.units import Moments

ERROR_RATE = 0.05  # over all looks and all arms
MISMATCH_RATE = 0.001
LEAST_UNITS = 10  # with fewer behind a sum, its variance can't be told
EXPECTED_LIFT = 0.2  # the mixture's standard deviation, as a log ratio. It sets the speed, not the error rate
_EVEN_ENOUGH = 0.05  # how far an arm may be from its share of the bookings' impressions

RATIOS = {
    "ctr": ("clicks", "impressions"),
    "cpc": ("spend", "clicks"),
    "cpa": ("spend", "verified_conversions"),
    "ecpm": ("spend", "impressions"),
}

Verdict = Literal["better", "worse", "undecided", "too_little_data"]


class Lift(Struct, frozen=True):
    """0.1 is 10% above the control."""

    estimate: float
    low: float
    high: float


def effective_units(arm: Moments, name: str) -> float:
    """Kish's count of the units behind a sum: 100 clicks by 100 visitors are 100, and by one are 1."""
    total: int = getattr(arm.sums, name)
    return total**2 / arm.product(name, name) if total > 0 else 0.0


def _log_ratio(arm: Moments, top: str, bottom: str) -> tuple[float, float]:
    """With its variance."""
    y, x = getattr(arm.sums, top), getattr(arm.sums, bottom)
    yy, xy, xx = arm.product(top, top), arm.product(top, bottom), arm.product(bottom, bottom)
    residuals = (yy * x * x - 2 * xy * x * y + xx * y * y) / (x * y) ** 2
    return math.log(y / x), residuals * arm.units / (arm.units - 1)


def lift(control: Moments, arm: Moments, metric: str, comparisons: int = 1) -> Lift | None:
    """None while there is too little data. `comparisons` arms share the error rate."""
    names = RATIOS[metric]
    if any(effective_units(each, name) < LEAST_UNITS for each in (control, arm) for name in names):
        return None
    return between(_log_ratio(control, *names), _log_ratio(arm, *names), comparisons)


def between(control: tuple[float, float], arm: tuple[float, float], comparisons: int) -> Lift:
    """Each side is the logarithm of a measure, and its variance."""
    (base, base_variance), (level, level_variance) = control, arm
    variance, margin = base_variance + level_variance, 0.0
    if variance:  # at one fixed price, there is none in the cost of a click
        prior = EXPECTED_LIFT**2
        evidence = math.log1p(prior / variance) + 2 * math.log(comparisons / ERROR_RATE)
        margin = math.sqrt(variance * (1 + variance / prior) * evidence)
    return Lift(*(math.expm1(level - base + step) for step in (0, -margin, margin)))


def verdict(found: Lift | None) -> Verdict:
    if found is None:
        return "too_little_data"
    return "better" if found.low > 0 else "worse" if found.high < 0 else "undecided"


def winner(arms: Sequence[Moments], metric: str) -> int | None:
    """The place of the arm that is surest to beat the control, or 0 if the control beats them all."""
    lifts = {place: lift(arms[0], arm, metric, len(arms) - 1) for place, arm in enumerate(arms) if place}
    if better := {place: found.low for place, found in lifts.items() if found and found.low > 0}:
        return max(better, key=better.__getitem__)
    return 0 if all(verdict(found) == "worse" for found in lifts.values()) else None


def mismatched(units: Sequence[int], shares: Sequence[float]) -> bool:
    """Whether chance can't explain the split: Lindon and Malek's (2022) sequential multinomial test."""
    concentration = 100
    log_odds = math.lgamma(concentration) - math.lgamma(concentration + sum(units))
    for count, share in zip(units, shares, strict=True):
        prior = concentration * share
        log_odds += math.lgamma(prior + count) - math.lgamma(prior) - count * math.log(share)
    return log_odds > -math.log(MISMATCH_RATE)


def split_is_broken(arms: Sequence[Moments], booked: Sequence[int], shares: Sequence[float]) -> bool:
    """`booked` are each arm's impressions of bookings.

    A unit counts once it has had an impression. Where bookings are most of those, a policy that gathers them
    on fewer readers has fewer units, and nothing is amiss while each arm delivers its share.
    """
    total = sum(booked)
    if 2 * total > sum(arm.sums.impressions for arm in arms) and all(
        abs(count / total / share - 1) <= _EVEN_ENOUGH for count, share in zip(booked, shares, strict=True)
    ):
        return False
    return mismatched([arm.units for arm in arms], shares)
