"""Future page views: how many each day brings, and a sample of them with the campaigns that each admits."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from core.campaigns.catalogue import Catalogue
from core.campaigns.schedule import Schedule, day_at, midnight
from core.common.arrays import Floats, Ints, Mask
from core.content.space import ConceptSpace
from core.planning.traffic import ReadPage, Traffic, ViewKind
from core.reporting.tallies import QUARTER_HOUR_S
from core.targeting.eligibility import Eligibility, Exclusion, Slot, TargetingContext

_QUARTERS = 96  # in a day
_POOL = 200_000  # page views drawn, of which a few thousand are kept
_WORK = 2_000_000  # page views kept, times campaigns, times days


class Day(NamedTuple):
    date: date
    views: Floats  # in each quarter of an hour, times the share of ads that are shown
    running: Mask  # by quarter and campaign


def coming_days(
    catalogue: Catalogue, traffic: Traffic, zone: ZoneInfo, now: float, last: date
) -> tuple[list[Day], Floats]:
    """The days from now to `last` on the clock of `zone`, and each campaign's traffic after them."""
    week = traffic.week(zone).repeat(4, axis=1) * traffic.shown / 4
    schedules, today = catalogue.schedules, day_at(now, zone)
    starts = np.array([midnight(s.start, s.zone) if s.start else -np.inf for s in schedules])
    ends = np.array([s.ends_at() or np.inf for s in schedules])
    dayparts = [Schedule(s.zone, None, None, s.hours, s.weekdays) for s in schedules]

    def times(day: date) -> Floats:
        start = datetime(day.year, day.month, day.day, tzinfo=zone)
        return np.array([(start + timedelta(minutes=15 * n + 7)).timestamp() for n in range(_QUARTERS)])

    @cache
    def is_open(daypart: Schedule, weekday: int) -> Mask:
        """One week stands for all. Another zone's change of clocks moves it by an hour at most."""
        day = last - timedelta((last.weekday() - weekday) % 7)
        return np.array([not daypart.rule_against(at) for at in times(day).tolist()])

    opened = np.array([[is_open(daypart, weekday) for daypart in dayparts] for weekday in range(7)])
    days = []
    for day in (today + timedelta(n) for n in range((last - today).days + 1)):
        at = times(day)
        ahead = ((at - now) / QUARTER_HOUR_S + 0.5).clip(0, 1)
        running = opened[day.weekday()].T & (starts <= at[:, None]) & (at[:, None] < ends)
        days.append(Day(day, week[day.weekday()] * ahead, running))
    weeks_left = (ends - np.maximum(starts, midnight(last + timedelta(1), zone))).clip(0, 1e11) / (7 * 86_400)
    return days, weeks_left * np.einsum("dq,dcq->c", week, opened)


class Sample(NamedTuple):
    quarters: Ints  # of the day
    weights: Floats  # each one's share of its quarter's page views
    admits: Mask  # by slot, page view and campaign
    pages_seen: int  # recent page views that the draft's page rules admit
    kinds_seen: int  # and that its other rules admit


def _spared(exclusions: Iterable[Exclusion], count: int) -> Mask:
    spared = np.ones(count, bool)
    for _, ruled_out in exclusions:
        spared &= ~ruled_out
    return spared


class Inventory:
    """A page view's page is taken to be independent of its reader and its slots."""

    def __init__(self, catalogue: Catalogue, space: ConceptSpace, traffic: Traffic) -> None:
        self._catalogue, self._rules = catalogue, Eligibility(catalogue, space)
        count = len(catalogue.campaigns)
        pages = traffic.pages or [ReadPage(1)]
        self._page_views = np.array([page.views for page in pages])
        self._by_page = np.array([self._admitted_on(page) for page in pages])
        self._kind_views = np.array(list(traffic.kinds.values()) or [1])
        self._hours = np.array([kind.hour for kind in traffic.kinds] or [0])
        admitted = cache(self._admitted_in)
        self._by_kind = [admitted(kind._replace(hour=0)) for kind in traffic.kinds] or [
            np.ones((1, count), bool)
        ]

    def _admitted_on(self, page: ReadPage) -> Mask:
        context = TargetingContext(url=page.url, sites=page.sites, note=page.note, title=page.title)
        return _spared(self._rules.of_page(context, page.topic, page.terms), len(self._catalogue.campaigns))

    def _admitted_in(self, kind: ViewKind) -> Mask:
        """By slot and campaign."""
        catalogue, rules = self._catalogue, self._rules
        admitted = np.zeros((len(kind.slots), len(catalogue.campaigns)), bool)
        for row, (placement, sizes) in zip(admitted, kind.slots, strict=True):
            row[catalogue.campaign_of[~rules.misfits(frozenset(sizes))]] = True
            row &= _spared(
                [
                    *rules.of_reader(kind.facts),
                    *rules.of_slot(Slot(placement=placement.lower(), values=None)),
                ],
                len(row),
            )
        return admitted

    def sample(self, draft: int, days: list[Day], zone: ZoneInfo, rng: np.random.Generator) -> Sample:
        """Most of it matches the draft, so that narrow targeting is measured as well as broad."""
        quarters = np.arange(_POOL) * _QUARTERS // _POOL
        pages = rng.choice(len(self._page_views), _POOL, p=self._page_views / self._page_views.sum())
        offset_s = midnight(days[-1].date, zone) % 86_400
        kinds = self._draw_kinds((offset_s + quarters * QUARTER_HOUR_S) // 3600 % 24, rng)
        on_page = self._by_page[:, draft]
        in_kind = np.array([admitted[:, draft].any() for admitted in self._by_kind])
        in_hours = np.any([day.running[:, draft] for day in days], axis=0)
        matches = on_page[pages] & in_kind[kinds] & in_hours[quarters]

        size = np.clip(_WORK // (len(self._catalogue.campaigns) * len(days)), 400, 6000)
        kept, weights = [], []
        for stratum, wanted in (
            (np.flatnonzero(matches), size * 2 // 3),
            (np.flatnonzero(~matches), size // 3),
        ):
            ordered = stratum[
                np.lexsort((kinds[stratum], quarters[stratum] // 16))
            ]  # spreads the picks evenly
            count = min(wanted, len(stratum))
            kept += [ordered[(2 * n + 1) * len(ordered) // (2 * count)] for n in range(count)]
            weights += [len(stratum) / max(count, 1) * _QUARTERS / _POOL] * count

        slots = [self._by_kind[kind] for kind in kinds[kept]]
        admits = np.zeros((max(map(len, slots)), len(kept), self._by_page.shape[1]), bool)
        for view, admitted in enumerate(slots):
            admits[: len(admitted), view] = admitted
        seen = int(self._page_views @ on_page), int(self._kind_views @ in_kind)
        return Sample(quarters[kept], np.array(weights), admits & self._by_page[pages[kept]], *seen)

    def _draw_kinds(self, hours: Floats, rng: np.random.Generator) -> Ints:
        """Each hour has readers of its own. One with few borrows ten page views' worth from the whole day."""
        kinds, views = np.zeros(len(hours), int), self._kind_views
        for hour in range(24):
            odds = views * ((self._hours == hour) + 10 / views.sum())
            kinds[hours == hour] = rng.choice(
                len(views), np.count_nonzero(hours == hour), p=odds / odds.sum()
            )
        return kinds
