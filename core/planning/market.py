"""What is on offer: the sampled slots, with what each campaign would make of them under each policy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from core.billing.accounts import Account
from core.billing.budget_guard import site_click_rate
from core.campaigns.rules import RankingPolicy
from core.common.arrays import Floats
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
        return cls(slots, rates, traffic.week(ZoneInfo(snapshot.settings.billing.timezone)))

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

    def worth(self, arm: str, revenue_per_click: Floats) -> Worth:
        snapshot, traffic, (expected, hoped) = self.sample.snapshot, self.sample.traffic, self.rates[arm]
        catalogue, nominal = snapshot.catalogue, snapshot.settings.billing.nominal_click_price
        firsts, typical = np.flatnonzero(np.diff(catalogue.campaign_of, prepend=-1)), self.typical_rate(arm)
        alike: dict[tuple[float, int | None], list[int]] = {}
        for row, (slot, page) in enumerate(zip(self.sample.slots, self.sample.pages.tolist(), strict=True)):
            topic = snapshot.topic_of(traffic.pages[page].page) if traffic.order_rates else None
            alike.setdefault((traffic.viewability.get(slot.placement, 1.0), topic), []).append(row)
        worth = Worth(*np.zeros((3, *hoped.shape)))
        for (viewability, topic), rows in alike.items():
            values = values_of(
                catalogue, revenue_per_click, nominal, typical, viewability, traffic.order_rates, topic
            )
            worth.revenues[rows] = values.revenue.at(expected[rows], firsts)
            worth.merits[rows] = values.merit.at(hoped[rows], firsts)
            worth.bids[rows] = values.worth.at(hoped[rows], firsts)
        return worth
