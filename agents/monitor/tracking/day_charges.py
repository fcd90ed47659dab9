"""Charging time-priced campaigns for the days on which they were shown. It all runs on M's writing thread."""

from datetime import date
from typing import NamedTuple

from msgspec.structs import replace

from core.billing import flat_fees
from core.billing.accounts import Account, Stay
from core.billing.time_pricing import charge_for, price_owed
from core.campaigns.catalogue import Catalogue
from core.campaigns.rules import Campaign
from core.campaigns.schedule import Schedule
from core.campaigns.terms import BillingTerms, PriceModel
from core.common.events import AdEvent, Kind
from storage.billing.ledger import LedgerTransaction


class _Booking(NamedTuple):
    campaign: Campaign
    schedule: Schedule
    terms: BillingTerms


class DayCharges:
    def __init__(self) -> None:
        self._catalogue: Catalogue | None = None
        self._bookings: dict[int, _Booking] = {}  # by terms id. Past ones too, for their tokens
        self.campaigns: dict[str, BillingTerms] = {}  # each with its latest terms
        self._flat: dict[str, _Booking] = {}  # by campaign: those with a flat fee that are running

    def adopt(self, catalogue: Catalogue) -> None:
        if catalogue is self._catalogue:
            return
        self._catalogue, self._flat = catalogue, {}
        for creative in catalogue.creatives:
            campaign, terms = creative.campaign, creative.terms
            if terms.by_time:
                schedule = catalogue.schedules[catalogue.places[campaign.id]]
                self._bookings[creative.terms_id] = _Booking(campaign, schedule, terms)
                self.campaigns[campaign.id] = terms
                if terms.model is PriceModel.FLAT and campaign.id not in catalogue.rules.paused:
                    self._flat[campaign.id] = self._bookings[creative.terms_id]

    def charge(self, transaction: LedgerTransaction, now: float) -> None:
        """A day costs what it did when it was shown, even if it is over or the rules have changed since."""
        for id, terms in self.campaigns.items():
            account = transaction.account(id)
            for day, (at, terms_id) in account.uncharged().items():
                if booking := self._bookings.get(terms_id):
                    _move_to(day, transaction, terms)
                    _charge(day, at, transaction, booking)
            _move_to(today := account.today(now), transaction, terms)
            if (flat := self._flat.get(id)) and _owes_the_rest(flat, account, now):
                _charge(today, now, transaction, flat)


def _owes_the_rest(flat: _Booking, account: Account, now: float) -> bool:
    """A flight that has been shown costs its whole fee, even if no reader comes on its last day."""
    return (
        account.impressions > 0
        and flat_fees.is_last_day(flat.schedule, account.today(now))
        and 0 < price_owed(flat.campaign, flat.schedule, account, now) <= account.remaining(now).money
    )


def _charge(day: date, at: float, transaction: LedgerTransaction, booking: _Booking) -> None:
    campaign, schedule, terms = booking
    account = _to_change(transaction, terms)
    account.note(day, shown=None)
    if (cost := charge_for(campaign, schedule, day, account.spend)) is not None:
        event = AdEvent(kind=Kind.TIME, at=at, ad=terms.ad, terms_id=terms.id, cost=cost)
        if transaction.bill(event, terms) and account.stay:
            account.stay = replace(account.stay, charge=event)


def _move_to(day: date, transaction: LedgerTransaction, terms: BillingTerms) -> None:
    """Follow the clock to a date. If it has come back from a wrong one, that date's charge is taken back."""
    stay = transaction.account(terms.campaign).stay
    if stay and stay.day == day:
        return
    if stay and stay.charge and stay.was_astray(day):
        transaction.bill(replace(stay.charge, cost=-stay.charge.cost), terms)
    _to_change(transaction, terms).stay = Stay(day, stay.day if stay else None)


def _to_change(transaction: LedgerTransaction, terms: BillingTerms) -> Account:
    """The account, which will be stored even if nothing is billed to it."""
    return transaction.changed.setdefault(terms.campaign, transaction.account(terms.campaign))
