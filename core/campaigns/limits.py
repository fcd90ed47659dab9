"""The budgets and goals of a campaign, in the units that are counted."""

import msgspec

from core.campaigns.rules import Campaign
from core.campaigns.terms import PriceModel
from core.common.money import millionths


class Limits(msgspec.Struct, frozen=True):
    timezone: str = "UTC"
    total: int | None = None
    daily: int | None = None
    impressions: int | None = None
    clicks: int | None = None
    fee: int | None = None  # a flat one

    @classmethod
    def of(cls, campaign: Campaign, default_timezone: str) -> "Limits":
        budget, goal = campaign.budget, campaign.goal
        total, daily = (None if sum is None else millionths(sum) for sum in (budget.total, budget.daily))
        pricing, zone = campaign.pricing, campaign.target.timezone or default_timezone
        fee = millionths(pricing.price) if pricing and pricing.model is PriceModel.FLAT else None
        if fee is not None and total is not None and total >= fee:  # the fee is never exceeded anyway
            total = None
        return cls(zone, total, daily, goal.impressions, goal.clicks, fee)

    @property
    def finite(self) -> bool:
        return (self.total, self.daily, self.impressions, self.clicks) != (None, None, None, None)
