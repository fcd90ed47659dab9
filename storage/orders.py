"""Each order's last event, under a keyed hash of its id, so that an order counts once for good."""

from sqlalchemy import Column, Connection, LargeBinary, Table, select

from core.delivery.orders import OrderReport, next_event, priced
from core.delivery.tallies import Cell, Reason, no_tallies, quarter_of
from core.events import AdEvent, Kind
from core.ids import stable_id
from core.settings import BillingSettings
from storage import ad_events, keys, offers, tallies
from storage.codec import pack, unpack
from storage.ledger import Books
from storage.schema import Id, metadata, upsert

orders = Table(
    "orders",
    metadata,
    Column("key", Id, primary_key=True, autoincrement=False),
    Column("event", LargeBinary, nullable=False),
)


def record(
    connection: Connection, report: OrderReport, billing: BillingSettings, now: float
) -> Reason | None:
    """Count and bill a report, or tally and return the reason not to."""
    offer = offers.by_id(connection, [report.click.offer]).get(report.click.offer)
    if offer is None:  # the click came after the backup that was restored
        return Reason.NO_CLICK
    key = stable_id("order", offer.advertiser, report.order_id, key=keys.hashing_key(connection))
    data = connection.scalar(select(orders.c.event).where(orders.c.key == key))
    last = unpack(data, AdEvent) if data else None
    click = ad_events.find(connection, report.click.serial, Kind.CLICK)
    outcome = next_event(report, offer, last, click, billing.conversion_window_days * 86_400, now)
    if isinstance(outcome, AdEvent):
        [offer] = offers.by_id(connection, [outcome.offer or 0]).values()  # a refund follows its order's
        books = Books(connection, [offer.campaign], now, billing.timezone)
        event = priced(outcome, offer, books.account(offer.campaign))
        if books.bill(event, offer):
            books.close()
            row = upsert(orders).values(key=key, event=pack(event))
            connection.execute(row.on_conflict_do_update(index_elements=["key"], set_={"event": pack(event)}))
            return None
        outcome = Reason.OVER_BUDGET
    rejected = no_tallies()
    rejected[Cell(quarter_of(now), report.click.offer)][outcome] += 1
    tallies.append(connection, rejected)
    return outcome
