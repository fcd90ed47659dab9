"""What a draft campaign would be delivered, beside the campaigns that are already in the rules."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta

import msgspec
import numpy as np
from msgspec.structs import replace

from core.billing.accounts import Account
from core.campaigns.catalogue import TIERS, Catalogue
from core.campaigns.dimensions import DIMENSIONS
from core.campaigns.rules import Campaign, Rules
from core.campaigns.schedule import day_at
from core.campaigns.sizes import Size
from core.campaigns.terms import PriceModel
from core.common.arrays import Floats
from core.common.errors import UserError
from core.common.settings import BillingSettings
from core.content.document import Coverage
from core.content.space import ConceptSpace
from core.planning.allocation import Allocation, Demand
from core.planning.inventory import Day, Inventory, Sample, coming_days
from core.planning.traffic import Traffic

OPEN_ENDED_DAYS = 30
MAX_DAYS_AHEAD = 400
SHORTFALL = 0.02  # of a goal; less is within the forecast's own error
FEW_VIEWS = 400  # a count of this many is uncertain by a tenth, at two standard errors


class DayForecast(msgspec.Struct, frozen=True):
    day: date
    matching: int
    available: int
    expected: int


class Rival(msgspec.Struct, frozen=True):
    campaign: str
    impressions: int


class CampaignForecast(msgspec.Struct, frozen=True, kw_only=True):
    campaign: str
    first_day: date
    last_day: date
    matching: int  # impressions that it could have with the site to itself
    booked: int  # of those, what sponsorships, goals and budgets will take
    available: int
    wanted: int | None  # what its goals and its total budget come to
    expected: int
    overbooked: bool
    competitors: list[Rival]  # what each takes of its slots
    displaced: list[Rival]  # what each booking would lose to it
    days: list[DayForecast]
    warnings: list[str]


def flight(draft: Campaign, timezone: str, now: float) -> tuple[date, date]:
    """The first and the last day to forecast."""
    today = day_at(now, draft.schedule(timezone).zone)
    first = max(today, draft.start or today)
    last = draft.end or first + timedelta(OPEN_ENDED_DAYS - 1)
    if last < today:
        raise UserError(f"Campaign {draft.id} ended on {last}, so there is nothing to forecast.")
    if (last - today).days > MAX_DAYS_AHEAD:
        raise UserError(
            f"Campaign {draft.id}: a forecast reaches {MAX_DAYS_AHEAD} days. Give an earlier `end`."
        )
    return first, last


def forecast(
    draft: Campaign,
    rules: Rules,
    accounts: Mapping[str, Account],
    traffic: Traffic,
    space: ConceptSpace,
    billing: BillingSettings,
    now: float,
    pixels: Mapping[str, Size | None] | None = None,
) -> CampaignForecast:
    """The draft takes the place of any campaign with its id, and keeps what that has been billed."""
    first, last = flight(draft, billing.timezone, now)
    others = (
        other
        for other in rules.campaigns
        if other.id != draft.id
        and other.id not in rules.paused
        and (other.start or last) <= last + timedelta(1)  # a day's leeway for time zones
        and other.schedule(billing.timezone).next_run(now) is not None
    )
    catalogue = Catalogue(replace(rules, campaigns=(draft, *others)), billing.timezone, pixels)
    zone, rng = catalogue.schedules[0].zone, np.random.default_rng(0)  # the same question, the same answer
    days, beyond = coming_days(catalogue, traffic, zone, now, last)
    sample = Inventory(catalogue, space, traffic).sample(0, days, zone, rng)
    demand = Demand(catalogue, accounts, billing, now)
    allocation = Allocation(catalogue, demand, sample, rng)

    tiers = np.array([TIERS.index(campaign.tier) for campaign in catalogue.campaigns])
    is_other = np.arange(len(tiers)) > 0
    is_limited = np.minimum(demand.total, demand.daily) < np.inf
    committed = is_other & (is_limited | (tiers == 0)) & (tiers <= max(tiers[0], 1))
    promised = is_other & catalogue.booked
    *_, matching = allocation.deliver(days, beyond, np.zeros_like(is_other), 0)
    without, contested, available = allocation.deliver(days, beyond, committed, 0)
    beside, *_ = allocation.deliver(days, beyond, np.ones_like(is_other), 0)
    if promised.any() and (is_other & ~committed).any():
        without, *_ = allocation.deliver(days, beyond, is_other, 0)
    lost = (without - beside).sum(axis=0)
    lost[~promised | (lost <= SHORTFALL * without.sum(axis=0))] = 0

    def rivals(impressions: Floats) -> list[Rival]:
        found = (
            Rival(c.id, round(n)) for c, n in zip(catalogue.campaigns, impressions.tolist(), strict=True)
        )
        return sorted((rival for rival in found if rival.impressions), key=lambda rival: -rival.impressions)

    columns = np.array([matching, available, beside[:, 0]])
    in_all, free, expected = map(round, columns.sum(axis=1).tolist())
    wanted = round(demand.total[0]) if demand.total[0] < np.inf else None
    is_short = wanted is not None and draft.end is not None and expected < (1 - SHORTFALL) * wanted
    result = CampaignForecast(
        campaign=draft.id,
        first_day=first,
        last_day=last,
        matching=in_all,
        booked=in_all - free,
        available=free,
        wanted=wanted,
        expected=expected,
        overbooked=bool(
            rivals(lost) or (is_short and free < (wanted or 0)) or _is_oversold(catalogue, sample, days)
        ),
        competitors=rivals(contested),
        displaced=rivals(lost),
        days=[
            DayForecast(day.date, *map(round, figures))
            for day, figures in zip(days, columns.T.tolist(), strict=True)
            if day.date >= first
        ],
        warnings=[],
    )
    warnings = (
        [*_verdicts(result, draft, is_short), *_caveats(draft, traffic, sample)] if traffic.hourly else []
    )
    return replace(result, warnings=warnings, overbooked=result.overbooked and bool(traffic.hourly))


def _is_oversold(catalogue: Catalogue, sample: Sample, days: list[Day]) -> bool:
    """Whether the draft is a sponsorship, and the shares of voice in some slot of its come to over 100%."""
    if catalogue.campaigns[0].tier != "sponsorship":
        return False
    sponsors = np.array([campaign.tier == "sponsorship" for campaign in catalogue.campaigns])
    admits, shares = sample.admits[:, :, sponsors], catalogue.shares[sponsors]
    each_day = (admits & day.running[sample.quarters][:, sponsors] for day in days)
    return any((admitted[:, :, 0] * (admitted @ shares) > 1 + 1e-9).any() for admitted in each_day)


def _verdicts(result: CampaignForecast, draft: Campaign, is_short: bool) -> Iterator[str]:
    if not result.matching:
        yield "No recent page view matches its targeting and its hours."
    elif result.overbooked and (result.wanted or 0) > result.available:
        yield f"Overbooked: it wants {result.wanted:,} impressions, and {result.available:,} are available."
    elif result.overbooked:
        yield "Overbooked: it needs impressions that are promised to other campaigns."
    elif is_short or (result.wanted is None and not result.expected):
        yield (
            f"{result.available:,} impressions are available, but it would get {result.expected:,}. "
            + ("Check its daily budget, its " if draft.budget.daily is not None else "Check its ")
            + ("share of voice." if draft.share else "price and its priority: other campaigns may outbid it.")
        )
    for rival in result.displaced[:5]:
        yield f"{rival.campaign} would lose {rival.impressions:,} impressions of its goal."


def _caveats(draft: Campaign, traffic: Traffic, sample: Sample) -> Iterator[str]:
    sides = draft.target, draft.target.exclude
    seen = min(sample.pages_seen, sample.kinds_seen) if traffic.kinds else sample.pages_seen
    if 0 < seen < FEW_VIEWS:
        yield f"Only {seen} recent page views match it, so the figures may well be {2 / seen**0.5:.0%} off."
    unknown = (
        ("values",)
        if traffic.kinds
        else (*(key for key, each in DIMENSIONS.items() if each.scope != "page"), "values")
    )
    if rules := [rule for rule in unknown if any(getattr(side, rule) for side in sides)]:
        yield f"Nothing is known of the traffic's {' and '.join(rules)}, so the figures are upper bounds."
    if draft.target.exclude.keywords or draft.target.exclude.topics:
        unread = sum(p.views for p in traffic.pages if not p.note or p.note.coverage is Coverage.NONE)
        if unread and (share := unread / sum(page.views for page in traffic.pages)) >= 0.05:
            yield f"Its exclusions keep it off pages that have not been read: {share:.0%} of page views."
    if draft.target.audience:
        yield "Demographic rules are taken to match every reader, so it may get far less than this."
    if draft.caps.per_session or draft.caps.per_day:
        yield "Frequency caps are allowed for only within a page view, so the figures are upper bounds."
    by_response = draft.pricing and draft.pricing.model in (PriceModel.CPC, PriceModel.CPA, PriceModel.CPS)
    if by_response or draft.goal.clicks:
        yield "What it wants and wins depends on its click rate. Until it has run, the site's stands in."
