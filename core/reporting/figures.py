"""From sums to the figures of a report."""

from collections.abc import Collection, Mapping

from msgspec import UNSET, Struct, UnsetType

from core.common.money import MILLION
from core.reporting.tallies import PLAYS, Reason


class ReportRow(Struct, frozen=True, kw_only=True):
    """Of the fields before `impressions`, it has those that the report is grouped by, and their names.

    An empty value is one that is not known, and so is a name that is None.
    """

    advertiser: str | UnsetType = UNSET
    campaign: str | UnsetType = UNSET
    day: str | UnsetType = UNSET
    ad: str | UnsetType = UNSET
    site: str | UnsetType = UNSET
    placement: str | UnsetType = UNSET
    topic: str | UnsetType = UNSET
    pattern: str | UnsetType = UNSET
    hour: str | UnsetType = UNSET
    country: str | UnsetType = UNSET
    device: str | UnsetType = UNSET
    advertiser_name: str | UnsetType | None = UNSET
    campaign_name: str | UnsetType | None = UNSET
    ad_name: str | UnsetType | None = UNSET
    placement_name: str | UnsetType | None = UNSET
    topic_name: str | UnsetType | None = UNSET
    pattern_name: str | UnsetType | None = UNSET
    impressions: int
    clicks: int
    ctr: float | None
    conversions: int
    verified_conversions: int
    order_value: float
    spend: float
    spend_millionths: int
    cpc: float | None
    cpa: float | None
    ecpm: float | None
    requests: int
    fill_rate: float | None
    reach: int
    anonymous_impressions: int
    viewable_impressions: int
    viewability: float | None
    rejected: dict[str, int]
    quartiles: dict[str, int] | UnsetType = UNSET  # where video or audio ads were played
    other_spend: dict[str, float] | UnsetType = UNSET  # by currency
    cost: float | UnsetType = UNSET  # of bought space, in a report by placement
    margin: float | UnsetType = UNSET


def _ratio(amount: float, per: float) -> float | None:
    return round(amount / per, 6) if per > 0 else None


def leading_currency(found: Collection[str], setting: str) -> str:
    """The one that a report or a statement is headed with."""
    return setting if setting in found or not found else min(found)


def figures(sums: Mapping[str, int], requests: int, priced: Mapping[str, int] | None = None) -> ReportRow:
    """`requests` is what fill rate is taken of: a campaign's row has none of its own for empty slots.

    Where `sums` span several currencies, money is taken from the part that is `priced` in one of them.
    """
    priced = priced or sums
    impressions, clicks, conversions = sums["impressions"], sums["clicks"], sums["conversions"]
    spend = priced["spend"] / MILLION
    plays = {name: sums[name] for name in PLAYS.values()}
    return ReportRow(
        impressions=impressions,
        clicks=clicks,
        ctr=_ratio(clicks, impressions),
        conversions=conversions,
        verified_conversions=sums["verified_conversions"],
        order_value=priced["order_value"] / MILLION,
        spend=spend,
        spend_millionths=priced["spend"],
        cpc=_ratio(spend, priced["clicks"]),
        cpa=_ratio(spend, priced["verified_conversions"]),
        ecpm=_ratio(1000 * spend, priced["impressions"]),
        requests=requests,
        fill_rate=_ratio(sums["served"], requests),
        reach=min(sums["reach"], impressions),
        anonymous_impressions=sums["anonymous_impressions"],
        viewable_impressions=sums["viewable_impressions"],
        viewability=_ratio(sums["viewable_impressions"], impressions),
        rejected={reason.value: sums[reason] for reason in Reason},
        quartiles=plays if any(plays.values()) else UNSET,
    )
