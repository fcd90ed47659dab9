"""The transaction in which impressions and clicks are judged, counted and billed."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from agents.monitor.requests import Sender
from agents.monitor.sketches import Sketches
from core.clock import apart
from core.delivery.accounts import Account
from core.delivery.offers import Offer
from core.delivery.rate_limit import RateLimit
from core.delivery.repeats import DailyLimit
from core.delivery.tallies import Cell, Reason, Tallies, quarter_of
from core.delivery.tokens import Ticket
from core.events import AdEvent, Kind
from core.settings import BillingSettings
from storage import ad_events, early_clicks, visitors
from storage.database import Connection
from storage.ledger import Books

OVERTAKING_S = 60  # how long before its impression a click may come, as when the tag has to retry that


class Beacon(msgspec.Struct, frozen=True, gc=False):
    kind: Kind
    ticket: Ticket
    offer: Offer
    sender: Sender


class Counted(NamedTuple):
    verdicts: list[Reason | None]  # for each beacon; None is counted
    events: list[AdEvent]
    accounts: dict[str, Account]  # those that changed


def cell_of_ticket(ticket: Ticket, at: float) -> Cell:
    return Cell(quarter_of(at), ticket.offer, ticket.site, ticket.placement, ticket.topic, ticket.pattern)


class Counter:
    def __init__(self, billing: BillingSettings, sketches: Sketches) -> None:
        self._timezone = billing.timezone
        self._by_address = {
            Kind.IMPRESSION: RateLimit(billing.impressions_per_address),
            Kind.CLICK: RateLimit(billing.clicks_per_address),
        }
        self._clicks_by_visitor = RateLimit(billing.clicks_per_visitor)
        self._daily = {
            Kind.IMPRESSION: DailyLimit(
                sketches.impressions,
                billing.daily_impressions_per_reader,
                billing.daily_impressions_per_address,
            ),
            Kind.CLICK: DailyLimit(
                sketches.clicks, billing.daily_clicks_per_reader, billing.daily_clicks_per_address
            ),
        }

    def count(
        self, connection: Connection, beacons: Sequence[Beacon], rejections: Tallies, now: float
    ) -> Counted:
        """Checking and spending a token are one step: the write lock is held throughout."""
        books = Books(connection, (beacon.offer.campaign for beacon in beacons), now, self._timezone)
        counted = ad_events.counted(connection, {beacon.ticket.serial for beacon in beacons})
        known = visitors.existing(connection, {b.ticket.visitor for b in beacons if b.ticket.visitor})
        stored = early_clicks.waiting(connection)
        early = {serial: at for serial, at in stored.items() if apart(at, now) <= OVERTAKING_S}

        def bill(kind: Kind, beacon: Beacon) -> Reason | None:
            ticket = beacon.ticket
            event = _event(kind, ticket, beacon.offer, ticket.visitor in known, now)
            if books.bill(event, beacon.offer):
                counted.add((ticket.serial, kind))
                return None
            if kind is Kind.CLICK:
                keep_for_orders(beacon)
            return Reason.OVER_BUDGET

        def keep_for_orders(beacon: Beacon) -> None:
            """A reader may buy after a click that was not charged for, and that order is owed."""
            serial = beacon.ticket.serial
            is_new = (serial, Kind.IMPRESSION) in counted and (serial, Kind.FREE_CLICK) not in counted
            if is_new and beacon.offer.tracks_conversions:
                bill(Kind.FREE_CLICK, beacon)

        def judge(beacon: Beacon) -> Reason | None:
            serial, is_click = beacon.ticket.serial, beacon.kind is Kind.CLICK
            is_shown = (serial, Kind.IMPRESSION) in counted
            if (serial, beacon.kind) in counted:
                return Reason.DUPLICATE
            if beacon.kind is Kind.VIEWABLE:
                return bill(beacon.kind, beacon) if is_shown else Reason.NO_IMPRESSION
            if is_click and serial in early and not is_shown:
                return Reason.NO_IMPRESSION
            if reason := self._too_many(beacon, books.account(beacon.offer.campaign), now):
                if is_click:
                    keep_for_orders(beacon)
                return reason
            if is_click and not is_shown:
                early[serial] = now
                return Reason.NO_IMPRESSION
            verdict = bill(beacon.kind, beacon)
            if verdict is None and (clicked_at := early.pop(serial, None)):
                rejections[cell_of_ticket(beacon.ticket, clicked_at)][Reason.NO_IMPRESSION] -= 1
                if reason := bill(Kind.CLICK, beacon):
                    rejections[cell_of_ticket(beacon.ticket, now)][reason] += 1
            return verdict

        verdicts: list[Reason | None] = [None] * len(beacons)
        for place in sorted(range(len(beacons)), key=lambda place: beacons[place].kind):
            reason = verdicts[place] = judge(beacons[place])
            if reason and beacons[place].kind is not Kind.VIEWABLE:  # or one bad impression would show twice
                rejections[cell_of_ticket(beacons[place].ticket, now)][reason] += 1
        if early != stored:
            early_clicks.replace(connection, early)
        books.close()
        return Counted(verdicts, books.events, books.changed)

    def _too_many(self, beacon: Beacon, account: Account, now: float) -> Reason | None:
        """If not, the beacon is taken off its sender's limits."""
        kind, sender, visitor = beacon.kind, beacon.sender, beacon.ticket.visitor
        daily, reader = self._daily[kind], b"%d" % visitor if visitor else sender.reader
        sources = daily.sources(beacon.offer.campaign, account.today(now), reader, sender.address)
        if daily.is_used_up(sources):
            return Reason.REPEAT_CLICK if kind is Kind.CLICK else Reason.RATE_LIMITED
        if kind is Kind.CLICK and visitor and not self._clicks_by_visitor.allows(visitor, now):
            return Reason.RATE_LIMITED
        if not self._by_address[kind].allows(sender.address, now):
            return Reason.RATE_LIMITED
        daily.use(sources)
        return None


def _event(kind: Kind, ticket: Ticket, offer: Offer, identified: bool, now: float) -> AdEvent:
    forgotten = ticket.visitor is not None and not identified
    return AdEvent(
        kind=kind,
        at=now,
        ad=offer.ad,
        page=ticket.page,
        visitor=ticket.visitor if identified else None,
        consented=identified,
        serial=ticket.serial,
        offer=ticket.offer,
        cost=offer.cost(kind),
        site=ticket.site,
        placement=ticket.placement,
        topic=ticket.topic,
        pattern=ticket.pattern,
        evidence=ticket.evidence if kind is Kind.IMPRESSION and not forgotten else b"",
        arm=ticket.arm,
        page_view=ticket.page_view,
    )
