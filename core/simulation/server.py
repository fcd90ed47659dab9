"""The production ranking and learning, on a simulated clock."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.campaigns.catalogue import Catalogue
from core.campaigns.rules import Ad, Arm, Campaign, Policy, RankingPolicy, Rules
from core.common.arrays import Floats, Ints, Mask
from core.common.events import AdEvent, Kind
from core.common.settings import Settings
from core.content.pages import PageTable
from core.learning.model import ClickModel
from core.learning.trainer import Settled, Trainer
from core.ranking.ads import AdTable
from core.ranking.context import Models
from core.ranking.decision import AdRequest, Decision
from core.ranking.snapshot import Snapshot
from core.simulation.delivery import Delivery
from core.simulation.world import Stage, View, World
from core.targeting.caps import FrequencyCounts
from core.targeting.eligibility import Eligibility, Slot, TargetingContext
from core.usage.clustering import Clustering, find_patterns
from core.usage.patterns import Patterns, visited_matrix
from core.usage.response import measure_response
from core.usage.sessions import AdSession
from core.usage.visitor import Visitor

LOOK_EVERY = 100  # page views between D1's looks at whether training is due
RESPONSE_GROWTH = 1.3  # of the visits, after which the patterns' response is measured again


class Outcome(NamedTuple):
    """An entry for each page view."""

    ads: Ints  # -1 where the slot stayed empty
    clicked: Mask
    expected: Floats  # the true click rate of the ad shown
    predicted: Floats


def patterns_of(stage: Stage, settings: Settings) -> Patterns:
    """What D2 finds in the site's visits."""
    visits = visited_matrix((stage.content.pages[path].tolist() for path in stage.paths), {})
    rng = np.random.default_rng(0)
    return find_patterns(*visits, settings.usage.max_patterns, Clustering.empty(), rng).patterns


