"""The transaction in which impressions and clicks are judged, counted and billed."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from agents.monitor.requests import Client
from agents.monitor.tracking.sketches import Sketches
from core.billing.accounts import Account
from core.billing.repeats import DailyLimit
from core.billing.tokens import TrackingToken
from core.campaigns.terms import BillingTerms
from core.common.clock import apart
from core.common.events import FOLLOW_UPS, AdEvent, Kind
from core.common.rate_limit import RateLimit
from core.common.settings import BillingSettings
from core.reporting.tallies import Reason, ReportKey, Tallies, quarter_of
from storage.billing.ledger import LedgerTransaction
from storage.db.database import Connection
from storage.events import early_clicks, precedents

OVERTAKING_S = 60  # how long before its impression a click may come, as when the tag has to retry that


class Beacon(msgspec.Struct, frozen=True, gc=False):
    kind: Kind
    token: TrackingToken
    terms: BillingTerms
    client: Client


class Counted(NamedTuple):
    verdicts: list[Reason | None]  # for each beacon; None is counted
    events: list[AdEvent]
    accounts: dict[str, Account]  # those that changed


def report_key_of_token(token: TrackingToken, at: float) -> ReportKey:
    where = token.site, token.placement, token.topic, token.pattern
    return ReportKey(quarter_of(at), token.terms_id, *where, token.country, token.device)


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
        campaigns = (beacon.terms.campaign for beacon in beacons)
        transaction = LedgerTransaction(connection, campaigns, now, self._timezone)
        tokens = [beacon.token for beacon in beacons]
        counted, known, stored = precedents.of(
            connection,
            {token.serial for token in tokens},
            {token.visitor for token in tokens if token.visitor},
        )
        early = {serial: at for serial, at in stored.items() if apart(at, now) <= OVERTAKING_S}

        def post(kind: Kind, beacon: Beacon) -> bool:
            token = beacon.token
            event = _event(kind, token, beacon.terms, token.visitor in known, now)
            if is_posted := transaction.bill(event, beacon.terms):
                counted.add((token.serial, kind))
            return is_posted

        def keep_for_orders(beacon: Beacon) -> None:
            """A reader may buy after a click that was not charged for, and that order is owed."""
            serial = beacon.token.serial
            is_new = (serial, Kind.IMPRESSION) in counted and (serial, Kind.FREE_CLICK) not in counted
            if is_new and beacon.terms.tracks_conversions:
                post(Kind.FREE_CLICK, beacon)

        def bill(kind: Kind, beacon: Beacon) -> Reason | None:
            if post(kind, beacon):
                return None
            if kind is Kind.CLICK:
                keep_for_orders(beacon)
            return Reason.OVER_BUDGET

        def judge(beacon: Beacon) -> Reason | None:
            serial, is_click = beacon.token.serial, beacon.kind is Kind.CLICK
            is_shown = (serial, Kind.IMPRESSION) in counted
            if (serial, beacon.kind) in counted:
                return Reason.DUPLICATE
            if beacon.kind in FOLLOW_UPS:
                return bill(beacon.kind, beacon) if is_shown else Reason.NO_IMPRESSION
            if is_click and serial in early and not is_shown:
                return Reason.NO_IMPRESSION
            if reason := self._too_many(beacon, transaction.account(beacon.terms.campaign), now):
                if is_click:
                    keep_for_orders(beacon)
                return reason
            if is_click and not is_shown:
                early[serial] = now
                return Reason.NO_IMPRESSION
            verdict = bill(beacon.kind, beacon)
            if verdict is None and (clicked_at := early.pop(serial, None)):
                rejections[report_key_of_token(beacon.token, clicked_at)][Reason.NO_IMPRESSION] -= 1
                if reason := bill(Kind.CLICK, beacon):
                    rejections[report_key_of_token(beacon.token, now)][reason] += 1
            return verdict

        verdicts: list[Reason | None] = [None] * len(beacons)
        for place in sorted(range(len(beacons)), key=lambda place: beacons[place].kind):
            reason = verdicts[place] = judge(beacons[place])
            if reason and beacons[place].kind not in FOLLOW_UPS:  # or one bad impression would show twice
                rejections[report_key_of_token(beacons[place].token, now)][reason] += 1
        if early != stored:
            early_clicks.replace(connection, early)
        transaction.close()
        return Counted(verdicts, transaction.events, transaction.changed)

    def _too_many(self, beacon: Beacon, account: Account, now: float) -> Reason | None:
        """If not, the beacon is taken off its client's limits."""
        kind, client, visitor = beacon.kind, beacon.client, beacon.token.visitor
        daily, reader = self._daily[kind], b"%d" % visitor if visitor else client.reader
        counts = daily.counts(beacon.terms.campaign, account.today(now), reader, client.address)
        if daily.is_used_up(counts):
            return Reason.REPEAT_CLICK if kind is Kind.CLICK else Reason.RATE_LIMITED
        if kind is Kind.CLICK and visitor and not self._clicks_by_visitor.allows(visitor, now):
            return Reason.RATE_LIMITED
        if not self._by_address[kind].allows(client.address, now):
            return Reason.RATE_LIMITED
        for each in counts:
            each.add()
        return None


def _event(kind: Kind, token: TrackingToken, terms: BillingTerms, identified: bool, now: float) -> AdEvent:
    forgotten = token.visitor is not None and not identified
    return AdEvent(
        kind=kind,
        at=now,
        ad=terms.ad,
        page=token.page,
        visitor=token.visitor if identified else None,
        consented=identified,
        serial=token.serial,
        terms_id=token.terms_id,
        cost=terms.cost(kind),
        site=token.site,
        placement=token.placement,
        topic=token.topic,
        pattern=token.pattern,
        evidence=token.evidence if kind is Kind.IMPRESSION and not forgotten else b"",
        arm=token.arm,
        page_view=token.page_view,
        country=token.country,
        device=token.device,
    )
