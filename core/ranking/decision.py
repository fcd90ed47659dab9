"""From a page view to the ads for its slots. Agent M, `explain` and the simulator all decide here."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from core.billing.budget_guard import BudgetGuard
from core.campaigns.catalogue import Catalogue
from core.campaigns.rules import RankingPolicy
from core.campaigns.schedule import day_at, midnight
from core.common.arrays import Floats, Mask
from core.common.money import MILLION
from core.common.settings import Settings
from core.content.pages import Page
from core.learning import decision_log
from core.learning.decision_log import DecisionLog
from core.learning.model import MAX_POSITION, click_rates
from core.ranking import auction
from core.ranking.bidding import Bidding
from core.ranking.context import Models, RankingContext
from core.ranking.policies import POLICIES, Scores
from core.ranking.predictor import ClickPrediction, ClickPredictor
from core.targeting.caps import FrequencyCounts, Seen, is_reached
from core.targeting.eligibility import Eligibility, Exclusion, Slot, TargetingContext
from core.usage.visitor import Visitor


@dataclass(frozen=True)
class Snapshot:
    """One version of the rules with one generation of the models. The ads are in the same order in all."""

    catalogue: Catalogue
    eligibility: Eligibility
    models: Models
    settings: Settings

    @cached_property
    def price_list(self) -> auction.PriceList:
        return auction.PriceList(self.catalogue, self.settings.billing.nominal_click_price * MILLION)

    @cached_property
    def has_contextual_only(self) -> bool:
        return bool(self.catalogue.contextual_only.any())


class AdRequest(msgspec.Struct, frozen=True, kw_only=True):
    """A page view. With no `visitor` it is ranked by its page and its search alone."""

    at: float
    page: Page
    targeting_context: TargetingContext
    searched: Sequence[str] = ()
    visitor: Visitor | None = None
    frequency: FrequencyCounts
    seen: Mapping[str, Seen] = {}  # by campaign, beside the exposures
    session_began: float = 0.0
    placed: set[int]  # the ids of the ads that are already on the page


class Choice(msgspec.Struct, frozen=True):
    ad: int  # a place in the catalogue
    click_rate: float
    signals: Mapping[str, float]  # what each added for this ad
    evidence: bytes


class Appraisal(NamedTuple):
    """All the ads, for one slot."""

    scores: Scores
    click_rates: Floats
    bids: Floats
    base: Floats | None = None  # under `learned`, the log-odds that the signals add to


class Decision:
    def __init__(
        self,
        snapshot: Snapshot,
        guard: BudgetGuard,
        ad_request: AdRequest,
        rng: np.random.Generator,
        targeting: RankingPolicy | None = None,
    ) -> None:
        """`targeting` takes the place of the rules' own."""
        self._snapshot, self._guard, self._request, self._rng = snapshot, guard, ad_request, rng
        self.catalogue = snapshot.catalogue
        self.targeting = targeting or snapshot.catalogue.rules.targeting
        self.context = self._context(ad_request.visitor)
        self._restricts = ad_request.visitor is not None and snapshot.has_contextual_only
        models, topic = snapshot.models, ad_request.page.topic
        self.page_topic = None if topic is None else models.pages.space.topics[topic].id
        self._page_exclusions = snapshot.eligibility.of_page_view(
            ad_request.targeting_context, self.page_topic, ad_request.page.terms, ad_request.at
        )
        predictors = (
            ClickPredictor(self.context),
            ClickPredictor(self._context(None)) if self._restricts else None,
        )
        self._bidding = Bidding(self.catalogue, guard, self._prices(), models.clicks.uncertainty, *predictors)

    def _context(self, visitor: Visitor | None) -> RankingContext:
        ad_request, settings = self._request, self._snapshot.settings
        if visitor is None:
            visitor = Visitor(settings.model, settings.usage.session_gap_s)
            visitor.view(ad_request.page.id, ad_request.at, ad_request.searched)
        return RankingContext(self._snapshot.models, ad_request.page, visitor)

    @property
    def topic(self) -> int | None:
        """The id of the topic that the visitor is matched with."""
        place = self.context.match(self.targeting.horizon).topic
        return None if place is None else self._snapshot.models.pages.space.topics[place].id

    @property
    def pattern(self) -> int | None:
        place = self.context.match(self.targeting.horizon).pattern
        return None if place is None else self._snapshot.models.patterns.ids[place]

    @cached_property
    def scores(self) -> Scores:
        """Under a policy that doesn't learn, and so takes no account of the slot."""
        policy, horizon = POLICIES[self.targeting.policy], self.targeting.horizon
        scores = policy(self.context, horizon, self._rng)
        if self._restricts:
            return _merged(
                self.catalogue.contextual_only, policy(self._context(None), horizon, self._rng), scores
            )
        return scores

    def appraise(self, slot: Slot) -> Appraisal:
        if self.targeting.policy != "learned":
            rates = (self._guard.click_rate * self.scores.total).clip(max=1)
            return Appraisal(self.scores, rates, self._prices().bids(rates))
        base, signals, bids = self._bidding.explained(slot.placement, _position(slot))
        rates = click_rates(base + sum(signals.values()))
        return Appraisal(Scores(rates, signals, {}), rates, bids, base)

    def choose(self, slot: Slot) -> Choice | None:
        ruled_out = np.zeros(len(self.catalogue.campaigns), bool)
        for _, campaigns in self._campaign_exclusions(slot):
            ruled_out |= campaigns
        eligible = (~ruled_out).take(self.catalogue.campaign_of)
        for _, ads in self._ad_exclusions(slot):
            eligible &= ~ads
        among = auction.contenders(self.catalogue, eligible, self._rng)
        if among is None:
            return None
        by = self._by_prediction if self.targeting.policy == "learned" else self._by_score
        return by(slot, among)

    def _by_score(self, slot: Slot, among: Mask) -> Choice:
        scores, rates, bids, _ = self.appraise(slot)
        ad = auction.winner(self.catalogue, self._guard, bids, among)
        propensity = 1.0
        if self.targeting.policy == "rotation":
            prices = self._prices().of(among.nonzero()[0])
            even = not np.ptp(prices.per_impression) and not np.ptp(prices.per_click)
            propensity = 1 / int(among.sum()) if even else math.nan
        signals = {name: added[ad] for name, added in scores.signals.items()}
        return Choice(
            ad,
            float(rates[ad]),
            signals,
            self._decision_log(slot, ad, self._prediction(slot, ad), propensity),
        )

    def _by_prediction(self, slot: Slot, among: Mask) -> Choice:
        share = self.targeting.exploration
        ad, propensity, trial = self._bidding.pick(slot.placement, _position(slot), among, share, self._rng)
        prediction = self._prediction(slot, ad)
        signals = {} if trial else prediction.reasons
        return Choice(
            ad, prediction.click_rate, signals, self._decision_log(slot, ad, prediction, propensity)
        )

    def _prediction(self, slot: Slot, ad: int) -> ClickPrediction:
        predictor = self._bidding.predictor(ad)
        return predictor.predict(ad, predictor.base(slot.placement, _position(slot)))

    def _decision_log(self, slot: Slot, ad: int, prediction: ClickPrediction, propensity: float) -> bytes:
        """It has the model's features under every policy, so that all traffic teaches the model."""
        version, pattern = self._snapshot.models.clicks.version, self._bidding.predictor(ad).pattern
        facts = self.targeting.policy, version, propensity, _position(slot), pattern
        return decision_log.encode(DecisionLog(*facts, prediction.features, prediction.subject))

    def _prices(self) -> auction.Prices:
        return self._snapshot.price_list.current(self._guard)

    def exclusions(self, slot: Slot) -> Iterator[tuple[str, Mask]]:
        """Each rule that applies, with the ads that it rules out."""
        for rule, campaigns in self._campaign_exclusions(slot):
            yield rule, campaigns[self.catalogue.campaign_of]
        yield from self._ad_exclusions(slot)

    def _campaign_exclusions(self, slot: Slot) -> list[Exclusion]:
        return [
            *self._page_exclusions,
            *self._snapshot.eligibility.of_slot(slot),
            *self._guard.exclusions(self._request.at),
            *self._caps_reached(),
        ]

    def _ad_exclusions(self, slot: Slot) -> Iterator[tuple[str, Mask]]:
        if slot.sizes or slot.width is not None or slot.height is not None:
            yield "size", self._snapshot.eligibility.misfits(slot.sizes, slot.width, slot.height)
        if placed := self._request.placed:
            columns = self._snapshot.models.ads.columns
            yield "already_on_page", _marked([columns[id] for id in placed if id in columns], len(columns))

    def _caps_reached(self) -> Iterator[Exclusion]:
        ad_request, catalogue = self._request, self.catalogue
        reached: dict[str, list[int]] = {}
        timed = ad_request.frequency.times(ad_request.at)
        for id in timed.keys() | ad_request.seen.keys():
            if (place := catalogue.places.get(id)) is None or not catalogue.capped[place]:
                continue
            caps, zone = catalogue.campaigns[place].caps, catalogue.schedules[place].zone
            times, seen = timed.get(id, []), ad_request.seen.get(id, Seen())
            if is_reached(caps.per_session, seen.in_session, times, ad_request.session_began):
                reached.setdefault("caps.per_session", []).append(place)
            if is_reached(caps.per_day, seen.today, times, midnight(day_at(ad_request.at, zone), zone)):
                reached.setdefault("caps.per_day", []).append(place)
        for rule, places in reached.items():
            yield rule, _marked(places, len(catalogue.campaigns))


def _marked(places: list[int], count: int) -> Mask:
    mask = np.zeros(count, bool)
    mask.put(places, True)
    return mask


def _position(slot: Slot) -> int:
    return min(slot.position, MAX_POSITION)


def _merged(mask: Mask, where_true: Scores, elsewhere: Scores) -> Scores:
    def pick(a: dict[str, Floats], b: dict[str, Floats]) -> dict[str, Floats]:
        return {name: np.where(mask, a[name], b[name]) for name in b}

    total = np.where(mask, where_true.total, elsewhere.total)
    return Scores(
        total, pick(where_true.signals, elsewhere.signals), pick(where_true.factors, elsewhere.factors)
    )
