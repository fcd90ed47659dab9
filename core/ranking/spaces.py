"""What the listed placements mean for a slot: its channel, sizes, floor and, if it is bought, cost."""

from collections.abc import Iterable
from zoneinfo import ZoneInfo

import numpy as np
from msgspec.structs import replace

from core.campaigns.catalogue import Catalogue
from core.campaigns.rules import Campaign
from core.campaigns.schedule import Schedule, day_at
from core.campaigns.terms import PriceModel
from core.common.arrays import Floats, Mask
from core.common.money import MILLION
from core.targeting.eligibility import Slot


def _has_fixed_price(campaign: Campaign) -> bool:
    return campaign.pricing is not None and campaign.pricing.model in (PriceModel.CPT, PriceModel.FLAT)


def _fee_per_impression(campaign: Campaign) -> float:
    pricing, goal = campaign.pricing, campaign.goal.impressions
    return (
        float(pricing.price) * MILLION / goal
        if pricing and pricing.model is PriceModel.FLAT and goal
        else 0.0
    )


class Spaces:
    """Money is in millionths for an impression. A flat fee is spent anyway, so it decides nothing."""

    def __init__(self, catalogue: Catalogue, timezone: str) -> None:
        self._zone = ZoneInfo(timezone)
        self.listed = {each.id.lower(): each for each in catalogue.rules.placements}
        self.costs = {id: each.cost for id, each in self.listed.items() if each.cost}
        self.schedules = {
            id: Schedule(self._zone, cost.start, cost.end)
            for id, cost in self.costs.items()
            if cost.start or cost.end
        }
        self._fees = np.array([_fee_per_impression(campaign) for campaign in catalogue.campaigns])
        self._sold: dict[str, list[int]] = {}  # by placement: the campaigns that bought it at a fixed price
        for place, campaign in enumerate(catalogue.campaigns):
            for name in campaign.target.placements if _has_fixed_price(campaign) else ():
                self._sold.setdefault(name.lower(), []).append(place)

    def as_listed(self, slot: Slot) -> Slot:
        if (placement := self.listed.get(slot.placement)) is None:
            return slot
        model, price = (placement.cost.model, float(placement.cost.price)) if placement.cost else (None, 0.0)
        return replace(
            slot,
            channel=slot.channel if slot.channel == placement.channel else None,
            sizes=slot.sizes or frozenset(placement.sizes),
            floor=max(slot.floor, float(placement.floor or 0) * MILLION / 1000),
            cost=price * MILLION / 1000 if model == "cpm" else 0.0,
            owners_share=price if model == "share" else 0.0,
        )

    def is_closed(self, placement: str, at: float) -> bool:
        """Whether it is another's space, and is not bought for that day."""
        return placement in self.schedules and not self.costs[placement].covers(day_at(at, self._zone))

    def least_revenues(self, slot: Slot) -> Floats:
        """By campaign: what an impression must bring in beyond, to be worth buying. A flat price counts by
        its goal. A campaign that was sold this very placement at a fixed price is owed it at any cost."""
        least: Floats = slot.cost - self._fees
        least[self._sold.get(slot.placement, [])] = -np.inf
        return least

    def losing(self, slots: Iterable[Slot], revenues: Floats) -> Mask:
        """By slot and campaign, as `revenues` are."""
        found = np.zeros(revenues.shape, bool)
        for row, slot in enumerate(slots):
            if slot.cost:
                found[row] = revenues[row] <= self.least_revenues(slot)
        return found

    def is_on(self, placement: str, host: str) -> bool:
        """Whether it was bought on that site."""
        return placement in self.costs and self.costs[placement].host == host
