"""Rules that are valid, but will not do what their author expects."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from urllib.parse import parse_qsl, urlsplit

from core.billing.accounts import Account
from core.billing.time_pricing import can_pay
from core.campaigns.ad_cautions import macro_cautions
from core.campaigns.dimensions import DIMENSIONS, OF_PLACES, Dimension, Facts
from core.campaigns.limits import Limits
from core.campaigns.placements import Placement
from core.campaigns.rules import Campaign
from core.campaigns.terms import PriceModel, unit_cost
from core.common.settings import Settings
from core.planning.traffic import ViewKind
from core.targeting.keywords import phrase_keys

PLACE_KEYS = ("countries", *OF_PLACES)


def names_places(campaign: Campaign) -> bool:
    return any(
        getattr(side, key) for side in (campaign.target, campaign.target.exclude) for key in PLACE_KEYS
    )


def place_cautions(
    campaign: Campaign, kinds: Collection[ViewKind], places: Collection[Facts]
) -> Iterator[str]:
    """`kinds` and `places` are those of recent page views."""
    target, readers = campaign.target, [dict(each) for each in {*places, *(kind.facts for kind in kinds)}]
    for key in PLACE_KEYS:
        dimension, wanted, shunned = DIMENSIONS[key], getattr(target, key), getattr(target.exclude, key)
        if not any(dimension.fact in reader for reader in readers):
            if shunned or (wanted and (kinds or key in OF_PLACES)):
                verb, whom = ("targets", "nobody") if wanted else ("excludes", "all")
                file = " to a city file" if key in OF_PLACES else ""
                yield (
                    f"it {verb} {key}, but no reader's {dimension.fact} has been known so far, so it is "
                    f"shown to {whom}. Set server.geoip_file{file}, or have your proxy send it"
                )
        elif key in OF_PLACES and (wanted or shunned):
            yield from _name_cautions(dimension, (*wanted, *shunned), readers)


def _name_cautions(
    dimension: Dimension, names: Iterable[str], readers: list[dict[str, str]]
) -> Iterator[str]:
    countries = defaultdict[str, set[str]](set)
    for reader in readers:
        for value in dimension.matched_by(reader):
            countries[value].add(reader.get("country", ""))
    for name in names:
        found = sorted(countries[dimension.spelling(name)])
        if not found:
            hint = ", which is mostly the English one" if dimension.fact == "city" else ""
            yield f"no recent reader was in {name!r}. Check the spelling{hint}"
        elif len(found) > 1:
            yield f"{name!r} is a city in {' and '.join(found)}. For just one, write '{name} ({found[0]})'"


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
    yield from macro_cautions(campaign)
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
