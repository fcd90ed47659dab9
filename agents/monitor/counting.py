"""The transaction in which impressions and clicks are judged, counted and billed."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from core.delivery.accounts import Account
from core.delivery.offers import Offer
from core.delivery.rate_limit import RateLimit
from core.delivery.tallies import Cell, Reason, Tallies, quarter_of
from core.delivery.tokens import Ticket
from core.events import AdEvent, Kind
from core.settings import BillingSettings
from storage import ad_events, early_clicks, visitors
from storage.database import Connection
from storage.ledger import Books

OVERTAKING_S = 5  # how long before its impression a click may come


class Beacon(msgspec.Struct, frozen=True, gc=False):
    kind: Kind
    ticket: Ticket
    offer: Offer
    address: str


class Counted(NamedTuple):
    verdicts: list[Reason | None]  # for each beacon; None is counted
    events: list[AdEvent]
    accounts: dict[str, Account]  # those that changed


def cell_of_ticket(ticket: Ticket, at: float) -> Cell:
    return Cell(quarter_of(at), ticket.offer, ticket.site, ticket.placement, ticket.topic, ticket.pattern)


class Counter:
    def __init__(self, billing: BillingSettings) -> None:
        self._timezone = billing.timezone
        self._by_address = {
            Kind.IMPRESSION: RateLimit(billing.impressions_per_address),
            Kind.CLICK: RateLimit(billing.clicks_per_address),
        }
        self._clicks_by_visitor = RateLimit(billing.clicks_per_visitor)

    def count(
        self, connection: Connection, beacons: Sequence[Beacon], rejections: Tallies, now: float
    ) -> Counted:
        """Checking and spending a token are one step: the write lock is held throughout."""
        books = Books(connection, (beacon.offer.campaign for beacon in beacons), now, self._timezone)
        counted = ad_events.counted(connection, {beacon.ticket.serial for beacon in beacons})
        known = visitors.existing(connection, {b.ticket.visitor for b in beacons if b.ticket.visitor})
        stored = early_clicks.waiting(connection)
        early = {serial: at for serial, at in stored.items() if now - at <= OVERTAKING_S}

        def bill(kind: Kind, beacon: Beacon) -> Reason | None:
            ticket = beacon.ticket
            event = _event(kind, ticket, beacon.offer, ticket.visitor in known, now)
            if not books.bill(event, beacon.offer):
                return Reason.OVER_BUDGET
            counted.add((ticket.serial, kind))
            return None

        def judge(beacon: Beacon) -> Reason | None:
            serial = beacon.ticket.serial
            if (serial, beacon.kind) in counted:
                return Reason.DUPLICATE
            if beacon.kind is Kind.VIEWABLE:
                shown = (serial, Kind.IMPRESSION) in counted
                return bill(beacon.kind, beacon) if shown else Reason.NO_IMPRESSION
            if not self._within_limits(beacon, now):
                return Reason.RATE_LIMITED
            if beacon.kind is Kind.CLICK and (serial, Kind.IMPRESSION) not in counted:
                early.setdefault(serial, now)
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

    def _within_limits(self, beacon: Beacon, now: float) -> bool:
        visitor = beacon.ticket.visitor
        if beacon.kind is Kind.CLICK and visitor and not self._clicks_by_visitor.allows(visitor, now):
            return False
        return self._by_address[beacon.kind].allows(beacon.address, now)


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
