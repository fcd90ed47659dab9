"""One version of the rules, laid out as arrays over its campaigns and ads."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, get_args

import numpy as np

from core.campaigns.limits import Limits
from core.campaigns.rules import Ad, Campaign, Rules, Tier
from core.campaigns.sizes import STANDARD, Banner, Size, size_of_image
from core.campaigns.terms import BillingTerms, unit_cost
from core.common.events import Kind

TIERS: tuple[Tier, ...] = get_args(Tier)


class Creative(NamedTuple):
    campaign: Campaign
    ad: Ad
    terms: BillingTerms
    terms_id: int
    ad_id: int
    image: str | None
    banner: Banner | None


def _look(ad: Ad, pixels: Mapping[str, Size | None]) -> tuple[str | None, Banner | None]:
    """An uploaded image has the size that its file gives it. One that is damaged leaves a text ad."""
    stated = Size.parse(ad.size) if ad.size else None
    if ad.image is None or ad.image not in pixels:
        return ad.image, Banner(stated) if stated else None
    if (file := pixels[ad.image]) is None:
        return None, None
    size = size_of_image(file, stated)
    return ad.image, Banner(size, size == stated or size in STANDARD)


def image_cautions(campaign: Campaign, pixels: Mapping[str, Size | None]) -> Iterator[str]:
    for ad in campaign.ads:
        image, banner = _look(ad, pixels)
        if image != ad.image:
            yield f"the image of ad {ad.id} is damaged, so the ad is shown as text. Upload it again"
        elif banner and ad.size and ad.size != str(banner.size):
            yield f"ad {ad.id} says {ad.size}, but its image is {banner.size}, and is served as that"


class Catalogue:
    def __init__(self, rules: Rules, timezone: str, pixels: Mapping[str, Size | None] | None = None) -> None:
        """`pixels` are those of the uploaded images, by name."""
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

        billing_terms = ((campaign, ad, campaign.terms(ad)) for campaign in campaigns for ad in campaign.ads)
        self.creatives = creatives = [
            Creative(c, ad, terms, terms.id, terms.ad, *_look(ad, pixels or {}))
            for c, ad, terms in billing_terms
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
