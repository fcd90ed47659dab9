"""Each ad's click rate on one page view, under a ranking policy."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from core.campaigns.rules import RankingPolicy
from core.common.arrays import Floats, Ints
from core.content.pages import Page
from core.learning import decision_log
from core.learning.decision_log import DecisionLog
from core.learning.model import MAX_POSITION, click_rates
from core.ranking import reasons
from core.ranking.context import RankingContext
from core.ranking.policies import POLICIES, Scores
from core.ranking.predictor import ClickPredictor
from core.ranking.snapshot import Snapshot
from core.targeting.eligibility import Slot
from core.usage.visitor import Visitor

FEW = 512  # ads; of more, only a shortlist is scored in full
EVERY_AD = slice(None)
BOLDNESS = 5  # standard deviations: an ad that would lose even if this much better is not worth a trial

_MARGINS = np.array([[0.0], [1.0], [BOLDNESS]], np.float32)
_LEAST_RATE = 1e-9


class ClickRates(NamedTuple):
    """Ads bid a standard deviation above their estimates, so each is shown until it is known."""

    expected: Floats
    hoped: Floats  # two rows: as they bid, and at their boldest


class Outcome(NamedTuple):
    """Of an ad that was chosen."""

    click_rate: float
    signals: Mapping[str, float]  # those that can truly be named, with what each added to its log-odds
    decision_log: bytes


class Ranker:
    def __init__(
        self,
        snapshot: Snapshot,
        policy: RankingPolicy,
        page: Page,
        site_click_rate: float,
        rng: np.random.Generator,
        visitor: Visitor | None = None,
        searched: Sequence[str] = (),
        came_from: Page | None = None,
    ) -> None:
        """With no `visitor` it goes by the request alone. Some campaigns go only by its page and search."""
        self._snapshot, self._policy, self._site_click_rate, self._rng = (
            snapshot,
            policy,
            site_click_rate,
            rng,
        )
        self.learns = policy.policy == "learned"
        self.uncertainty = snapshot.models.clicks.uncertainty
        self.shortlists = self.learns and len(self.uncertainty) > FEW
        self._page_alone: RankingContext | None = None
        self._impersonal: ClickPredictor | None = None
        if visitor is None:
            self.context, self._predictor = snapshot.by_page_alone(page, searched, came_from)
        else:
            self.context = RankingContext(snapshot.models, page, visitor)
            self._predictor = ClickPredictor(self.context)
        self._knows_visitor = visitor is not None
        if (visitor or came_from) and snapshot.has_contextual_only:
            self._page_alone, self._impersonal = snapshot.by_page_alone(page, searched)

    def rough_rates(self, slot: Slot) -> Floats:
        """For all ads, well enough for a shortlist. Odds are near enough to rates."""
        return np.exp(self._each(lambda each: each.roughly() + _base(each, slot), EVERY_AD))

    def rates(self, slot: Slot, ads: Ints | slice) -> ClickRates:
        if not self.learns:
            rates = (self._site_click_rate * self.scores.total[ads]).clip(_LEAST_RATE, 1)
            return ClickRates(rates, np.array([rates, rates]))
        if self.shortlists and not isinstance(ads, slice):
            odds = self._each(lambda each: each.log_odds(ads) + _base(each, slot), ads)
        else:  # scoring them all where they lie is quicker than gathering some
            odds = self._each(lambda each: each.all_log_odds + _base(each, slot), EVERY_AD)[ads]
        rates = click_rates(odds + _MARGINS * self.uncertainty[ads])
        return ClickRates(rates[0], rates[1:])

    @cached_property
    def scores(self) -> Scores:
        """Under a policy that doesn't learn, and so takes no account of the slot."""
        score, horizon = POLICIES[self._policy.policy], self._policy.horizon
        scores = score(self.context, horizon, self._rng)
        if self._page_alone is None:
            return scores
        alone = score(self._page_alone, horizon, self._rng)
        return Scores(
            self._merged(alone.total, scores.total),
            {name: self._merged(alone.signals[name], each) for name, each in scores.signals.items()},
            {name: self._merged(alone.factors[name], each) for name, each in scores.factors.items()},
        )

    def redraw(self) -> None:
        """For another view of the same page, under a policy whose scores are random."""
        self.__dict__.pop("scores", None)

    def explained(self, slot: Slot) -> tuple[Scores, Floats | None]:
        """For all ads. Under `learned`, also the log-odds that the signals add to."""
        if not self.learns:
            return self.scores, None
        base = self._each(lambda each: np.full(len(self.uncertainty), _base(each, slot)), EVERY_AD)
        signals = self._predictor.signals()
        if self._impersonal:
            alone = self._impersonal.signals()
            signals = {name: self._merged(alone[name], each) for name, each in signals.items()}
        return Scores(self.rates(slot, EVERY_AD).expected, signals, {}), base

    def outcome(self, slot: Slot, ad: int, propensity: float) -> Outcome:
        """The log has the model's features under every policy, so that all traffic teaches the model."""
        is_impersonal = self._impersonal and self._snapshot.catalogue.contextual_only[ad]
        predictor = self._impersonal if self._impersonal and is_impersonal else self._predictor
        prediction = predictor.predict(ad, _base(predictor, slot))
        facts = self._policy.policy, self._snapshot.models.clicks.version, propensity, _position(slot)
        log = decision_log.encode(
            DecisionLog(*facts, predictor.pattern, prediction.features, prediction.subject)
        )
        is_at_home = self._snapshot.models.ads.at_home.item(ad)
        knows_reader = self._knows_visitor and not is_impersonal
        if self.learns:
            rate, table = prediction.click_rate, self._snapshot.models.clicks
            signals = reasons.of_click_model(
                prediction, table.weights, table.information.item(ad), is_at_home
            )
        else:
            rate = min(1.0, self._site_click_rate * self.scores.total.item(ad))
            added = {name: each.item(ad) for name, each in self.scores.signals.items()}
            signals = reasons.of_scores(added, prediction, is_at_home, knows_reader)
        return Outcome(rate, signals if knows_reader else reasons.of_stranger(signals), log)

    def _each(self, score: Callable[[ClickPredictor], Floats], ads: Ints | slice) -> Floats:
        if self._impersonal is None:
            return score(self._predictor)
        return self._merged(score(self._impersonal), score(self._predictor), ads)

    def _merged(self, by_page_alone: Floats, otherwise: Floats, ads: Ints | slice = EVERY_AD) -> Floats:
        return np.where(self._snapshot.catalogue.contextual_only[ads], by_page_alone, otherwise)


def _position(slot: Slot) -> int:
    return min(slot.position, MAX_POSITION)


def _base(predictor: ClickPredictor, slot: Slot) -> float:
    return predictor.base(slot.placement, _position(slot))
