"""A campaign's id names one account. So once it has delivered, it keeps its advertiser and its currency."""

from typing import NamedTuple

from msgspec.structs import replace

from core.campaigns.rules import Campaign
from core.common.forms import Misplaced, Mistake


class Past(NamedTuple):
    """What is known of a campaign's id."""

    campaign: Campaign | None = None  # as it last stood in the rules
    archived: bool = False
    advertisers: frozenset[str] = frozenset()  # for whom it has delivered
    currencies: frozenset[str] = frozenset()  # in which it has been billed, or may yet be for an order


def misplaced(campaign: Campaign, field: str, problem: str) -> Misplaced:
    return Misplaced(f"campaign {campaign.id}: {problem}", Mistake((field,), problem))


def is_correction(campaign: Campaign, past: Past) -> bool:
    """A new name over the same ads is a correction. With other ads, or after archiving, it is not."""
    if not (last := past.campaign) or past.archived or last.advertiser == campaign.advertiser:
        return False
    return not {(ad.title, ad.url) for ad in last.ads}.isdisjoint((ad.title, ad.url) for ad in campaign.ads)


def check_advertiser(campaign: Campaign, past: Past) -> None:
    last = past.campaign
    if not past.advertisers or campaign.advertiser in past.advertisers:
        return
    if last and last.advertiser == campaign.advertiser:
        return
    if is_correction(campaign, past):
        return
    owner = last.advertiser if last else min(past.advertisers)
    raise misplaced(
        campaign,
        "id" if past.archived else "advertiser",
        f"this id has delivered for {owner!r}, whose spend and counts stay with it. "
        f"Give the campaign of {campaign.advertiser!r} a new id. To correct a name, change the `name` of "
        "the advertiser.",
    )


def deals_in_money(campaign: Campaign) -> bool:
    return bool(campaign.pricing or campaign.track_conversions)


def with_currency(campaign: Campaign, past: Past, setting: str) -> Campaign:
    """One that names no currency keeps that of its amounts. A new one takes `setting`."""
    last, kept = past.campaign, setting
    if past.currencies:
        kept = min(past.currencies)
    if last and last.currency:
        stands = not past.currencies and not past.archived and deals_in_money(last)
        kept = last.currency if stands or last.currency in past.currencies else kept
    named = campaign.currency or kept
    allowed = [kept] if past.currencies else [kept, setting, last.currency if last else None]
    for currency in filter(None, allowed):
        if named.casefold() == currency.casefold():
            return replace(campaign, currency=currency)
    raise misplaced(
        campaign,
        "currency",
        f"this id has delivered in {kept}, and nothing is converted. To bill in {named}, use a new id."
        if past.currencies
        else f"it is priced in {named}, and billing.currency is {setting}. Price it in {setting}.",
    )


def passed_on(campaign: Campaign, past: Past) -> bool:
    """Whether an archived id goes to another advertiser, who has nothing to do with its pause."""
    return bool(past.archived and past.campaign and past.campaign.advertiser != campaign.advertiser)


def notes(campaign: Campaign, past: Past, setting: str) -> list[str]:
    """What the campaign takes over from its past, where its author may not expect that."""
    found, last = [], past.campaign
    if last and past.advertisers and last.advertiser != campaign.advertiser:
        found.append(
            f"it moves from {last.advertiser!r} to {campaign.advertiser!r}, with its spend and counts. What "
            "was billed so far stays on the statements of the former. If that is wrong, undo this"
        )
    if campaign.currency != setting and deals_in_money(campaign):
        way = "give it a new id" if past.currencies else f"add `currency: {setting}` to it"
        found.append(f"its price and budget are in {campaign.currency}. To bill in {setting}, {way}")
    return found
