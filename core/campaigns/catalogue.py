"""One version of the rules, laid out as arrays over its campaigns and ads."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from itertools import compress
from typing import get_args

import numpy as np

from core.campaigns.advertisers import Directory
from core.campaigns.creatives import Creative, Pixels
from core.campaigns.limits import Limits
from core.campaigns.rules import Campaign, Caps, Rules, Tier
from core.campaigns.schedule import Schedule
from core.campaigns.terms import unit_cost
from core.common.arrays import Ints, Mask
from core.common.events import Kind

TIERS: tuple[Tier, ...] = get_args(Tier)


def _flight(campaign: Campaign, schedule: Schedule) -> Schedule:
    """Its schedule, cut to the dates on which it has an ad."""
    starts, ends = ([getattr(ad, key) for ad in campaign.ads if not ad.paused] for key in ("start", "end"))
    if starts and all(starts):
        schedule = replace(schedule, start=max(min(starts), schedule.start or date.min))
    if ends and all(ends):
        schedule = replace(schedule, end=min(max(ends), schedule.end or date.max))
    return schedule


def _rivals(campaigns: Sequence[Campaign]) -> dict[str, list[int]]:
    """For each campaign that has any, the other advertisers' campaigns that share a label with it."""
    by_label = defaultdict(list)
    for place, campaign in enumerate(campaigns):
        for label in campaign.separation:
            by_label[label.casefold()].append(place)
    found = {
        c.id: [
            p
            for label in c.separation
            for p in by_label[label.casefold()]
            if campaigns[p].advertiser != c.advertiser
        ]
        for c in campaigns
    }
    return {id: places for id, places in found.items() if places}


class Catalogue:
    def __init__(self, rules: Rules, timezone: str, pixels: Pixels | None = None) -> None:
        self.rules = rules
        self.campaigns = campaigns = rules.live
        self.places = {campaign.id: place for place, campaign in enumerate(campaigns)}
        self.schedules = [campaign.schedule(timezone) for campaign in campaigns]
        self.flights = list(map(_flight, campaigns, self.schedules))
        self.terms = [campaign.terms(campaign.ads[0]) for campaign in campaigns]  # a campaign has one price
        self.unit_costs = [(unit_cost(terms), terms.cost(Kind.IMPRESSION)) for terms in self.terms]
        self.limited = np.array([Limits.of(campaign, timezone).finite for campaign in campaigns], bool)
        self.priced = np.array([terms.price > 0 for terms in self.terms], bool)
        self.booked = np.array([campaign.is_booking for campaign in campaigns], bool)
        self.paced = np.array([campaign.paced and campaign.is_planned for campaign in campaigns], bool)
        self.planned = np.array([campaign.is_planned for campaign in campaigns], bool)
        self.budgeted = self.paced & ~self.booked & np.array([c.tier == "standard" for c in campaigns], bool)
        self.aims = {place: c.optimise for place, c in enumerate(campaigns) if c.optimise != "clicks"}
        self.capped = [campaign.caps != Caps() for campaign in campaigns]
        self.capped_ids = frozenset(compress(self.places, self.capped))
        self.roadblocks = frozenset(campaign.id for campaign in campaigns if campaign.roadblock)
        self.rivals = _rivals(campaigns)
        self.shares = np.array([campaign.share or 1.0 for campaign in campaigns])

        self.advertisers = Directory(rules.advertisers)
        self.creatives = creatives = [
            Creative.of(c, ad, pixels, self.advertisers.title(c.advertiser))
            for c in campaigns
            for ad in c.ads
        ]
        self.by_terms = {creative.terms_id: creative for creative in creatives}
        self.campaign_of = np.array([self.places[creative.campaign.id] for creative in creatives], np.intp)
        self.priority = np.array([creative.campaign.priority for creative in creatives])
        self.per_impression = np.array(
            [creative.terms.cost(Kind.IMPRESSION) for creative in creatives], float
        )
        self.contextual_only = np.array([bool(creative.campaign.category) for creative in creatives], bool)
        masks = {tier: np.array([each.campaign.tier == tier for each in creatives], bool) for tier in TIERS}
        self.tiers = {tier: mask for tier, mask in masks.items() if mask.any()}
        self.booked_ads = self.booked[self.campaign_of]
        weighted = {c.id for c in campaigns if any(ad.weight for ad in c.ads)}
        weights = [(each.ad.weight or 1.0) * (each.campaign.id in weighted) for each in creatives]
        self.weights = np.array(weights) if weighted else None  # 0 in a campaign that has none

    def marked(self, places: Sequence[int] | Ints) -> Mask:
        """A mask over the campaigns."""
        mask = np.zeros(len(self.campaigns), bool)
        mask.put(places, True)
        return mask
