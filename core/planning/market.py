"""What is on offer: the sampled slots, with what each campaign would make of them under each policy."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from core.billing.accounts import Account
from core.billing.budget_guard import revenue_per_click, site_click_rate
from core.campaigns.rules import RankingPolicy
from core.common.arrays import Floats, Mask
from core.planning.inventory import Rates, Sample, sample
from core.planning.traffic import Traffic
from core.ranking.plan import CONTROL
from core.ranking.snapshot import Snapshot
from core.ranking.values import values_of


class Worth(NamedTuple):
    """By slot and campaign, as in `Values`."""

    revenues: Floats
    merits: Floats
    bids: Floats


@dataclass(frozen=True)
class Market:
    sample: Sample
    rates: Mapping[str, Rates]  # by arm, the control first
    week: Floats  # as `Traffic.week` gives it
    losing: Mask | None = None  # by slot and campaign: bought space that it matches, and doesn't pay for

    @classmethod
    def survey(cls, snapshot: Snapshot, traffic: Traffic, accounts: Mapping[str, Account]) -> "Market":
        rng = np.random.default_rng(0)  # the same question, the same answer
        rules, slots = snapshot.catalogue.rules, sample(snapshot, traffic, rng)
        policies: dict[str, RankingPolicy] = {arm.id: arm for arm in rules.experiment.arms}
        site_rate = site_click_rate(accounts.values())
        rates = {
            id: slots.rates(snapshot.under(policy), policy, site_rate, rng)
            for id, policy in (policies or {CONTROL: rules.targeting}).items()
        }
        market = cls(slots, rates, traffic.week(ZoneInfo(snapshot.settings.billing.timezone)))
        return market._without_losses(accounts) if any(slot.cost for slot in slots.slots) else market

    def _without_losses(self, accounts: Mapping[str, Account]) -> "Market":
        slots, snapshot = self.sample, self.sample.snapshot
        per_click = [
            revenue_per_click(t, accounts.get(t.campaign, Account())) for t in snapshot.catalogue.terms
        ]
        revenues = self.worth(self.control, np.array(per_click)).revenues
        losing = slots.admits & snapshot.spaces.losing(slots.slots, revenues)
        return replace(self, sample=replace(slots, admits=slots.admits & ~losing), losing=losing)

    @property
    def control(self) -> str:
        return next(iter(self.rates))

    def means(self, amounts: Floats) -> Floats:
        """By campaign, over the slots that admit it."""
        weights = self.sample.weights
        found: Floats = weights @ (amounts * self.sample.admits) / (weights @ self.sample.admits).clip(1e-300)
        return found

    def typical_rate(self, arm: str) -> float:
        rates = self.means(self.rates[arm].hoped)
        return float(rates[rates > 0].mean()) if rates.any() else site_click_rate([])

    def worth(self, arm: str, per_click: Floats) -> Worth:
        snapshot, traffic, (expected, hoped) = self.sample.snapshot, self.sample.traffic, self.rates[arm]
        catalogue, nominal = snapshot.catalogue, snapshot.settings.billing.nominal_click_price
        firsts, typical = np.flatnonzero(np.diff(catalogue.campaign_of, prepend=-1)), self.typical_rate(arm)
        alike: dict[tuple[float, int | None, float], list[int]] = {}
        for row, (slot, page) in enumerate(zip(self.sample.slots, self.sample.pages.tolist(), strict=True)):
            topic = snapshot.topic_of(traffic.pages[page].page) if traffic.order_rates else None
            viewability = traffic.viewability.get(slot.placement, 1.0)
            alike.setdefault((viewability, topic, slot.owners_share), []).append(row)
        worth = Worth(*np.zeros((3, *hoped.shape)))
        for (viewability, topic, share), rows in alike.items():
            values = values_of(
                catalogue, per_click, nominal, typical, viewability, traffic.order_rates, topic, share
            )
            worth.revenues[rows] = values.revenue.at(expected[rows], firsts)
            worth.merits[rows] = values.merit.at(hoped[rows], firsts)
            worth.bids[rows] = values.worth.at(hoped[rows], firsts)
        return worth
