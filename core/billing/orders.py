"""Conversions: what a report of an order does to what is already known of that order."""

from collections.abc import Iterable
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from core.billing.order_ids import has_lost_digits
from core.billing.tokens import ClickId
from core.campaigns.terms import BillingTerms, PriceModel
from core.common.currencies import check_currency
from core.common.errors import UserError
from core.common.events import AdEvent, Kind
from core.common.ids import stable_id
from core.common.money import MILLION
from core.reporting.tallies import Reason

BROWSER_ORDERS_PER_CLICK = 3  # anyone who has clicked can invent order ids

_DATE_SLACK_S = 2 * 86_400  # a file gives a day, in an unknown time zone


class OrderReport(msgspec.Struct, frozen=True, kw_only=True):
    click: ClickId
    order_id: str
    value: int | None = None
    currency_marks: tuple[str, ...] = ()  # the codes and signs that came with the value
    verified: bool  # it came with the advertiser's key, or from the operator
    refund: bool = False
    refund_id: str = ""
    ordered_at: float | None = None  # a file may report an order or a refund long after it was made
    equal_before: int = 0  # refunds higher up in the same file that can't be told from this one
    so_far: bool = False  # a refund's value is all that has been refunded, as an export states it
    stands: bool = False  # an export gives the order as paid
    final: bool = False  # an export gives it as cancelled or refunded in full


class Refund(msgspec.Struct, frozen=True):
    value: int
    at: float | None = None  # as reported
    id: int | None = None  # a hash

    def repeats(self, earlier: "Refund") -> bool:
        if self.id is not None:
            return self.id == earlier.id
        return self.value == earlier.value and (self.at == earlier.at or None in (self.at, earlier.at))


class Balance(msgspec.Struct, frozen=True):
    billed: int  # less refunds
    unbilled: int = 0  # owed, but past the total budget
    refunds: tuple[Refund, ...] = ()
    reversed: bool = False  # refunded in full


class Order(NamedTuple):
    event: AdEvent  # the one that counted it
    click: int | None  # its serial. Early versions stored none
    balance: Balance

    @property
    def value_left(self) -> int:
        return self.event.value - sum(refund.value for refund in self.balance.refunds)

    def has_another_click(self, report: OrderReport) -> bool:
        if self.click is None:
            return self.event.terms_id != report.click.terms_id
        return self.click != report.click.serial

    def has_another_value(self, report: OrderReport) -> bool:
        return report.value not in (None, self.event.value)


class OrderOutcome(NamedTuple):
    """What the reporter is told."""

    reason: Reason | None = None  # why nothing was counted
    problem: str = ""  # what somebody should look into, whether or not the report was counted
    unbilled: int = 0
    tallied: bool = True  # whether reports count its reason


NOTHING_TO_REFUND = OrderOutcome(Reason.DUPLICATE, tallied=False)


class OrderChange(NamedTuple):
    """The events to bill, and the order as it stands after them."""

    events: list[AdEvent]
    order: Order


def shown_amount(millionths: int) -> str:
    whole, _, fraction = f"{Decimal(millionths) / MILLION:f}".partition(".")
    return f"{whole}.{fraction:0<2}"


def check_report(report: OrderReport, currency: str) -> None:
    if not report.order_id:
        raise UserError("the order id is empty")
    if report.refund_id and not report.refund:
        raise UserError(f"order {report.order_id!r} has a `refund_id`, but is not marked as a refund")
    if report.verified:  # a browser's value is ignored
        try:
            check_currency(report.currency_marks, currency)
        except ValueError as error:
            raise UserError(f"order {report.order_id!r}: {error}") from None


def is_respelling(report: OrderReport, order: Order) -> bool:
    """Whether an order whose id is the same number is the same order. Saving a file changes only the id."""
    if report.refund:
        return not order.has_another_click(report)
    return not (order.has_another_click(report) and order.has_another_value(report))


def new_order(
    report: OrderReport,
    terms: BillingTerms,
    click: AdEvent | None,
    *,
    confirms: bool,
    budget_left: float,
    window_s: float,
    now: float,
) -> OrderChange | OrderOutcome:
    """An order that is new, or that `confirms` a browser's report. A share of a sale is cut to what is left
    of the total budget. A fixed price is never cut."""
    if has_lost_digits(report.order_id):
        fix = "Export the orders again, with the ids as text"
        raise UserError(f"the order id {report.order_id!r} lost its last digits in a spreadsheet. {fix}")
    if report.verified and report.value is None and terms.model is PriceModel.CPS:
        raise UserError(f"order {report.order_id!r} has no `value`, and its campaign is priced by sale")
    clicked_at = click.at if click else report.click.at  # replaying a click gives a newer id, not more time
    ordered_at = min(now, report.ordered_at or now)
    if ordered_at < clicked_at - _DATE_SLACK_S:
        raise UserError(f"order {report.order_id!r} is dated before its click")
    if ordered_at - clicked_at > window_s:
        return OrderOutcome(Reason.EXPIRED)
    if click is None:
        return OrderOutcome(Reason.NO_CLICK)
    kind = Kind.CONVERSION if not report.verified else Kind.CONFIRMED if confirms else Kind.VERIFIED
    value = (report.value or 0) if report.verified else 0
    owed = terms.cost(kind, value)
    cost = int(min(owed, budget_left))
    if cost < owed and not (cost and terms.model is PriceModel.CPS):
        return _short_of_budget(report, owed, Reason.OVER_BUDGET)
    event = replace(click, kind=kind, at=now, cost=cost, value=value, serial=None, visitor=None, evidence=b"")
    if click.arm is not None:
        event = replace(event, click=click.serial)
    return OrderChange([event], Order(event, click.serial, Balance(cost, owed - cost)))


