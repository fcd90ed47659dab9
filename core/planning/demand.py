"""What each campaign still wants, by its goals and budgets."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from core.billing.accounts import Account
from core.billing.budget_guard import revenue_per_click
from core.campaigns.catalogue import Catalogue
from core.campaigns.limits import Limits
from core.campaigns.terms import unit_cost
from core.common.arrays import Floats, Ints
from core.common.events import Kind

MONEY, IMPRESSIONS, CLICKS = range(3)  # places in `Amounts`

_PRIOR_IMPRESSIONS = 1000  # how much a campaign's predicted click rate counts beside its measured one


@dataclass(frozen=True)
class Demand:
    """By campaign. Each is counted in the measure that it will run out of first."""

    measures: Ints
    used: Floats
    left: Floats  # in its flight; infinite if it has no limit
    daily: Floats
    today: Floats  # what is left of `daily`
    fixed: Floats  # what an impression uses up is this,
    per_click: Floats  # and this times its click rate
    units: Floats  # the least that it can be billed at once
    click_rates: Floats
    revenue_per_click: Floats

    @property
    def per_impression(self) -> Floats:
        return self.fixed + self.per_click * self.click_rates

    @classmethod
    def of(
        cls, catalogue: Catalogue, accounts: Mapping[str, Account], predicted_rates: Floats, now: float
    ) -> "Demand":
        rows = []
        for place, (campaign, terms) in enumerate(zip(catalogue.campaigns, catalogue.terms, strict=True)):
            limits = Limits.of(campaign, catalogue.schedules[place].zone.key)
            if not terms.price or terms.by_time:  # what it spends follows the calendar
                limits = replace(limits, total=None, daily=None)
            account = replace(accounts.get(campaign.id, Account()), limits=limits)
            clicks = account.clicks + _PRIOR_IMPRESSIONS * predicted_rates[place]
            rate = max(clicks / (account.impressions + _PRIOR_IMPRESSIONS), 1e-9)
            per_click, unit = revenue_per_click(terms, account), unit_cost(terms)
            uses = (terms.cost(Kind.IMPRESSION), per_click), (1, 0), (0, 1)
            each = [max(fixed + by_click * rate, 1e-12) for fixed, by_click in uses]
            left = list(account.remaining_in_flight())
            left[MONEY] *= left[MONEY] >= unit
            lasts = np.divide(left, each)
            is_daily = limits.daily is not None and not (campaign.end and lasts.min() < np.inf)
            measure = (
                MONEY
                if is_daily
                else IMPRESSIONS
                if lasts[IMPRESSIONS] == lasts.min()
                else int(lasts.argmin())
            )
            in_measure = each[measure] / each[MONEY]
            daily = (
                (np.inf if limits.daily is None else limits.daily) * in_measure,
                account.remaining_today(now) * in_measure,
            )
            least = max(unit, each[MONEY]) if measure == MONEY else 1
            total = lasts.min() * each[measure] if is_daily else left[measure]
            rows.append(
                (measure, account.billed[measure], total, *daily, *uses[measure], least, rate, per_click)
            )
        measures, *columns = np.array(rows, float).reshape(-1, 10).T
        return cls(measures.astype(np.int64), *columns)