class Server:
    """Agents M, R and D1 with no database, serving one slot on each page."""

    def __init__(
        self,
        world: World,
        patterns: Patterns,
        settings: Settings,
        rng: np.random.Generator,
        rules: Rules | None = None,
    ) -> None:
        """The `rules` have the world's ads in its order. With none, each ad is a free campaign."""
        self._world, self._patterns, self._settings, self._rng = world, patterns, settings, rng
        content = world.stage.content
        self._page_ids: list[int] = content.pages.tolist()
        self._pages = PageTable(
            content.space, fronts=[] if world.stage.front is None else [self._page_ids[world.stage.front]]
        )
        self._pages.add(self._page_ids, content.vectors, [False] * len(content.pages))
        ads = (Ad(id=str(n), title=str(n), url="https://shop.example") for n in range(len(world.appeal)))
        campaigns = tuple(Campaign(id=ad.id, advertiser=ad.id, ads=(ad,)) for ad in ads)
        catalogue = Catalogue(rules or Rules(campaigns=campaigns), "UTC")
        self._has_clock = (
            rules is not None
        )  # free campaigns have no schedule, and a still clock saves looking
        self._ad_ids = [creative.ad_id for creative in catalogue.creatives]
        self.trainer = Trainer(Settled())
        self._events: list[tuple[int, AdEvent]] = []
        self._served = self._measured_visits = 0
        self._visits: dict[int, AdSession] = {}
        models = Models(self._pages, self._ad_table(), patterns, settings.model)
        self.snapshot = Snapshot(catalogue, Eligibility(catalogue, content.space), models, settings)
        self.delivery = Delivery(self.snapshot)

    def serve(
        self,
        views: Sequence[View],
        policies: Policy | Sequence[Policy | Arm],
        *,
        learning: bool = True,
        withheld: Collection[int] = (),
        watch: Callable[[Decision], object] | None = None,
    ) -> Outcome:
        """By one policy, or one for each view. Visitors start afresh, and `withheld` ads stay out."""
        settings, placed = self._settings, {self._ad_ids[ad] for ad in withheld}
        visitors: dict[int, Visitor] = defaultdict(
            lambda: Visitor(settings.model, settings.usage.session_gap_s)
        )
        shown: dict[int, Counter[int]] = defaultdict(Counter)
        targeting_context, rows = TargetingContext(), []
        each = [policies] * len(views) if isinstance(policies, str) else policies
        for view, policy in zip(views, each, strict=True):
            page = self._pages.get(self._page_ids[view.page])
            assert page
            visitor = visitors[view.visitor] if view.consented else None
            if visitor:
                visitor.view(page.id, view.at, view.searched)
            ad_request = AdRequest(
                at=view.at * self._has_clock,
                page=page,
                targeting_context=targeting_context,
                searched=view.searched,
                visitor=visitor,
                came_from=None if view.came_from is None else self._pages.get(self._page_ids[view.came_from]),
                frequency=FrequencyCounts(),
                placed=set(placed),
            )
            targeting = RankingPolicy(policy=policy) if isinstance(policy, str) else policy
            slots = [Slot(floor=view.floor)]
            decision, [choice] = self.delivery.decide(self.snapshot, ad_request, slots, self._rng, targeting)
            if watch:
                watch(decision)
            if choice is None:
                rows.append((-1, False, 0.0, 0.0))
                continue
            rate = self._world.click_rates(view, shown[view.visit])[choice.ad]
            ad, clicked = self._ad_ids[choice.ad], bool(view.luck < rate)
            shown[view.visit][choice.ad] += 1
            if clicked:
                self.delivery.bill(Kind.CLICK, choice.ad, ad_request.at)
            if visitor:
                visitor.saw(ad)
                if clicked:
                    visitor.clicked(ad)
            if learning:
                event = AdEvent(
                    kind=Kind.IMPRESSION,
                    at=view.at,
                    ad=ad,
                    page=page.id,
                    serial=self._served,
                    topic=decision.page_topic,
                    evidence=choice.evidence,
                )
                self._record(view, event, clicked)
            rows.append((choice.ad, clicked, rate, choice.click_rate))
        return Outcome(*map(np.array, zip(*rows, strict=True)))

    def recall(self, views: Sequence[View]) -> None:
        """Page views from before there were ads, for the planner."""
        for view in views:
            page = self._pages.get(self._page_ids[view.page])
            assert page
            self.delivery.note_view(view.at, page, TargetingContext(), [Slot(floor=view.floor)])

    def mine(self, now: float) -> None:
        """Train on all that is there, as the `mine` command does."""
        self._learn(now, forced=True)

    def adopt(self, model: ClickModel) -> None:
        self.snapshot = replace(self.snapshot, models=replace(self.snapshot.models, click_model=model))

    def _record(self, view: View, impression: AdEvent, clicked: bool) -> None:
        self._served += 1
        self._events.append((2 * self._served, impression))
        if clicked:
            click = AdEvent(kind=Kind.CLICK, at=view.at, ad=impression.ad, serial=impression.serial)
            self._events.append((2 * self._served + 1, click))
        if view.consented:
            tallies = {impression.ad: 1}, {impression.ad: 1} if clicked else {}
            step = AdSession(view.visitor, view.visit, True, view.at, view.at, (impression.page,), *tallies)
            self._visits[view.visit] = (
                self._visits[view.visit].joined(step) if view.visit in self._visits else step
            )
        if self._served % LOOK_EVERY == 0:
            self._learn(view.at, forced=False)

    def _learn(self, now: float, forced: bool) -> None:
        self.trainer.add(self._events, now)
        self._events = []
        if forced or len(self._visits) > RESPONSE_GROWTH * self._measured_visits:
            self.snapshot = replace(self.snapshot, models=replace(self.snapshot.models, ads=self._ad_table()))
        ripe_before = np.inf if forced else now - self._settings.model.click_wait_s
        if (forced or self.trainer.is_due(ripe_before)) and self.trainer.train(now, ripe_before):
            self.adopt(self.trainer.model)

    def _ad_table(self) -> AdTable:
        stage, self._measured_visits = self._world.stage, len(self._visits)
        response = measure_response(self._patterns, self._visits.values(), {})
        return AdTable(self._ad_ids, stage.ads, stage.content.space, response)


def by_oracle(world: World, views: Sequence[View]) -> Outcome:
    """Always the ad with the highest true click rate."""
    shown: dict[int, Counter[int]] = defaultdict(Counter)
    rows = []
    for view in views:
        rates = world.click_rates(view, shown[view.visit])
        ad = int(rates.argmax())
        shown[view.visit][ad] += 1
        rows.append((ad, view.luck < rates[ad], rates[ad], rates[ad]))
    return Outcome(*map(np.array, zip(*rows, strict=True)))
