"""A sample of the coming page views: which campaigns each slot admits, and how often they would be clicked.

A page view's page is taken to be independent of its reader and its slots.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple

from core.campaigns.rules import RankingPolicy
from core.common.arrays import Floats, Ints, Mask
from core.planning.timeline import PARTS_OF_DAY, part_of_day
from core.planning.traffic import SlotKind, Traffic, ViewKind
from core.ranking.ranker import EVERY_AD, ClickRates, Ranker
from core.ranking.snapshot import Snapshot
from core.targeting.eligibility import Exclusion, Slot, TargetingContext

MOST_VIEWS, FEWEST_VIEWS = 2400, 120

_WORK = 1_500_000  # slots times ads
_ANY_VIEW = ViewKind(0, (), (SlotKind(""),))  # until the tag has run
_BORROWED_VIEWS = 10  # by each part of the day, from the whole day


class Rates(NamedTuple):
    """By slot and campaign, for the campaign's best ad there."""

    expected: Floats
    hoped: Floats


@dataclass(frozen=True)
class Sample:
    """Arrays run over its slots. Those of one page view are next to each other."""

    snapshot: Snapshot
    traffic: Traffic
    views: Ints
    pages: Ints  # places in `traffic.pages`
    slots: Sequence[Slot]
    parts: Ints  # of the day
    weights: Floats  # how many such slots there are for each page view, in that part of the day
    fits: Mask  # by slot and ad
    admits: Mask  # by slot and campaign
    pages_seen: Ints  # by campaign: the recent page views that its page rules admit
    kinds_seen: Ints  # and those that its other rules admit

    @cached_property
    def floors(self) -> Floats:
        return np.array([slot.floor for slot in self.slots])

    @cached_property
    def reserves(self) -> Floats:
        return np.array([slot.reserve for slot in self.slots])

    @cached_property
    def placements(self) -> tuple[list[str], Ints]:
        """Their names, and each slot's place among them."""
        names, places = np.unique([slot.placement for slot in self.slots], return_inverse=True)
        return names.tolist(), places

    @cached_property
    def per_page(self) -> Floats:
        """The slots that each campaign can fill on one page. No ad fills two, and every cap holds."""
        campaigns = self.snapshot.catalogue.campaigns
        return np.array(
            [min(filter(None, (np.inf if c.roadblock else len(c.ads), *astuple(c.caps)))) for c in campaigns],
            float,
        )

    @cached_property
    def _firsts(self) -> Ints:
        return np.flatnonzero(np.diff(self.views, prepend=-1))

    @property
    def most_slots(self) -> int:
        return int(np.bincount(self.views).max())

    def on_page(self, by_slot: Floats) -> Floats:
        """For each slot, the sum over its page view. Slots run along the last axis."""
        return np.add.reduceat(by_slot, self._firsts, axis=-1)[..., self.views]

    @cached_property
    def takeable(self) -> Floats:
        """`admits`, less where a page has more slots than the campaign can fill."""
        slots = self.on_page(self.admits.T.astype(float)).T
        share: Floats = self.admits * (self.per_page / slots.clip(1)).clip(max=1)
        is_roadblock = np.array([campaign.roadblock for campaign in self.snapshot.catalogue.campaigns])
        share[is_roadblock & (slots > self.per_page)] = 0
        return share

    def leading(self, campaigns: Ints) -> Floats:
        """What they have if they take each page's slots as they come, until they can fill no more."""
        admits = self.admits[:, campaigns].astype(float)
        before = admits.cumsum(axis=0) - admits
        taken: Floats = admits * (before - before[self._firsts][self.views] < self.per_page[campaigns])
        return taken

    @cached_property
    def one_each_page(self) -> Mask:
        """`admits`, with only as many of a page's slots as the campaign can fill, picked at random."""
        luck = np.random.default_rng(0).random((self.views[-1] + 1, self.admits.shape[1]))[self.views]
        so_far = self.takeable.cumsum(axis=0) + luck
        picked: Mask = np.floor(so_far) > np.floor(so_far - self.takeable)
        return picked

    def best_of_ads(self, by_ad: Floats) -> Floats:
        firsts = np.flatnonzero(np.diff(self.snapshot.catalogue.campaign_of, prepend=-1))
        return np.maximum.reduceat(by_ad * self.fits, firsts, axis=1)

    def rates(
        self, snapshot: Snapshot, policy: RankingPolicy, site_rate: float, rng: np.random.Generator
    ) -> Rates:
        """From the serving ranker, for a reader who gives no consent."""
        expected, hoped = np.zeros((2, *self.fits.shape), np.float32)
        order = self.pages.argsort(kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(self.pages[order])) + 1):
            ranker = Ranker(snapshot, policy, self.traffic.pages[self.pages[rows[0]]].page, site_rate, rng)
            known: dict[tuple[str, int], ClickRates] = {}
            for row in rows.tolist():
                slot = self.slots[row]
                if policy.policy == "rotation":  # its scores are drawn for each page view
                    ranker.redraw()
                    known.clear()
                if (key := (slot.placement, slot.position)) not in known:
                    known[key] = ranker.rates(slot, EVERY_AD)
                expected[row], hoped[row] = known[key].expected, known[key].hoped[0]
        return Rates(self.best_of_ads(expected), self.best_of_ads(hoped))


