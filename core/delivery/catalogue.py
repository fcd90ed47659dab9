"""One version of the rules, laid out as arrays over its campaigns and ads."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, get_args

import numpy as np

from core.delivery.accounts import Limits
from core.delivery.leases import unit_cost
from core.delivery.offers import Offer
from core.delivery.rules import Ad, Campaign, Rules, Tier
from core.delivery.sizes import STANDARD, Banner, Size, size_of_image
from core.events import Kind

TIERS: tuple[Tier, ...] = get_args(Tier)


class Listing(NamedTuple):
    campaign: Campaign
    ad: Ad
    offer: Offer
    offer_id: int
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
        self.terms = [campaign.offer(campaign.ads[0]) for campaign in campaigns]  # a campaign has one price
        self.unit_costs = [(unit_cost(offer), offer.cost(Kind.IMPRESSION)) for offer in self.terms]
        self.limited = np.array([Limits.of(campaign, timezone).finite for campaign in campaigns], bool)
        self.priced = np.array([offer.price > 0 for offer in self.terms], bool)
        self.booked = np.array([bool(c.paced and c.end and c.goal.impressions) for c in campaigns], bool)
        self.capped = [bool(c.caps.per_session or c.caps.per_day) for c in campaigns]
        self.shares = np.array([campaign.share or 1.0 for campaign in campaigns])

        offers = ((campaign, ad, campaign.offer(ad)) for campaign in campaigns for ad in campaign.ads)
        self.listings = listings = [
            Listing(c, ad, offer, offer.id, offer.ad, *_look(ad, pixels or {})) for c, ad, offer in offers
        ]
        self.by_offer = {listing.offer_id: listing for listing in listings}
        self.campaign_of = np.array([self.places[listing.campaign.id] for listing in listings], np.intp)
        self.priority = np.array([listing.campaign.priority for listing in listings])
        self.per_impression = np.array([listing.offer.cost(Kind.IMPRESSION) for listing in listings], float)
        self.contextual_only = np.array([bool(listing.campaign.category) for listing in listings], bool)
        masks = {tier: np.array([each.campaign.tier == tier for each in listings], bool) for tier in TIERS}
        self.tiers = {tier: mask for tier, mask in masks.items() if mask.any()}
