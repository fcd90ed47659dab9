"""Conversions: what a report of an order does to what is already known of that order."""

import math

import msgspec
from msgspec.structs import replace

from core.delivery.accounts import Account
from core.delivery.offers import Offer, PriceModel
from core.delivery.tallies import Reason
from core.delivery.tokens import ClickId
from core.errors import Refusal
from core.events import AdEvent, Kind

_DATE_SLACK_S = 2 * 86_400  # a file gives a day, in an unknown time zone


class OrderReport(msgspec.Struct, frozen=True, kw_only=True):
    click: ClickId
    order_id: str
    value: int | None = None
    verified: bool  # it came with the advertiser's key, or from the operator
    refund: bool = False
    ordered_at: float | None = None  # a file may report an order long after it was placed


def next_event(
    report: OrderReport,
    offer: Offer,
    last: AdEvent | None,
    click: AdEvent | None,
    window_s: float,
    now: float,
) -> AdEvent | Reason:
    """The event that a report adds, still unpriced, or why it adds none. `last` is the order's last event."""
    if not report.order_id:
        raise Refusal("the order id is empty")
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
    if report.verified and report.value is None and offer.model is PriceModel.CPS:
        raise Refusal(f"order {report.order_id!r} has no `value`, and its campaign is priced by sale")
    clicked_at = click.at if click else report.click.at  # replaying a click gives a newer id, not more time
    ordered_at = min(now, report.ordered_at or now)
    if ordered_at < clicked_at - _DATE_SLACK_S:
        raise Refusal(f"order {report.order_id!r} is dated before its click")
    if ordered_at - clicked_at > window_s:
        return Reason.EXPIRED
    if click is None:
        return Reason.NO_CLICK
    kind = Kind.CONVERSION if not report.verified else Kind.CONFIRMED if last else Kind.VERIFIED
    value = (report.value or 0) if report.verified else 0
    order = replace(click, kind=kind, at=now, cost=0, value=value, serial=None, visitor=None, evidence=b"")
    return order if click.arm is None else replace(order, click=click.serial)


def priced(event: AdEvent, offer: Offer, account: Account) -> AdEvent:
    """A share of a sale is cut to the most that could be billed on any day. A fixed price is never cut."""
    if event.kind is Kind.REFUND:
        return event
    cost = offer.cost(event.kind, event.value)
    daily = account.limits.daily
    left = min(account.remaining_in_flight().money, math.inf if daily is None else daily)
    return replace(event, cost=int(left) if offer.model is PriceModel.CPS and 0 < left < cost else cost)
