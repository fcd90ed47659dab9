"""Delivery by the minute, which is finer than the totals behind reports."""

from collections import Counter, defaultdict

from sqlalchemy import Connection, case, select

from core.common.events import Kind
from storage.billing.billing_terms import billing_terms
from storage.events.ad_events import ad_events

MOST_EVENTS = 50_000


def by_minute(connection: Connection, first: int, currency: str) -> tuple[int, dict[int, Counter[str]]]:
    """From the minute `first` on or, on a busy site, from a later one, which is returned too.

    Spend is that in `currency`.
    """
    c = ad_events.c
    in_other_currency = select(billing_terms.c.id).where(billing_terms.c.currency != currency)
    spend = case((c.offer.in_(in_other_currency), 0), else_=c.cost)
    newest = select(c.stored_at, c.at, c.kind, spend, c.imported).order_by(c.id.desc()).limit(MOST_EVENTS)
    minutes: defaultdict[int, Counter[str]] = defaultdict(Counter)
    with connection.execute(newest.execution_options(yield_per=1000)) as rows:
        for number, (stored_at, at, kind, cost, imported) in enumerate(rows, 1):
            if stored_at < first * 60:
                break
            if not imported:
                sums = minutes[int(at // 60)]
                sums["impressions"] += kind == Kind.IMPRESSION
                sums["clicks"] += kind == Kind.CLICK
                sums["spend"] += cost
            if number == MOST_EVENTS:
                first = int(stored_at // 60) + 1
    return first, minutes
