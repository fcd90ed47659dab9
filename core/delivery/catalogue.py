"""One version of the rules, laid out as arrays over its campaigns and ads."""

from math import inf
from typing import NamedTuple, get_args

import numpy as np

from core.delivery.accounts import Limits
from core.delivery.leases import unit_cost
from core.delivery.offers import Offer
from core.delivery.rules import Ad, Campaign, Rules, Tier
from core.events import Kind

TIERS: tuple[Tier, ...] = get_args(Tier)


class Listing(NamedTuple):
    campaign: Campaign
    ad: Ad
    offer: Offer
    offer_id: int
    ad_id: int


class Catalogue:
    def __init__(self, rules: Rules, timezone: str) -> None:
        self.rules = rules
        self.campaigns = campaigns = rules.campaigns
        self.places = {campaign.id: place for place, campaign in enumerate(campaigns)}
        self.schedules = [campaign.schedule(timezone) for campaign in campaigns]
        self.terms = [campaign.offer(campaign.ads[0]) for campaign in campaigns]  # a campaign has one price
        self.unit_costs = [(unit_cost(offer), offer.cost(Kind.IMPRESSION)) for offer in self.terms]
        self.limited = np.array([Limits.of(campaign, timezone).finite for campaign in campaigns], bool)
        self.priced = np.array([offer.price > 0 for offer in self.terms], bool)
        self.booked = np.array([bool(c.paced and c.end and c.goal.impressions) for c in campaigns], bool)
        self.lowest_caps = [min(c.caps.per_session or inf, c.caps.per_day or inf) for c in campaigns]
        self.shares = np.array([campaign.share or 1.0 for campaign in campaigns])

        offers = ((campaign, ad, campaign.offer(ad)) for campaign in campaigns for ad in campaign.ads)
        self.listings = listings = [Listing(c, ad, offer, offer.id, offer.ad) for c, ad, offer in offers]
        self.by_offer = {listing.offer_id: listing for listing in listings}
        self.campaign_of = np.array([self.places[listing.campaign.id] for listing in listings], np.intp)
        self.priority = np.array([listing.campaign.priority for listing in listings])
        self.per_impression = np.array([listing.offer.cost(Kind.IMPRESSION) for listing in listings], float)
        self.contextual_only = np.array([bool(listing.campaign.category) for listing in listings], bool)
        masks = {tier: np.array([each.campaign.tier == tier for each in listings], bool) for tier in TIERS}
        self.tiers = {tier: mask for tier, mask in masks.items() if mask.any()}
