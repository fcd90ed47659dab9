"""What recent traffic was like, in counts that name nobody."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from core.campaigns.dimensions import Facts, countable
from core.campaigns.placements import Channel
from core.common.arrays import Floats
from core.content.pages import Page
from core.targeting.eligibility import TargetingContext

MAX_SLOTS = 8  # of a page view; the planner leaves later ones out
RECENT_VIEWS = 400  # by which the present level of traffic is judged

_WEEK_HOURS = 7 * 24
_ROOM_STEP = 20  # pixels
_FLOOR_STEP = 1.2  # a ratio
_SURGE = 2  # times the median of the same hour on other days
_STEP, _LASTING_DAYS = 3, 3  # traffic this many times what it was, for this long, has changed for good
_CHANCE = 2.5  # standard errors; a weekday that differs by less is like the others
_SENDING_HOURS = 6  # by which a newsletter may be sent earlier or later than in other weeks
_USUAL_VIEWS = 50  # with which a weekday's level is shrunk toward the others'


class SlotKind(NamedTuple):
    placement: str
    sizes: tuple[str, ...] = ()
    width: int | None = None
    height: int | None = None
    channel: Channel = "web"

    @classmethod
    def of(
        cls,
        placement: str,
        sizes: tuple[str, ...],
        width: float | None,
        height: float | None,
        channel: Channel = "web",
    ) -> "SlotKind":
        """Its room is rounded, or each reader's window would be a kind of its own."""
        wide, high = (
            None if each is None else min(round(each / _ROOM_STEP) * _ROOM_STEP, 1000)
            for each in (width, height)
        )
        return cls(placement, sizes, wide, high, channel)


class ViewKind(NamedTuple):
    """What rules can ask of a page view, apart from its page and its key-values."""

    hour: int  # of the day, in UTC
    facts: Facts
    slots: tuple[SlotKind, ...]

    def tidied(self) -> "ViewKind":
        """Without whatever else a header held."""
        return self._replace(facts=countable(self.facts))


def _is_mostly_mail(kinds: Mapping[ViewKind, int]) -> bool:
    by_mail = sum(views for kind, views in kinds.items() if any(s.channel == "email" for s in kind.slots))
    return 2 * by_mail > sum(kinds.values())


def rounded_floor(floor: float) -> int:
    """In millionths, to a few dozen values."""
    return round(_FLOOR_STEP ** round(math.log(floor, _FLOOR_STEP))) if floor >= 1 else 0


class ReadPage(NamedTuple):
    views: int
    page: Page
    context: TargetingContext


