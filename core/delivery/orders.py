"""Conversions: what a report of an order does to what is already known of that order."""

import msgspec
from msgspec.structs import replace

from core.delivery.accounts import Account
from core.delivery.offers import Offer, PriceModel
from core.delivery.tallies import Reason
from core.delivery.tokens import ClickId
from core.errors import Refusal
from core.events import AdEvent, Kind


class OrderReport(msgspec.Struct, frozen=True, kw_only=True):
    click: ClickId
    order_id: str
    value: int | None = None
    verified: bool  # it came with the advertiser's key, or from the operator
    refund: bool = False
    ordered_at: float | None = None  # a file may report an order long after it was placed


def next_event(
    report: OrderReport, last: AdEvent | None, click: AdEvent | None, window_s: float, now: float
) -> AdEvent | Reason:
    """The event that a report adds, still unpriced, or why it adds none. `last` is the order's last event."""
    if report.refund:
        if last is None or last.kind is Kind.CONVERSION:
            raise Refusal(f"order {report.order_id!r} was never billed, so it can't be refunded")
        if last.kind is Kind.REFUND:
            return Reason.DUPLICATE
        if report.value not in (None, last.value):
            raise Refusal(f"a refund reverses the whole of order {report.order_id!r}: leave `value` out")
        return replace(last, kind=Kind.REFUND, at=now, cost=-last.cost, value=-last.value)
    if last and not (report.verified and last.kind is Kind.CONVERSION):
        return Reason.DUPLICATE
    if min(now, report.ordered_at or now) - report.click.at > window_s:
        return Reason.EXPIRED
    if click is None:
        return Reason.NO_CLICK
    kind = Kind.CONVERSION if not report.verified else Kind.CONFIRMED if last else Kind.VERIFIED
    value = (report.value or 0) if report.verified else 0
    return replace(click, kind=kind, at=now, cost=0, value=value, serial=None, visitor=None, evidence=b"")


def priced(event: AdEvent, offer: Offer, account: Account) -> AdEvent:
    """A share of a sale is cut to the budget that is left. A fixed price is billed whole or not at all."""
    if event.kind is Kind.REFUND:
        return event
    cost = offer.cost(event.kind, event.value)
    left = account.remaining(event.at).money
    return replace(event, cost=int(left) if offer.model is PriceModel.CPS and 0 < left < cost else cost)
