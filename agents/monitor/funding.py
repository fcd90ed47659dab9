"""The transaction in which M renews its leases, and charges the day to campaigns that are priced by time."""

from collections.abc import Mapping
from typing import NamedTuple

from core.delivery.accounts import Account, Amounts
from core.delivery.allowances import Allowances
from core.delivery.catalogue import Catalogue
from core.delivery.leases import VALID_FOR_S, Lease, grant
from core.delivery.offers import PriceModel
from core.delivery.time_pricing import charge_for
from core.events import AdEvent, Kind
from core.settings import BillingSettings
from storage import leases
from storage.database import Connection
from storage.ledger import Books


class Renewal(NamedTuple):
    catalogue: Catalogue
    campaigns: list[str]  # those to look at afresh
    reserved: Mapping[str, Amounts]
    held: Mapping[str, Amounts]  # the others' leases are prolonged as they are

    @classmethod
    def of(cls, allowances: Allowances, now: float, *, everything: bool) -> "Renewal":
        allowances.release_overdue(now)
        catalogue, everything = allowances.catalogue, everything or now > allowances.leased_until
        campaigns = list(catalogue.places if everything else allowances.watched)
        return cls(catalogue, campaigns, allowances.reserved(), {} if everything else allowances.leased())


class Funds(NamedTuple):
    accounts: dict[str, Account]
    leases: dict[str, Lease]
    until: float
    charged: bool


def renew(
    connection: Connection, holder: str, renewal: Renewal, billing: BillingSettings, now: float
) -> Funds:
    catalogue, campaigns, reserved, held = renewal
    books = Books(connection, campaigns, now, billing.timezone)
    others = leases.of_others(connection, holder, now) if campaigns else {}
    granted = {}
    for id in campaigns:
        offer = catalogue.terms[place := catalogue.places[id]]
        if offer.model is PriceModel.CPT:
            _charge_day(books, catalogue, place, now)
        if catalogue.limited[place]:
            granted[id] = grant(
                books.account(id), offer, others.get(id, ()), reserved.get(id, Amounts()), now
            )
    books.close()
    # The last ad chosen under a lease may be shown a whole reservation later.
    held_until = now + VALID_FOR_S + billing.reservation_s
    leases.hold(connection, holder, {**held, **{id: g.amounts for id, g in granted.items()}}, now, held_until)
    return Funds({id: books.account(id) for id in campaigns}, granted, now + VALID_FOR_S, bool(books.events))


def _charge_day(books: Books, catalogue: Catalogue, place: int, now: float) -> None:
    """A day on which the campaign was never shown costs nothing."""
    campaign, offer, schedule = catalogue.campaigns[place], catalogue.terms[place], catalogue.schedules[place]
    account = books.account(campaign.id)
    today = account.today(now)
    cost = charge_for(campaign, schedule, today)
    if cost is None or account.paid_day == today:
        return
    if cost > account.remaining(now).money:
        account.in_arrears = True  # for the allowances: it is not stored
    elif account.shown_day == today:
        books.bill(AdEvent(kind=Kind.TIME, at=now, ad=offer.ad, offer=offer.id, cost=cost), offer)