@dataclass(frozen=True)
class Traffic:
    hourly: Mapping[float, float]  # page views, by the hour's start; hours missing between them had none
    pages: Sequence[ReadPage]
    kinds: Mapping[ViewKind, int] = field(default_factory=dict)  # empty until the tag has run
    is_imported: bool = False  # `hourly` and `pages` are from logs
    asking: float = 1.0  # the share of live page views that have slots; `hourly` counts only those
    shown: float = 1.0  # the share of served ads that became impressions
    floors: Mapping[str, Mapping[int, int]] = field(default_factory=dict)  # slots, by placement and floor
    viewability: dict[str, float] = field(default_factory=dict)  # these two as in `DeliveryPlan`
    order_rates: dict[str, dict[int, float]] = field(default_factory=dict)

    @staticmethod
    def whole_hours(
        views: Mapping[float, float], began: float, now: float, kinds: Mapping[ViewKind, int]
    ) -> dict[float, float]:
        """Of live views by hour. Until there is a whole hour, the pace so far stands for one."""
        if _is_mostly_mail(kinds):  # an issue's first hour is its largest, and its pace will not last
            return dict(views)
        first = min(views, default=now)
        whole = {at: count for at, count in views.items() if first < at <= now - 3600}
        if whole or not views:
            return Traffic.since_last_step(whole)
        return {first: sum(views.values()) * 3600 / max(now - max(first, began), 600)}

    @staticmethod
    def since_last_step(hourly: Mapping[float, float]) -> dict[float, float]:
        """Without the trial views before a launch, or the days before traffic changed for good."""
        if not hourly:
            return {}
        last = max(hourly)
        days = np.bincount(
            [int((last - at) // 86_400) for at in hourly], list(hourly.values())
        )  # latest first
        for kept in range(1, len(days)):
            lately, before = days[:kept], days[kept:]
            is_launch = before.max() < min(_USUAL_VIEWS, lately.min() / 20)
            is_step = min(kept, len(before) - 1) >= _LASTING_DAYS and (
                lately.min() > _STEP * before.max() or _STEP * lately.max() < before[:-1].min()
            )
            if is_launch or is_step:
                return {at: views for at, views in hourly.items() if last - at < kept * 86_400}
        return dict(hourly)

    @property
    def days(self) -> float:
        return (max(self.hourly) - min(self.hourly) + 3600) / 86_400 if self.hourly else 0.0

    @property
    def has_daily_curve(self) -> bool:
        return self.days >= 23 / 24 and any(self.hourly.values())

    def week(self, zone: ZoneInfo) -> Floats:
        """Page views an hour, by weekday and hour. It is flat until a whole day has been seen, and with no
        traffic at all it is 1."""
        if not any(self.hourly.values()):
            return np.ones((7, 24))
        first = min(self.hourly)
        views = np.bincount([round((at - first) / 3600) for at in self.hourly], list(self.hourly.values()))
        if not self.is_imported and _is_mostly_mail(self.kinds):
            return _week_of_issues(views.astype(float), first, zone)
        if not self.has_daily_curve:
            return np.full((7, 24), views.mean())
        moments = [datetime.fromtimestamp(first + 3600 * n + 1800, zone) for n in range(len(views))]
        days, hours = np.array([(moment.weekday(), moment.hour) for moment in moments]).T
        # One surge is no pattern, so each hour is cut to a multiple of what is usual at that time of day,
        # or of what the same hour of another week had.
        usual = np.array([np.median(views[hours == hour] if hour in hours else views) for hour in range(24)])
        weeks_apart = np.pad(views, _WEEK_HOURS)
        known = np.max([usual[hours], weeks_apart[: len(views)], weeks_apart[2 * _WEEK_HOURS :]], axis=0)
        views = np.minimum(views, _SURGE * known + 3 * np.sqrt(known + 1))
        by_hour = np.array(
            [views[hours == hour].mean() if hour in hours else usual[hour] for hour in range(24)]
        )
        # A day that is not over says nothing of its weekday, or a surge would raise that very day's quotas.
        whole = slice(len(views) - (hours[-1] + 1) % 24)
        seen, expected = (np.bincount(days[whole], each[whole], 7) for each in (views, by_hour[hours]))
        prior = _USUAL_VIEWS + 2 * by_hour.mean()
        change, noise = np.log((seen + prior) / (expected + prior)), _CHANCE / np.sqrt(expected + 1)
        change *= 1 - (noise / np.maximum(abs(change), noise)) ** 2
        curve: Floats = np.outer(np.exp(change), by_hour + by_hour.mean() / 1000)
        return curve


def _week_of_issues(views: Floats, first: float, zone: ZoneInfo) -> Floats:
    """Each hour's mean, since a newsletter's surges are its pattern. A lone issue is taken to be weekly."""
    hours = range(-_SENDING_HOURS, len(views) + _SENDING_HOURS)
    moments = (datetime.fromtimestamp(first + 3600 * n + 1800, zone) for n in hours)
    cells = [24 * moment.weekday() + moment.hour for moment in moments]
    sums = np.bincount(cells, np.pad(views, _SENDING_HOURS), _WEEK_HOURS)
    means = sums / np.bincount(cells, minlength=_WEEK_HOURS).clip(1)
    curve: Floats = (means + means.mean() / 1000).reshape(7, 24)
    return curve


class Recent(NamedTuple):
    """The latest live page views, `RECENT_VIEWS` at most."""

    views: int = 0
    since: float = 0.0
    position: int = 0  # grows with each page view that is stored
