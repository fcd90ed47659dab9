"""Comparing each campaign with itself in another arm, so that the mix of campaigns can't make a lift.

A reader sees several campaigns, so their click rates are not independent. Units are therefore dealt at random
into groups, and the variance is taken over the groups. That needs no sums for pairs of campaigns.
"""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from msgspec import Struct

from core.campaigns.rules import Experiment, Policy
from core.common.arrays import Floats, Ints
from core.common.ids import stable_id
from core.experiments import lift
from core.experiments.lift import Lift

GROUPS = 100

Counts = Mapping[str, Ints]  # an arm's, by campaign: a row of impressions and a row of clicks, by group


class InArm(Struct, frozen=True):
    arm: str
    impressions: int
    clicks: int
    ctr: float | None
    lift: Lift | None  # over the control


class CampaignResult(Struct, frozen=True):
    id: str
    is_booking: bool
    arms: list[InArm]


class BookingLift(Struct, frozen=True):
    """As its advertiser sees it."""

    campaign: str
    policy: Policy
    against: Policy
    lift: Lift


def group_of(unit: int) -> int:
    return stable_id("group", str(unit)) % GROUPS


def _log_rate(counts: Ints, weights: Floats) -> tuple[float, float] | None:
    """Of the campaigns' weighted click rate, with its variance. None while there is too little data."""
    shown, clicked = counts[:, 0], counts[:, 1]
    scale = weights / shown.sum(axis=1)
    clicks, expected = scale @ clicked, (scale * clicked.sum(axis=1) / shown.sum(axis=1)) @ shown
    total, groups = clicks.sum(), np.count_nonzero(counts.any(axis=(0, 1)))
    if total == 0 or round(total**2 / (clicks @ clicks), 6) < lift.LEAST_UNITS:
        return None
    return math.log(total), float(np.square((clicks - expected) / total).sum() * groups / (groups - 1))


def like_for_like(control: Counts, arm: Counts, ids: Collection[str], comparisons: int = 1) -> Lift | None:
    """The lift in these campaigns' click rate, with one mix in both arms: Mantel and Haenszel's."""
    both = [id for id in ids if all(id in each and each[id][0].any() for each in (control, arm))]
    if not both:
        return None
    sides = [np.array([each[id] for id in both]) for each in (control, arm)]
    weights = 1 / sum(1 / side[:, 0].sum(axis=1) for side in sides)
    base, level = (_log_rate(side, np.asarray(weights)) for side in sides)
    return lift.between(base, level, comparisons) if base and level else None


def by_campaign(
    arm_ids: Sequence[str], arms: Sequence[Counts], bookings: Collection[str]
) -> list[CampaignResult]:
    """Bookings come first."""

    def in_arm(id: str, place: int) -> InArm:
        impressions, clicks = arms[place][id].sum(axis=1).tolist() if id in arms[place] else (0, 0)
        found = like_for_like(arms[0], arms[place], [id], len(arms) - 1) if place else None
        return InArm(
            arm_ids[place], impressions, clicks, clicks / impressions if impressions else None, found
        )

    return [
        CampaignResult(id, id in bookings, [in_arm(id, place) for place in range(len(arms))])
        for id in sorted({id for arm in arms for id in arm}, key=lambda id: (id not in bookings, id))
    ]


def for_advertiser(experiment: Experiment, arms: Sequence[Counts], campaign: str) -> list[BookingLift]:
    """Each other policy against untargeted delivery if an arm has it, or else against the control's."""
    policies = [arm.policy for arm in experiment.arms]
    base = policies.index("rotation") if "rotation" in policies else 0
    others = {policy: policies.index(policy) for policy in policies if policy != policies[base]}
    return [
        BookingLift(campaign, policy, policies[base], found)
        for policy, place in others.items()
        if (found := like_for_like(arms[base], arms[place], [campaign], len(arms) - 1))
    ]
