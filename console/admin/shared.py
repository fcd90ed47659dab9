"""What an advertiser's link shows of their campaigns. These records are all that its page is given."""

from collections.abc import Iterable
from datetime import date

from msgspec import Struct

from console.admin.report_names import Names
from core.billing.accounts import Account
from core.campaigns.creatives import ImageAd, content_of
from core.campaigns.limits import Limits
from core.campaigns.rules import Campaign
from core.common.money import MILLION
from storage.billing import ledger
from storage.db.database import Connection


class Goal(Struct, frozen=True):
    unit: str  # impressions, clicks, or a budget's currency
    delivered: float
    booked: float


class Flight(Struct, frozen=True):
    id: str
    title: str
    start: date | None
    end: date | None
    goals: list[Goal]


class Shared(Struct, frozen=True):
    advertiser: str  # their name
    flights: list[Flight]
    pictures: dict[tuple[str, str], str]  # uploaded images, by campaign and ad


def _flight(campaign: Campaign, account: Account, timezone: str) -> Flight:
    limits = Limits.of(campaign, timezone)
    counts = (
        ("impressions", account.impressions, limits.impressions),
        ("clicks", account.clicks, limits.clicks),
    )
    goals = [Goal(unit, delivered, booked) for unit, delivered, booked in counts if booked]
    if limits.total and not goals:
        goals.append(Goal(campaign.currency or "", account.spend / MILLION, limits.total / MILLION))
    return Flight(campaign.id, campaign.name or campaign.id, campaign.start, campaign.end, goals)


def picture(names: Names, campaign: str, ad: str) -> str | None:
    found = names.ad(campaign, ad)
    content = content_of(found) if found else None
    return content.source if isinstance(content, ImageAd) and content.is_uploaded else None


def shared(connection: Connection, advertiser: str, ads: Iterable[tuple[str, str]], timezone: str) -> Shared:
    names, accounts = Names(connection, advertiser), ledger.load_accounts(connection)
    theirs = (each for each in names.rules.campaigns if names.campaign(each.id))
    flights = [_flight(each, accounts.get(each.id, Account()), timezone) for each in theirs]
    flights.sort(key=lambda flight: flight.end or date.max, reverse=True)
    pictures = {ad: name for ad in ads if (name := picture(names, *ad))}
    return Shared(names.rules.advertiser(advertiser).title, flights, pictures)
