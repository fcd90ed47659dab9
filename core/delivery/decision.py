"""From a page view to the ads for its slots. Agent M, `explain` and the simulator all decide here."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Mask
from core.delivery import auction
from core.delivery.allowances import Allowances
from core.delivery.caps import Exposures
from core.delivery.catalogue import Catalogue
from core.delivery.eligibility import Eligibility, Exclusion, Occasion, Slot
from core.delivery.money import MILLION
from core.delivery.rules import Targeting
from core.delivery.schedule import day_at, midnight
from core.learning import evidence
from core.learning.evidence import Evidence
from core.learning.fitting import click_rates
from core.settings import Settings
from core.targeting.features import Some
from core.targeting.learned import MAX_POSITION, Forecast, Forecaster
from core.targeting.pages import Page
from core.targeting.policies import POLICIES, Scores
from core.targeting.situation import Knowledge, Situation
from core.targeting.visitor import Visitor

SHORTLIST = 128  # ads whose features are worked out in full
EVERY_AD = slice(None)
BOLDNESS = 5  # standard deviations: an ad that would lose even if this much better is not worth a trial


@dataclass(frozen=True)
class Snapshot:
    """One version of the rules with one generation of the models. The ads are in the same order in all."""

    catalogue: Catalogue
    eligibility: Eligibility
    knowledge: Knowledge
    settings: Settings


@dataclass(frozen=True, kw_only=True)
class Viewing:
    """A page view. With no `visitor` it is ranked by its page and its search alone."""

    at: float
    page: Page
    occasion: Occasion
    searched: Sequence[str] = ()
    visitor: Visitor | None = None
    exposures: Exposures
    session_began: float = 0.0
    placed: set[int]  # the ids of the ads that are already on the page


class Choice(NamedTuple):
    ad: int  # a place in the catalogue
    click_rate: float
    signal: str  # the main reason
    evidence: bytes


class Appraisal(NamedTuple):
    """All the ads, for one slot."""

    scores: Scores
    click_rates: Floats
    bids: Floats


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
        topic = viewing.page.topic
        self.page_topic = None if topic is None else snapshot.knowledge.pages.space.topics[topic].id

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
            return Appraisal(self.scores, rates, self._prices(EVERY_AD).bids(rates))
        scores, doubt = self._learned_scores(self._forecaster, slot), self._snapshot.knowledge.clicks.doubt
        if self._restricts:
            scores = _merged(
                self.catalogue.contextual_only, self._learned_scores(self._impersonal, slot), scores
            )
        rates = click_rates(scores.total)
        bids = self._prices(EVERY_AD).bids(click_rates(scores.total + doubt))
        return Appraisal(scores._replace(total=rates), rates, bids)

    def choose(self, slot: Slot) -> Choice | None:
        ruled_out = np.zeros(len(self.catalogue.campaigns), bool)
        for _, campaigns in self._campaign_exclusions(slot):
            ruled_out |= campaigns
        eligible = ~ruled_out[self.catalogue.campaign_of]
        for _, ads in self._ad_exclusions(slot):
            eligible &= ~ads
        among = auction.contenders(self.catalogue, eligible, self._rng)
        if among is None:
            return None
        learns = self.targeting.policy == "learned"
        return self._by_forecast(slot, among) if learns else self._by_score(slot, among)

    def _by_score(self, slot: Slot, among: Mask) -> Choice:
        scores, rates, bids = self.appraise(slot)
        ad = auction.winner(self.catalogue, self._allowances, bids, among)
        signal, added = max(((name, s[ad]) for name, s in scores.signals.items()), key=lambda pair: pair[1])
        propensity = 1.0
        if self.targeting.policy == "rotation":
            even = not any(np.ptp(price[among]) for price in self._prices(EVERY_AD))
            propensity = 1 / int(among.sum()) if even else math.nan
        choice = self._recorded(slot, ad, propensity)
        return choice._replace(click_rate=float(rates[ad]), signal=signal if added > 0 else "chance")

    def _by_forecast(self, slot: Slot, among: Mask) -> Choice:
        """Ads bid a standard deviation above their estimates, so each is shown until it is known."""
        some, bids = self._shortlist(among)
        forecast, prices = self._forecast(self._forecaster, slot, some), self._prices(some)
        odds, doubt = forecast.log_odds, self._snapshot.knowledge.clicks.doubt[some]
        if self._restricts:
            impersonal = self._forecast(self._impersonal, slot, some).log_odds
            odds = np.where(self.catalogue.contextual_only[some], impersonal, odds)
        odds = odds.astype(float)
        bids[some] = prices.bids(click_rates(odds + doubt))
        best = auction.winner(self.catalogue, self._allowances, bids, among)
        places = np.arange(len(among))[some]
        rivals = (
            (prices.bids(click_rates(odds + BOLDNESS * doubt)) > bids[best]) & among[some] & (places != best)
        )
        ad, propensity = best, 1.0
        if (share := self.targeting.exploration) and rivals.any():
            propensity = 1 - share
            if self._rng.random() < share:
                worth = rivals * doubt**4 * np.exp(odds / 2)  # the least known and the likeliest
                drawn = self._rng.choice(len(worth), p=worth / worth.sum())
                ad, propensity = int(places[drawn]), share * float(worth[drawn] / worth.sum())
        column = int(places.searchsorted(ad)) % len(places)
        at_hand = places[column] == ad and self._forecaster_of(ad) is self._forecaster
        choice = self._recorded(slot, ad, propensity, (forecast, column) if at_hand else None)
        return choice if ad == best else choice._replace(signal="chance")

    def _shortlist(self, among: Mask) -> tuple[Some, Floats]:
        """The ads to forecast, ascending, and bids that keep the others in order below them."""
        if len(among) <= SHORTLIST:
            return EVERY_AD, np.zeros(len(among))
        if np.count_nonzero(among) <= SHORTLIST:
            return np.flatnonzero(among), np.zeros(len(among))
        odds = self._forecaster.rough_log_odds()
        if self._restricts:
            odds = np.where(self.catalogue.contextual_only, self._impersonal.rough_log_odds(), odds)
        bids = np.where(among, 1e-30 * self._prices(EVERY_AD).bids(click_rates(odds)), -1)
        return np.sort(bids.argpartition(-SHORTLIST)[-SHORTLIST:]), bids

    def _recorded(
        self, slot: Slot, ad: int, propensity: float, made: tuple[Forecast, int] | None = None
    ) -> Choice:
        """Under every policy the choice carries the model's features, so that all traffic teaches it."""
        forecaster = self._forecaster_of(ad)
        forecast, column = made or (self._forecast(forecaster, slot, slice(ad, ad + 1)), 0)
        rate = 0.5 + 0.5 * math.tanh(forecast.log_odds[column] / 2)
        record = Evidence(
            self.targeting.policy,
            self._snapshot.knowledge.clicks.version,
            propensity,
            min(slot.position, MAX_POSITION),
            forecaster.pattern,
            *forecaster.packed(forecast, column, rate),
        )
        return Choice(ad, rate, forecaster.main_signal(forecast, column), evidence.encode(record))

    @cached_property
    def _restricts(self) -> bool:
        """Whether some ads must be ranked as if there were no visitor."""
        return self._viewing.visitor is not None and bool(self.catalogue.contextual_only.any())

    @cached_property
    def _forecaster(self) -> Forecaster:
        return Forecaster(self.situation)

    @cached_property
    def _impersonal(self) -> Forecaster:
        return Forecaster(self._situation(None))

    def _forecaster_of(self, ad: int) -> Forecaster:
        return (
            self._impersonal if self._restricts and self.catalogue.contextual_only[ad] else self._forecaster
        )

    @staticmethod
    def _forecast(forecaster: Forecaster, slot: Slot, some: Some) -> Forecast:
        return forecaster.forecast(some, slot.placement, min(slot.position, MAX_POSITION))

    def _learned_scores(self, forecaster: Forecaster, slot: Slot) -> Scores:
        forecast = self._forecast(forecaster, slot, EVERY_AD)
        base = {"base": np.full(len(forecast.log_odds), forecast.base)}
        return Scores(forecast.log_odds.astype(float), forecaster.signals(forecast) | base, {})

    def _prices(self, some: Some) -> auction.Prices:
        nominal = self._snapshot.settings.billing.nominal_click_price * MILLION
        return auction.prices(self.catalogue, self._allowances, nominal, some)

    def exclusions(self, slot: Slot) -> Iterator[tuple[str, Mask]]:
        """Each rule that applies, with the ads that it rules out."""
        for rule, campaigns in self._campaign_exclusions(slot):
            yield rule, campaigns[self.catalogue.campaign_of]
        yield from self._ad_exclusions(slot)

    def _campaign_exclusions(self, slot: Slot) -> Iterator[Exclusion]:
        yield from self._page_exclusions
        yield from self._snapshot.eligibility.of_slot(slot)
        yield from self._allowances.exclusions(self._viewing.at)
        yield from self._caps_reached()

    def _ad_exclusions(self, slot: Slot) -> Iterator[tuple[str, Mask]]:
        if slot.sizes:
            yield "size", self._snapshot.eligibility.misfits(slot.sizes)
        if placed := self._viewing.placed:
            yield "already_on_page", self._snapshot.knowledge.ads.spread(dict.fromkeys(placed, 1)) > 0

    @cached_property
    def _page_exclusions(self) -> list[Exclusion]:
        view, rules = self._viewing, self._snapshot.eligibility
        return list(
            rules.of_page_view(view.occasion, self.page_topic, view.page.terms, view.searched, view.at)
        )

    def _caps_reached(self) -> Iterator[Exclusion]:
        viewing, catalogue = self._viewing, self.catalogue
        for id, times in viewing.exposures.times(viewing.at).items():
            if (place := catalogue.places.get(id)) is None:
                continue
            caps, zone = catalogue.campaigns[place].caps, catalogue.schedules[place].zone
            for rule, cap in (("caps.per_session", caps.per_session), ("caps.per_day", caps.per_day)):
                if cap and len(times) >= cap:
                    today = midnight(day_at(viewing.at, zone), zone)
                    if times[-cap] >= (today if rule == "caps.per_day" else viewing.session_began):
                        yield rule, np.arange(len(catalogue.campaigns)) == place


def _merged(mask: Mask, where_true: Scores, elsewhere: Scores) -> Scores:
    def pick(a: dict[str, Floats], b: dict[str, Floats]) -> dict[str, Floats]:
        return {name: np.where(mask, a[name], b[name]) for name in b}

    total = np.where(mask, where_true.total, elsewhere.total)
    return Scores(
        total, pick(where_true.signals, elsewhere.signals), pick(where_true.factors, elsewhere.factors)
    )
