"""Rules that are valid, but will not do what their author expects."""

from collections.abc import Iterator
from urllib.parse import parse_qsl

from core.content.words import keywords
from core.delivery.accounts import Account, Limits
from core.delivery.leases import unit_cost
from core.delivery.offers import PriceModel
from core.delivery.rules import Campaign
from core.settings import Settings


def cautions(campaign: Campaign, settings: Settings, now: float) -> Iterator[str]:
    timezone, offer, target = settings.billing.timezone, campaign.offer(campaign.ads[0]), campaign.target
    if campaign.schedule(timezone).next_run(now) is None:
        yield "its dates and hours are over, so it will not be served"
    if offer.price and unit_cost(offer) > Account(Limits.of(campaign, timezone)).remaining(now).money:
        yield "its price is above its budget, so it will not be served"
    if offer.model is PriceModel.CPT and campaign.tier == "standard":
        yield "it is priced by time, so paying campaigns outbid it. Consider `tier: sponsorship`"
    for phrase in (*target.keywords, *target.exclude.keywords):
        if not keywords(phrase):
            yield f"the keyword {phrase!r} has only very common words, and may never match"
    for pattern in (*target.urls, *target.exclude.urls):
        for name, _ in parse_qsl(pattern.partition("?")[2]):
            if name not in settings.page_parameters and "*" not in name:
                yield f"{pattern!r} can't match until {name!r} is among the page_parameters in the settings"
