"""Rules that are valid, but will not do what their author expects."""

from collections.abc import Collection, Iterator
from urllib.parse import parse_qsl, urlsplit

from core.billing.accounts import Account
from core.billing.time_pricing import can_pay
from core.campaigns.limits import Limits
from core.campaigns.placements import Placement
from core.campaigns.rules import Campaign
from core.campaigns.terms import PriceModel, unit_cost
from core.common.settings import Settings
from core.planning.traffic import ViewKind
from core.targeting.keywords import phrase_keys


def country_cautions(campaign: Campaign, kinds: Collection[ViewKind]) -> Iterator[str]:
    """`kinds` are those of recent page views."""
    if campaign.target.exclude.countries and not any("country" in dict(kind.facts) for kind in kinds):
        yield (
            "it excludes countries, but no reader's country has been known so far, so it is shown to all. "
            "Set server.geoip_file, or have your proxy send the country"
        )


def placement_cautions(placement: Placement, settings: Settings) -> Iterator[str]:
    if (cost := placement.cost) and not cost.site and settings.sites and placement.channel == "web":
        yield "its ads count only on the sites in the settings. If it is on another, give that as `cost.site`"


def cautions(campaign: Campaign, settings: Settings, now: float) -> Iterator[str]:
    if not campaign.ads:  # a draft
        return
    timezone, terms, target = settings.billing.timezone, campaign.terms(campaign.ads[0]), campaign.target
    schedule, account = campaign.schedule(timezone), Account(Limits.of(campaign, timezone))
    if (next_run := schedule.next_run(now)) is None:
        yield "its dates and hours are over, so it will not be served"
    if terms.by_time:
        is_too_dear = not can_pay(campaign, schedule, account, next_run or now)
    else:
        is_too_dear = terms.price > 0 and unit_cost(terms) > account.remaining(now).money
    if is_too_dear:
        yield "its price is above its budget, so it will not be served"
    if terms.by_time and campaign.tier == "standard":
        yield "it is priced by time, so paying campaigns outbid it. Consider `tier: sponsorship`"
    if terms.model is PriceModel.FLAT and terms.by_time and not campaign.end:
        yield "it has no `end` and no goal, so its whole flat fee is billed on its first day"
    for phrase in (*target.keywords, *target.exclude.keywords):
        if not phrase_keys(phrase, "en"):
            yield f"the keyword {phrase!r} has only very common words, and may never match"
    for pattern in target.urls:
        if pattern.endswith("/") and "*" not in pattern and urlsplit(pattern).path != "/":
            yield f"{pattern!r} is that one page alone. For all the pages under it, write {pattern + '*'!r}"
    for pattern in (*target.urls, *target.exclude.urls):
        for name, _ in parse_qsl(pattern.partition("?")[2]):
            if name not in settings.page_parameters and "*" not in name:
                yield f"{pattern!r} can't match until {name!r} is among the page_parameters in the settings"
