"""What is known of each order, under a keyed hash of its id, so that an order counts once for good."""

from msgspec.structs import replace
from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Table, func, select

from core.billing.order_ids import has_lost_digits, other_spellings
from core.billing.orders import (
    BROWSER_ORDERS_PER_CLICK,
    Balance,
    Order,
    OrderChange,
    OrderOutcome,
    OrderReport,
    Refund,
    called_off,
    check_report,
    is_respelling,
    new_order,
    outcome_of,
    refunded_order,
    repeated_order,
)
from core.common.events import AdEvent, Kind
from core.common.ids import stable_id
from core.common.settings import BillingSettings
from core.reporting.tallies import Reason, ReportKey, no_tallies, quarter_of
from storage.billing import billing_terms
from storage.billing.ledger import LedgerTransaction
from storage.db import keys
from storage.db.codec import pack, unpack
from storage.db.schema import Id, metadata, upsert
from storage.events import ad_events
from storage.reporting import tallies

orders = Table(
    "orders",
    metadata,
    Column("key", Id, primary_key=True, autoincrement=False),
    Column("event", LargeBinary, nullable=False),
    Column("click", BigInteger, index=True),
    Column("balance", LargeBinary),
)


def _decode(data: bytes, click: int | None, balance: bytes | None) -> Order:
    event = unpack(data, AdEvent)
    if balance:
        return Order(event, click, unpack(balance, Balance))
    # Early versions stored only an order's last event, and their refunds were whole.
    if event.kind is not Kind.REFUND:
        return Order(event, click, Balance(event.cost))
    sale = replace(event, kind=Kind.VERIFIED, cost=-event.cost, value=-event.value)
    return Order(sale, click, Balance(0, refunds=(Refund(sale.value),), reversed=True))


def _find(connection: Connection, advertiser: str, report: OrderReport) -> tuple[int, Order | None, bool]:
    """The order's key, the order if it is known, and whether it is known under another spelling."""
    secret = keys.hashing_key(connection)
    spellings = report.order_id, *other_spellings(report.order_id)
    exact, *others = (stable_id("order", advertiser, id, key=secret) for id in spellings)
    rows = connection.execute(select(orders).where(orders.c.key.in_([exact, *others])))
    known = {row.key: _decode(row.event, row.click, row.balance) for row in rows}
    if exact not in known:
        for key in others:
            if key in known and is_respelling(report, known[key]):
                return key, known[key], True
    return exact, known.get(exact), False


def _count_for_click(connection: Connection, serial: int) -> int:
    return connection.execute(select(func.count()).where(orders.c.click == serial)).scalar_one()


def _store(connection: Connection, key: int, order: Order) -> None:
    values = {"event": pack(order.event), "click": order.click, "balance": pack(order.balance)}
    row = upsert(orders).values(key=key, **values)
    connection.execute(row.on_conflict_do_update(index_elements=["key"], set_=values))


def _call_off(connection: Connection, key: int, report: OrderReport) -> None:
    if click := ad_events.find(connection, report.click.serial, Kind.CLICK):
        _store(connection, key, called_off(click))


def _tally(connection: Connection, report: OrderReport, reason: Reason, now: float) -> None:
    rejected = no_tallies()
    rejected[ReportKey(quarter_of(now), report.click.terms_id)][reason] += 1
    tallies.append(connection, rejected)


def record(connection: Connection, report: OrderReport, billing: BillingSettings, now: float) -> OrderOutcome:
    """Count and bill a report, or tally the reason not to."""
    terms = billing_terms.by_id(connection, [report.click.terms_id]).get(report.click.terms_id)
    if terms is None:  # the click came after the backup that was restored
        return OrderOutcome(Reason.NO_CLICK)
    key, order, respelt = _find(connection, terms.advertiser, report)
    confirms = order is not None and order.event.kind is Kind.CONVERSION and report.verified
    if order and not confirms:  # an order stays under the terms that it was counted under
        [terms] = billing_terms.by_id(connection, [order.event.terms_id or 0]).values()
    check_report(report, terms.currency)
    transaction = LedgerTransaction(connection, [terms.campaign], now, billing.timezone)
    left = transaction.account(terms.campaign).remaining_in_flight().money

    result: OrderChange | OrderOutcome
    if report.refund:
        result = refunded_order(report, order, terms, now)
        if report.final and (confirms or not order) and not has_lost_digits(report.order_id):
            _call_off(connection, key, report)
    elif order and not confirms:
        result = repeated_order(report, order, respelt=respelt, budget_left=left, now=now)
    elif report.verified or _count_for_click(connection, report.click.serial) < BROWSER_ORDERS_PER_CLICK:
        click = ad_events.find(connection, report.click.serial, Kind.CLICK)
        window_s = billing.conversion_window_days * 86_400
        result = new_order(
            report, terms, click, confirms=confirms, budget_left=left, window_s=window_s, now=now
        )
    else:
        result = OrderOutcome(Reason.RATE_LIMITED)

    if isinstance(result, OrderChange):
        if all(transaction.bill(event, terms) for event in result.events):
            transaction.close()
            _store(connection, key, result.order)
            result = outcome_of(report, result)
        else:
            result = OrderOutcome(Reason.OVER_BUDGET)
    if result.tallied and (result.reason or result.unbilled):
        _tally(connection, report, result.reason or Reason.OVER_BUDGET, now)
    return result
