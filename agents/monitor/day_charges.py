"""Charging time-priced campaigns for the days on which they were shown. It all runs on M's writing thread."""

from datetime import date
from typing import NamedTuple

from msgspec.structs import replace

from core.delivery.accounts import Account, Stay
from core.delivery.catalogue import Catalogue
from core.delivery.offers import Offer, PriceModel
from core.delivery.rules import Campaign
from core.delivery.schedule import Schedule
from core.delivery.time_pricing import charge_for
from core.events import AdEvent, Kind
from storage.ledger import Books


class _Booking(NamedTuple):
    campaign: Campaign
    schedule: Schedule
    offer: Offer


class DayCharges:
    def __init__(self) -> None:
        self._catalogue: Catalogue | None = None
        self._bookings: dict[int, _Booking] = {}  # by offer. Past ones too: their tokens are still about
        self.campaigns: dict[str, Offer] = {}  # each with its latest offer

    def adopt(self, catalogue: Catalogue) -> None:
        if catalogue is self._catalogue:
            return
        self._catalogue = catalogue
        for campaign, _, offer, offer_id, *_ in catalogue.listings:
            if offer.model is PriceModel.CPT:
                schedule = catalogue.schedules[catalogue.places[campaign.id]]
                self._bookings[offer_id] = _Booking(campaign, schedule, offer)
                self.campaigns[campaign.id] = offer

    def charge(self, books: Books, now: float) -> None:
        """A day costs what it did when it was shown, even if it is over or the rules have changed since."""
        for id, offer in self.campaigns.items():
            account = books.account(id)
            for day, (at, offer_id) in account.uncharged().items():
                if booking := self._bookings.get(offer_id):
                    _move_to(day, books, offer)
                    _charge(day, at, books, booking)
            _move_to(account.today(now), books, offer)


def _charge(day: date, at: float, books: Books, booking: _Booking) -> None:
    campaign, schedule, offer = booking
    account = _to_change(books, offer)
    account.note(day, shown=None)
    if (cost := charge_for(campaign, schedule, day)) is not None:
        event = AdEvent(kind=Kind.TIME, at=at, ad=offer.ad, offer=offer.id, cost=cost)
        if books.bill(event, offer) and account.stay:
            account.stay = replace(account.stay, charge=event)


def _move_to(day: date, books: Books, offer: Offer) -> None:
    """Follow the clock to a date. If it has come back from a wrong one, that date's charge is taken back."""
    stay = books.account(offer.campaign).stay
    if stay and stay.day == day:
        return
    if stay and stay.charge and stay.was_astray(day):
        books.bill(replace(stay.charge, cost=-stay.charge.cost), offer)
    _to_change(books, offer).stay = Stay(day, stay.day if stay else None)


def _to_change(books: Books, offer: Offer) -> Account:
    """The account, which will be stored even if nothing is billed to it."""
    return books.changed.setdefault(offer.campaign, books.account(offer.campaign))