def called_off(click: AdEvent) -> Order:
    """What is kept of an order that was cancelled before it was billed, so that no older export bills it."""
    event = replace(click, kind=Kind.VERIFIED, cost=0, value=0, serial=None, visitor=None, evidence=b"")
    return Order(event, click.serial, Balance(0, reversed=True))


def _short_of_budget(report: OrderReport, unbilled: int, reason: Reason | None) -> OrderOutcome:
    problem = (
        f"{shown_amount(unbilled)} owed for order {report.order_id!r} is not billed, since the total "
        "budget is spent. Raise the budget and report the order again"
    )
    return OrderOutcome(reason, problem, unbilled)


def outcome_of(report: OrderReport, change: OrderChange) -> OrderOutcome:
    unbilled = change.order.balance.unbilled
    return _short_of_budget(report, unbilled, None) if unbilled and not report.refund else OrderOutcome()


def _correction(order: Order, cost: int, value: int, now: float) -> list[AdEvent]:
    """Events that move an order's money and leave it counted once: it is taken off, and counted again."""
    return [
        replace(order.event, kind=Kind.REFUND, at=now, cost=min(cost, 0), value=value),
        replace(order.event, kind=Kind.VERIFIED, at=now, cost=max(cost, 0), value=0),
    ]


def repeated_order(
    report: OrderReport, order: Order, *, respelt: bool, budget_left: float, now: float
) -> OrderChange | OrderOutcome:
    """A repeat bills nothing, except for the rest of a share that had been cut to the budget."""
    if not report.verified:
        return OrderOutcome(Reason.DUPLICATE)  # a browser learns nothing about the order
    name, balance = repr(report.order_id), order.balance
    if respelt:
        problem = (
            f"order {name} is likely a repeat, and is not billed: the same number was counted in another "
            "spelling, such as with other leading zeros. If it is another order, give it another id"
        )
    elif order.has_another_click(report):
        problem = f"order {name} was counted for another click, and is not billed again. Check its id"
    elif balance.reversed and (report.stands or not balance.refunds):
        problem = (
            f"order {name} was cancelled or refunded, and is not billed. If this file is the newer "
            "one, report the order under another id"
        )
    elif order.has_another_value(report):
        problem = (
            f"order {name} was counted with the value {shown_amount(order.event.value)}, so "
            f"{shown_amount(report.value or 0)} is not billed. Report each order once, with its total"
        )
    elif rest := int(min(balance.unbilled, budget_left)):
        balance = replace(balance, billed=balance.billed + rest, unbilled=balance.unbilled - rest)
        return OrderChange(_correction(order, rest, 0, now), order._replace(balance=balance))
    elif balance.unbilled:
        return _short_of_budget(report, balance.unbilled, Reason.DUPLICATE)
    else:
        problem = ""
    return OrderOutcome(Reason.DUPLICATE, problem)


def _repeated_refund(name: str, refund: Refund, earlier: Iterable[Refund], equal_before: int) -> str | None:
    """None if the refund is new, or else what is odd about the repeat."""
    same = next(islice(filter(refund.repeats, earlier), equal_before, None), None)
    if same is None:
        return None
    booked = f"a refund of {shown_amount(same.value)} on order {name} was booked before"
    if refund.id is None:
        return f"{booked}. If this is another one, give it a `refund_id`"
    return "" if refund.value == same.value else f"{booked} with this `refund_id`"


def refunded_order(
    report: OrderReport, order: Order | None, terms: BillingTerms, now: float
) -> OrderChange | OrderOutcome:
    """With no value, or the order's own, all that is left is reversed. A smaller one lowers a share of the
    sale. A fixed price is owed while any of the order stands."""
    name = repr(report.order_id)
    if order is None or order.event.kind is Kind.CONVERSION:
        if report.so_far:
            return NOTHING_TO_REFUND
        raise UserError(f"order {name} was never billed, so it can't be refunded")
    balance, left = order.balance, order.value_left
    id = stable_id("refund", report.refund_id) if report.refund_id else None
    refund = Refund(left, report.ordered_at, id)
    if report.so_far:
        more = left if report.value is None else min(left, report.value - (order.event.value - left))
        if balance.reversed or (report.value is not None and more <= 0):
            return NOTHING_TO_REFUND
        refund = Refund(more)
    elif order.has_another_value(report):
        refund = replace(refund, value=report.value)
        if (problem := _repeated_refund(name, refund, balance.refunds, report.equal_before)) is not None:
            return OrderOutcome(Reason.DUPLICATE, problem)
        if not 0 < refund.value <= left:
            rest, asked = shown_amount(left), shown_amount(refund.value)
            sums = f"{rest} is left of order {name}, so {asked} can't be refunded"
            raise UserError(f"{sums}. To reverse all of it, leave `value` out")
    elif balance.reversed:
        return OrderOutcome(Reason.DUPLICATE)
    refunds = (*balance.refunds, refund)
    if refund.value == left:
        event = replace(order.event, kind=Kind.REFUND, at=now, cost=-balance.billed, value=-left)
        return OrderChange([event], order._replace(balance=Balance(0, 0, refunds, reversed=True)))
    owed = min(terms.cost(Kind.VERIFIED, left - refund.value), balance.billed + balance.unbilled)
    billed = min(owed, balance.billed)
    events = _correction(order, billed - balance.billed, -refund.value, now)
    return OrderChange(events, order._replace(balance=Balance(billed, owed - billed, refunds)))
