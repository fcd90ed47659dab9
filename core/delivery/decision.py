"""From a page view to the ads for its slots. Agent M, `explain` and the simulator all decide here."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from core.arrays import Floats, Mask
from core.delivery import auction
from core.delivery.allowances import Allowances
from core.delivery.bidding import Bidding
from core.delivery.caps import Exposures, Seen, is_reached
from core.delivery.catalogue import Catalogue
from core.delivery.eligibility import Eligibility, Exclusion, Occasion, Slot
from core.delivery.money import MILLION
from core.delivery.rules import Targeting
from core.delivery.schedule import day_at, midnight
from core.learning import evidence
from core.learning.evidence import Evidence
from core.learning.model import MAX_POSITION, click_rates
from core.settings import Settings
from core.targeting.learned import Forecast, Forecaster
from core.targeting.pages import Page
from core.targeting.policies import POLICIES, Scores
from core.targeting.situation import Knowledge, Situation
from core.targeting.visitor import Visitor


@dataclass(frozen=True)
class Snapshot:
    """One version of the rules with one generation of the models. The ads are in the same order in all."""

    catalogue: Catalogue
    eligibility: Eligibility
    knowledge: Knowledge
    settings: Settings

    @cached_property
    def price_list(self) -> auction.PriceList:
        return auction.PriceList(self.catalogue, self.settings.billing.nominal_click_price * MILLION)

    @cached_property
    def has_contextual_only(self) -> bool:
        return bool(self.catalogue.contextual_only.any())


class Viewing(msgspec.Struct, frozen=True, kw_only=True):
    """A page view. With no `visitor` it is ranked by its page and its search alone."""

    at: float
    page: Page
    occasion: Occasion
    searched: Sequence[str] = ()
    visitor: Visitor | None = None
    exposures: Exposures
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
        allowances: Allowances,
        viewing: Viewing,
        rng: np.random.Generator,
        targeting: Targeting | None = None,
    ) -> None:
        """`targeting` takes the place of the rules' own."""
        self._snapshot, self._allowances, self._viewing, self._rng = snapshot, allowances, viewing, rng
        self.catalogue = snapshot.catalogue
        self.targeting = targeting or snapshot.catalogue.rules.targeting
        self.situation = self._situation(viewing.visitor)
        self._restricts = viewing.visitor is not None and snapshot.has_contextual_only
        knowledge, topic = snapshot.knowledge, viewing.page.topic
        self.page_topic = None if topic is None else knowledge.pages.space.topics[topic].id
        self._page_exclusions = snapshot.eligibility.of_page_view(
            viewing.occasion, self.page_topic, viewing.page.terms, viewing.at
        )
        forecasters = (
            Forecaster(self.situation),
            Forecaster(self._situation(None)) if self._restricts else None,
        )
        self._bidding = Bidding(
            self.catalogue, allowances, self._prices(), knowledge.clicks.doubt, *forecasters
        )

    def _situation(self, visitor: Visitor | None) -> Situation:
        viewing, settings = self._viewing, self._snapshot.settings
        if visitor is None:
            visitor = Visitor(settings.model, settings.usage.session_gap_s)
            visitor.view(viewing.page.id, viewing.at, viewing.searched)
        return Situation(self._snapshot.knowledge, viewing.page, visitor)

    @property
    def topic(self) -> int | None:
        """The id of the topic that the visitor is matched with."""
        place = self.situation.match(self.targeting.horizon).topic
        return None if place is None else self._snapshot.knowledge.pages.space.topics[place].id

    @property
    def pattern(self) -> int | None:
        place = self.situation.match(self.targeting.horizon).pattern
        return None if place is None else self._snapshot.knowledge.patterns.ids[place]

    @cached_property
    def scores(self) -> Scores:
        """Under a policy that doesn't learn, and so takes no account of the slot."""
        policy, horizon = POLICIES[self.targeting.policy], self.targeting.horizon
        scores = policy(self.situation, horizon, self._rng)
        if self._restricts:
            return _merged(
                self.catalogue.contextual_only, policy(self._situation(None), horizon, self._rng), scores
            )
        return scores

    def appraise(self, slot: Slot) -> Appraisal:
        if self.targeting.policy != "learned":
            rates = (self._allowances.click_rate * self.scores.total).clip(max=1)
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
        by = self._by_forecast if self.targeting.policy == "learned" else self._by_score
        return by(slot, among)

    def _by_score(self, slot: Slot, among: Mask) -> Choice:
        scores, rates, bids, _ = self.appraise(slot)
        ad = auction.winner(self.catalogue, self._allowances, bids, among)
        propensity = 1.0
        if self.targeting.policy == "rotation":
            prices = self._prices().of(among.nonzero()[0])
            even = not np.ptp(prices.per_impression) and not np.ptp(prices.per_click)
            propensity = 1 / int(among.sum()) if even else math.nan
        signals = {name: added[ad] for name, added in scores.signals.items()}
        return Choice(
            ad, float(rates[ad]), signals, self._evidence(slot, ad, self._forecast(slot, ad), propensity)
        )

    def _by_forecast(self, slot: Slot, among: Mask) -> Choice:
        share = self.targeting.exploration
        ad, propensity, trial = self._bidding.pick(slot.placement, _position(slot), among, share, self._rng)
        forecast = self._forecast(slot, ad)
        signals = {} if trial else forecast.reasons
        return Choice(ad, forecast.click_rate, signals, self._evidence(slot, ad, forecast, propensity))

    def _forecast(self, slot: Slot, ad: int) -> Forecast:
        forecaster = self._bidding.forecaster(ad)
        return forecaster.forecast(ad, forecaster.base(slot.placement, _position(slot)))

    def _evidence(self, slot: Slot, ad: int, forecast: Forecast, propensity: float) -> bytes:
        """It has the model's features under every policy, so that all traffic teaches the model."""
        version, pattern = self._snapshot.knowledge.clicks.version, self._bidding.forecaster(ad).pattern
        facts = self.targeting.policy, version, propensity, _position(slot), pattern
        return evidence.encode(Evidence(*facts, forecast.features, forecast.subject))

    def _prices(self) -> auction.Prices:
        return self._snapshot.price_list.current(self._allowances)

    def exclusions(self, slot: Slot) -> Iterator[tuple[str, Mask]]:
        """Each rule that applies, with the ads that it rules out."""
        for rule, campaigns in self._campaign_exclusions(slot):
            yield rule, campaigns[self.catalogue.campaign_of]
        yield from self._ad_exclusions(slot)

    def _campaign_exclusions(self, slot: Slot) -> list[Exclusion]:
        return [
            *self._page_exclusions,
            *self._snapshot.eligibility.of_slot(slot),
            *self._allowances.exclusions(self._viewing.at),
            *self._caps_reached(),
        ]

    def _ad_exclusions(self, slot: Slot) -> Iterator[tuple[str, Mask]]:
        if slot.sizes or slot.width is not None or slot.height is not None:
            yield "size", self._snapshot.eligibility.misfits(slot.sizes, slot.width, slot.height)
        if placed := self._viewing.placed:
            columns = self._snapshot.knowledge.ads.columns
            yield "already_on_page", _marked([columns[id] for id in placed if id in columns], len(columns))

    def _caps_reached(self) -> Iterator[Exclusion]:
        viewing, catalogue = self._viewing, self.catalogue
        reached: dict[str, list[int]] = {}
        timed = viewing.exposures.times(viewing.at)
        for id in timed.keys() | viewing.seen.keys():
            if (place := catalogue.places.get(id)) is None or not catalogue.capped[place]:
                continue
            caps, zone = catalogue.campaigns[place].caps, catalogue.schedules[place].zone
            times, seen = timed.get(id, []), viewing.seen.get(id, Seen())
            if is_reached(caps.per_session, seen.in_session, times, viewing.session_began):
                reached.setdefault("caps.per_session", []).append(place)
            if is_reached(caps.per_day, seen.today, times, midnight(day_at(viewing.at, zone), zone)):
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