def _spared(exclusions: Iterable[Exclusion], count: int) -> Mask:
    spared = np.ones(count, bool)
    for _, ruled_out in exclusions:
        spared &= ~ruled_out
    return spared


def _picks(counts: Floats, admits: Mask, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Places in `counts`, with weights of mean 1. What a narrow campaign admits is picked more often, so
    that it is measured as well as a broad one."""
    shares = counts / counts.sum()
    reach = shares @ admits
    narrow = (reach > 0) & (reach < 0.2)
    chances = shares * (1 + (admits[:, narrow] @ (1 / reach[narrow])) / max(4, narrow.sum()))
    chances /= chances.sum()
    order = np.lexsort(
        np.packbits(admits, axis=1)[:, :8].T
    )  # alike ones together, so the picks spread evenly
    picked = order[
        chances[order].cumsum().searchsorted((np.arange(size) + rng.random()) / size).clip(max=len(order) - 1)
    ]
    weights = shares[picked] / chances[picked]
    shuffled = rng.permutation(size)
    return picked[shuffled], weights[shuffled] / weights.mean()


def _floors(traffic: Traffic, placements: Sequence[str], rng: np.random.Generator) -> Floats:
    floors, names = np.zeros(len(placements)), np.array(placements)
    for placement, counts in traffic.floors.items():
        if len(rows := np.flatnonzero(names == placement)):
            levels, chances = np.array(sorted(counts.items()), float).T
            quantiles = (rng.permutation(len(rows)) + 0.5) / len(rows)
            floors[rows] = levels[(chances.cumsum() / chances.sum()).searchsorted(quantiles)]
    return floors


def sample(snapshot: Snapshot, traffic: Traffic, rng: np.random.Generator) -> Sample:
    catalogue, rules, spaces = snapshot.catalogue, snapshot.eligibility, snapshot.spaces
    count, of = len(catalogue.campaigns), catalogue.campaign_of
    by_page = np.array(
        [
            _spared(rules.of_page(each.context, snapshot.topic_of(each.page), each.page.terms), count)
            for each in traffic.pages
        ]
    )
    live = np.array([not each.ad.paused for each in catalogue.creatives])

    @cache
    def in_slot(kind: SlotKind) -> tuple[Mask, Mask]:
        """Its ads, and its campaigns."""
        slot = spaces.as_listed(
            Slot(
                placement=kind.placement.lower(),
                channel=kind.channel,
                sizes=frozenset(kind.sizes),
                values=None,
            )
        )
        ads = live & _spared(rules.off_channel(slot.channel), len(of))
        if not traffic.kinds:
            return ads, catalogue.marked(of[ads])
        ads &= ~rules.misfits(slot.sizes, kind.width, kind.height)
        return ads, catalogue.marked(of[ads]) & _spared(rules.of_slot(slot), count)

    @cache
    def in_view(kind: ViewKind) -> Mask:
        """By slot and campaign."""
        reader = _spared(rules.of_reader(kind.facts) if traffic.kinds else (), count)
        return np.array([in_slot(slot)[1] for slot in kind.slots]) & reader

    kinds = list(traffic.kinds) or [_ANY_VIEW]
    kind_views, page_views = (
        np.array(list(traffic.kinds.values()) or [1], float),
        np.array([p.views for p in traffic.pages], float),
    )
    by_kind = np.array([in_view(kind._replace(hour=0)).any(axis=0) for kind in kinds])
    slots_a_view = kind_views @ [len(kind.slots) for kind in kinds] / kind_views.sum()
    size = int(np.clip(_WORK / (len(of) * slots_a_view), FEWEST_VIEWS, MOST_VIEWS)) // PARTS_OF_DAY

    parts_of_kinds = part_of_day(np.array([kind.hour for kind in kinds]))
    pages, drawn, weights = [], [], []
    for part in range(PARTS_OF_DAY):
        odds = kind_views * ((parts_of_kinds == part) + _BORROWED_VIEWS / kind_views.sum())
        (some_pages, of_pages), (some_kinds, of_kinds) = (
            _picks(page_views, by_page, size, rng),
            _picks(odds, by_kind, size, rng),
        )
        pages += some_pages.tolist()
        drawn += [kinds[place] for place in some_kinds.tolist()]
        weights += (of_pages * of_kinds / (of_pages @ of_kinds)).tolist()

    views = np.arange(len(drawn)).repeat([len(kind.slots) for kind in drawn])
    in_order = [(position, slot) for kind in drawn for position, slot in enumerate(kind.slots)]
    placements = [slot.placement.lower() for _, slot in in_order]
    on_page = by_page[pages][views]
    no_page = rules.of_page(TargetingContext(), None, snapshot.models.pages.blank().terms)
    on_page[[slot.channel == "email" for _, slot in in_order]] = _spared(no_page, count)
    floors = _floors(traffic, placements, rng).tolist()
    return Sample(
        snapshot,
        traffic,
        views,
        np.array(pages)[views],
        [
            spaces.as_listed(Slot(placement=name, channel=kind.channel, position=n, floor=floor))
            for name, (n, kind), floor in zip(placements, in_order, floors, strict=True)
        ],
        views // size,
        np.array(weights)[views] * traffic.shown,
        np.array([in_slot(slot)[0] for _, slot in in_order]),
        np.vstack([in_view(kind._replace(hour=0)) for kind in drawn]) & on_page,
        (page_views @ by_page).astype(int),
        (kind_views @ by_kind).astype(int),
    )
