"""From sums to the figures of a report."""

from collections.abc import Mapping
from typing import Any

from core.delivery.money import MILLION
from core.delivery.tallies import Reason


def _ratio(amount: float, per: float) -> float | None:
    return round(amount / per, 6) if per > 0 else None


def figures(sums: Mapping[str, int], requests: int) -> dict[str, Any]:
    """`requests` is what fill rate is taken of: a campaign's row has none of its own for empty slots."""
    impressions, clicks, conversions = sums["impressions"], sums["clicks"], sums["conversions"]
    spend = sums["spend"] / MILLION
    return {
        "impressions": impressions,
        "clicks": clicks,
        "ctr": _ratio(clicks, impressions),
        "conversions": conversions,
        "verified_conversions": sums["verified_conversions"],
        "order_value": sums["order_value"] / MILLION,
        "spend": spend,
        "spend_millionths": sums["spend"],
        "cpc": _ratio(spend, clicks),
        "cpa": _ratio(spend, sums["verified_conversions"]),
        "ecpm": _ratio(1000 * spend, impressions),
        "requests": requests,
        "fill_rate": _ratio(sums["served"], requests),
        "reach": min(sums["reach"], impressions),
        "anonymous_impressions": sums["anonymous_impressions"],
        "viewable_impressions": sums["viewable_impressions"],
        "viewability": _ratio(sums["viewable_impressions"], impressions),
        "rejected": {reason.value: sums[reason] for reason in Reason},
    }
