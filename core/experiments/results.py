"""From an experiment's sums to its report."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date
from functools import reduce
from typing import Any, NamedTuple

from msgspec import UNSET, Struct, UnsetType

from core.campaigns.rules import Experiment, Policy
from core.common.money import MILLION
from core.experiments import lift
from core.experiments.anova import Group, anova
from core.experiments.campaigns import CampaignResult, Counts, by_campaign, like_for_like
from core.experiments.lift import Lift
from core.experiments.units import Moments, Outcome

_SCALES = {"ctr": 1, "cpc": 1 / MILLION, "cpa": 1 / MILLION, "ecpm": 1000 / MILLION}
_NAMES = {"ctr": "CTR", "ecpm": "revenue per thousand"}


class ArmSums(NamedTuple):
    days: Mapping[date, Outcome]  # every event
    moments: Moments  # the events whose unit is known
    campaigns: Counts = {}  # the same events

    @property
    def total(self) -> Outcome:
        return reduce(Outcome.plus, self.days.values(), Outcome())


class _Figures(Struct, frozen=True, kw_only=True):
    impressions: int
    clicks: int
    verified_conversions: int
    spend: float
    ctr: float | None
    cpc: float | None
    cpa: float | None
    ecpm: float | None


class ArmResult(_Figures, frozen=True):
    id: str
    policy: Policy
    share: float
    units: int
    lift: dict[str, Lift | None]  # by metric
    verdict: str
    bookings_lift: Lift | None  # in CTR, comparing each booking with itself


class DayResult(_Figures, frozen=True):
    day: date
    arm: str


class Results(Struct, frozen=True):
    """With no experiment, it has only the first three."""

    winner: str | None
    summary: str
    arms: list[ArmResult]
    metric: str | UnsetType = UNSET
    confidence: float | UnsetType = UNSET
    sample_ratio_mismatch: bool | UnsetType = UNSET
    daily: list[DayResult] | UnsetType = UNSET
    anova: dict[str, dict[str, Any]] | UnsetType = UNSET
    notes: list[str] | UnsetType = UNSET
    campaigns: list[CampaignResult] | UnsetType = UNSET


def _ratio(outcome: Outcome, metric: str) -> float | None:
    top, bottom = (getattr(outcome, name) for name in lift.RATIOS[metric])
    return round(top / bottom * _SCALES[metric], 9) if bottom > 0 else None


def _figures(outcome: Outcome) -> dict[str, Any]:
    ratios = {metric: _ratio(outcome, metric) for metric in lift.RATIOS}
    return outcome._asdict() | {"spend": outcome.spend / MILLION} | ratios


def results(experiment: Experiment, sums: Sequence[ArmSums], bookings: Collection[str] = ()) -> Results:
    ids, moments = [arm.id for arm in experiment.arms], [arm.moments for arm in sums]
    campaigns = by_campaign(ids, [arm.campaigns for arm in sums], bookings)
    booked = [sum(c.arms[place].impressions for c in campaigns if c.is_booking) for place in range(len(ids))]
    mismatch = lift.split_is_broken(moments, booked, experiment.shares)
    best = None if mismatch else lift.winner(moments, experiment.metric)
    arms = [_arm(experiment, sums, place, bookings) for place in range(len(ids))]
    daily = [
        DayResult(day, id, **_figures(arm.days[day]))
        for day in sorted({day for arm in sums for day in arm.days})
        for id, arm in zip(ids, sums, strict=True)
        if day in arm.days
    ]
    notes = []
    if apart := sum(arm.total.impressions - arm.moments.sums.impressions for arm in sums):
        notes.append(
            f"{apart:,} impressions are in the totals but not in the lift, because their visitor can't be "
            "told: they were on sensitive pages, or the visitor was forgotten."
        )
    return Results(
        metric=experiment.metric,
        confidence=1 - lift.ERROR_RATE,
        winner=None if best is None else ids[best],
        sample_ratio_mismatch=mismatch,
        summary=_mismatch(arms) if mismatch else _summary(experiment.metric, arms, best) + _on_bookings(arms),
        arms=arms,
        daily=daily,
        anova={metric: table for metric in lift.RATIOS if (table := _anova(ids, sums, metric))},
        notes=notes,
        campaigns=campaigns,
    )


def _arm(experiment: Experiment, sums: Sequence[ArmSums], place: int, bookings: Collection[str]) -> ArmResult:
    arm, control, own = experiment.arms[place], sums[0].moments, sums[place].moments
    lifts = {name: lift.lift(control, own, name, len(sums) - 1) if place else None for name in lift.RATIOS}
    verdict = lift.verdict(lifts[experiment.metric]) if place else "control"
    share, figures = experiment.shares[place], _figures(sums[place].total)
    booked = (
        like_for_like(sums[0].campaigns, sums[place].campaigns, bookings, len(sums) - 1) if place else None
    )
    return ArmResult(arm.id, arm.policy, share, own.units, lifts, verdict, booked, **figures)


def _on_bookings(arms: Sequence[ArmResult]) -> str:
    return "".join(
        f" On the same bookings, {arm.id} changes CTR by {found.estimate:+.1%} "
        f"(between {found.low:+.1%} and {found.high:+.1%})."
        for arm in arms
        if (found := arm.bookings_lift)
    )


def _mismatch(arms: Sequence[ArmResult]) -> str:
    units = sum(arm.units for arm in arms)
    split = ", ".join(f"{a.id} has {a.units / units:.1%} for {a.share:.1%}" for a in arms)
    return (
        f"Sample-ratio mismatch: of the visitors and page views, {split}. Chance can't explain that, so no "
        "winner is named. Look for ads that fail to show in one arm, or a cache in front of /v1/decide."
    )


def _summary(metric: str, arms: Sequence[ArmResult], best: int | None) -> str:
    name, control = _NAMES[metric], arms[0].id
    if best == 0:
        return f"The control, {control}, beats every other arm on {name}."
    if best and (found := arms[best].lift[metric]):
        return (
            f"{arms[best].id} beats {control} on {name} by {found.estimate:.1%} "
            f"(between {found.low:.1%} and {found.high:.1%})."
        )
    if all(arm.verdict == "too_little_data" for arm in arms[1:]):
        need = "clicks" if metric == "ctr" else "revenue"
        return (
            f"There is too little data to compare {name}. Each arm needs {need} from at least "
            f"{lift.LEAST_UNITS} visitors or page views, and from more if a few of them dominate."
        )
    return f"No winner: there is too little data to say that any arm beats {control} on {name}."


def _anova(ids: Sequence[str], sums: Sequence[ArmSums], metric: str) -> dict[str, Any] | None:
    """None until every arm has the measure on two days."""
    values = [[v for day in arm.days.values() if (v := _ratio(day, metric)) is not None] for arm in sums]
    if min(map(len, values)) < 2:
        return None
    groups = [Group.of(days) for days in values]
    table = anova(groups)

    def row(group: Group) -> dict[str, Any]:
        return group._asdict() | {"standard_error": group.standard_error, "interval": group.interval}

    rows = [{"arm": id, **row(group)} for id, group in zip(ids, groups, strict=True)]
    return table._asdict() | {"arms": rows, "total": row(table.total)}
