"""One version of the rules, laid out as arrays over its campaigns and ads."""

from typing import get_args

import numpy as np

from core.campaigns.creatives import Creative, Pixels
from core.campaigns.limits import Limits
from core.campaigns.rules import Rules, Tier
from core.campaigns.terms import unit_cost
from core.common.events import Kind

TIERS: tuple[Tier, ...] = get_args(Tier)


class Catalogue:
    def __init__(self, rules: Rules, timezone: str, pixels: Pixels | None = None) -> None:
        self.rules = rules
        self.campaigns = campaigns = rules.campaigns
        self.places = {campaign.id: place for place, campaign in enumerate(campaigns)}
        self.schedules = [campaign.schedule(timezone) for campaign in campaigns]
        self.terms = [campaign.terms(campaign.ads[0]) for campaign in campaigns]  # a campaign has one price
        self.unit_costs = [(unit_cost(terms), terms.cost(Kind.IMPRESSION)) for terms in self.terms]
        self.limited = np.array([Limits.of(campaign, timezone).finite for campaign in campaigns], bool)
        self.priced = np.array([terms.price > 0 for terms in self.terms], bool)
        self.booked = np.array([bool(c.paced and c.end and c.goal.impressions) for c in campaigns], bool)
        self.capped = [bool(c.caps.per_session or c.caps.per_day) for c in campaigns]
        self.shares = np.array([campaign.share or 1.0 for campaign in campaigns])

        self.creatives = creatives = [Creative.of(c, ad, pixels) for c in campaigns for ad in c.ads]
        self.by_terms = {creative.terms_id: creative for creative in creatives}
        self.campaign_of = np.array([self.places[creative.campaign.id] for creative in creatives], np.intp)
        self.priority = np.array([creative.campaign.priority for creative in creatives])
        self.per_impression = np.array(
            [creative.terms.cost(Kind.IMPRESSION) for creative in creatives], float
        )
        self.contextual_only = np.array([bool(creative.campaign.category) for creative in creatives], bool)
        masks = {tier: np.array([each.campaign.tier == tier for each in creatives], bool) for tier in TIERS}
        self.tiers = {tier: mask for tier, mask in masks.items() if mask.any()}
