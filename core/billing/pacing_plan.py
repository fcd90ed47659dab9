"""What Agent R tells the budget guard about a paced campaign."""

import math

import msgspec

from core.billing.accounts import Amounts
from core.campaigns.limits import Limits

HEAD_START_S = 900  # how far above its line a campaign may be


class PacingPlan(msgspec.Struct, frozen=True):
    """How much a campaign should have been billed in all: `base` at `since`, and `rate` more each second."""

    since: float
    base: Amounts
    rate: Amounts  # infinite for what is not paced
    opening: Amounts  # where the day's plan began
    quota: Amounts  # and where it ends
    terms: tuple[float, float | None, Limits]  # when the day and the flight end, and the limits

    def reaches(self, used: Amounts) -> float:
        """When the line gets to `used`."""
        waits = (
            (amount - base) / rate if rate else math.inf
            for amount, base, rate in zip(used, self.base, self.rate, strict=True)
            if rate < math.inf
        )
        done_for_today = any(amount >= quota for amount, quota in zip(used, self.quota, strict=True))
        return max(
            self.since + max(waits, default=0.0), self.terms[0] + HEAD_START_S if done_for_today else 0
        )

    @property
    def planned_impressions(self) -> float:
        return max(1.0, self.quota.impressions - self.opening.impressions)

    def progress(self, used: Amounts) -> float:
        """The share of the day's impressions that has been delivered."""
        return (used.impressions - self.opening.impressions) / self.planned_impressions
