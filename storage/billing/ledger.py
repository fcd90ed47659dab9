"""Each campaign's account, and each month's billed lines. They hold no identifier."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import msgspec
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    LargeBinary,
    Table,
    Text,
    func,
    null,
    select,
    union_all,
)

from core.billing.accounts import Account
from core.billing.statements import Line
from core.campaigns.limits import Limits
from core.campaigns.schedule import day_at
from core.campaigns.terms import BillingTerms, PriceModel
from core.common.events import AdEvent, Kind
from core.reporting.tallies import measures_of
from storage.billing.billing_terms import billing_terms
from storage.billing.credits import credits
from storage.db.codec import pack, unpack
from storage.db.prepared import (
    Insertion,
    Prepared,
    as_parameter,
    insert_together,
    inserting,
    is_among,
    replacing,
)
from storage.db.schema import chunked, metadata
from storage.events import ad_events

_BILLED = ("impressions", "clicks", "verified_conversions", "order_value", "spend")
_REFUNDED = ("refunded", "refunded_value")  # what refunds took off `spend` and `order_value`
_SUMS = (*_BILLED, *_REFUNDED)

accounts = Table(
    "accounts",
    metadata,
    Column("campaign", Text, primary_key=True),
    Column("account", LargeBinary, nullable=False),
)

ledger = Table(
    "ledger",
    metadata,
    Column("month", Text, primary_key=True),
    Column("offer", BigInteger, primary_key=True),
    *(Column(measure, BigInteger, nullable=False) for measure in _BILLED),
    *(Column(measure, BigInteger, nullable=False, server_default="0") for measure in _REFUNDED),
)

closed_months = Table(
    "closed_months",
    metadata,
    Column("month", Text, primary_key=True),
    Column("terms", JSON, nullable=False),  # the settings for currency and time zone, when it closed
    Column("closed_at", Double),
    Column("final", Boolean, nullable=False),
)


_ALL_ACCOUNTS = Prepared(select(accounts))
_some_accounts = select(accounts).where(is_among(accounts.c.campaign))
_last_closed = func.max(closed_months.c.month)
_SOME_ACCOUNTS = Prepared(_some_accounts)
_ACCOUNTS_AND_LAST_CLOSED = Prepared(union_all(_some_accounts, select(_last_closed, null())))
_STORE_ACCOUNTS = replacing(accounts, "account")
_LAST_CLOSED = Prepared(select(_last_closed))
_insert = inserting(ledger)
_ADD_LINES = Prepared(
    _insert.on_conflict_do_update(
        index_elements=ledger.primary_key, set_={m: ledger.c[m] + _insert.excluded[m] for m in _SUMS}
    )
)


def load_accounts(connection: Connection, campaigns: Iterable[str] | None = None) -> dict[str, Account]:
    rows = _ALL_ACCOUNTS.run(connection) if campaigns is None else _SOME_ACCOUNTS.among(connection, campaigns)
    return {id: unpack(data, Account) for id, data in rows}


def _storing(changed: Mapping[str, Account]) -> Insertion:
    return _STORE_ACCOUNTS, [(id, pack(account)) for id, account in changed.items()]


def store_accounts(connection: Connection, changed: Mapping[str, Account]) -> None:
    if changed:
        insert_together(connection, _storing(changed))


def set_limits(connection: Connection, limits: Mapping[str, Limits]) -> None:
    """What has been billed stays, whatever happens to the rules."""
    held = load_accounts(connection, limits)
    changed = {
        id: held.get(id, Account()) for id in limits if id not in held or held[id].limits != limits[id]
    }
    for id, account in changed.items():
        account.limits = limits[id]
    store_accounts(connection, changed)


def month_at(moment: float, timezone: str) -> str:
    return day_at(moment, ZoneInfo(timezone)).isoformat()[:7]


def month_after(month: str) -> str:
    return (date.fromisoformat(f"{month}-28") + timedelta(days=4)).isoformat()[:7]


def open_month(connection: Connection, now: float, timezone: str) -> str:
    """The month that billing goes to. It is never a closed one, even if the clock or the zone is changed."""
    [(last_closed,)] = _LAST_CLOSED.run(connection)
    return _open_month(last_closed, now, timezone)


def _open_month(last_closed: str | None, now: float, timezone: str) -> str:
    month = month_at(now, timezone)
    return max(month, month_after(last_closed)) if last_closed else month


class LedgerTransaction:
    """Billing within one write transaction. Nothing is stored until `close`."""

    def __init__(self, connection: Connection, campaigns: Iterable[str], now: float, timezone: str) -> None:
        self._connection, self._now = connection, now
        rows = _ACCOUNTS_AND_LAST_CLOSED.run(connection, as_parameter(list(set(campaigns))))
        stored: dict[str, Account] = {id: unpack(data, Account) for id, data in rows if data}
        self._loaded = defaultdict(Account, stored)
        [last_closed] = (month for month, data in rows if data is None)
        self._month = _open_month(last_closed, now, timezone)
        self.events: list[AdEvent] = []
        self.changed: dict[str, Account] = {}

    def account(self, campaign: str) -> Account:
        return self._loaded[campaign]

    def bill(self, event: AdEvent, terms: BillingTerms) -> bool:
        """Count the event, unless it would take the campaign past a budget or a goal."""
        account = self._loaded[terms.campaign]
        event = account.priced(event, terms)
        if not account.admits(event):
            return False
        account.post(event)
        self.changed[terms.campaign] = account
        self.events.append(event)
        return True

    def close(self) -> None:
        if not self.events:
            store_accounts(self._connection, self.changed)
            return
        lines: defaultdict[int | None, list[int]] = defaultdict(lambda: [0] * len(_SUMS))
        for event in self.events:
            sums, measures = lines[event.terms_id], measures_of(event)
            if event.kind is Kind.REFUND:
                measures |= {"refunded": -event.cost, "refunded_value": -event.value}
            for place, measure in enumerate(_SUMS):
                sums[place] += measures.get(measure, 0)
        insert_together(
            self._connection,
            _storing(self.changed),
            ad_events.appending(self.events, self._now),
            (_ADD_LINES, [(self._month, terms_id, *sums) for terms_id, sums in lines.items()]),
        )


def move_later_lines(connection: Connection, to: str) -> None:
    """Bill in this month whatever stands in later ones."""
    later = ledger.c.month > to
    lines = connection.execute(select(ledger).where(later)).all()
    connection.execute(ledger.delete().where(later))
    for line in lines:
        _ADD_LINES.run(connection, to, *line[1:])
    connection.execute(credits.update().where(credits.c.month > to).values(month=to))


def deliveries(connection: Connection, campaigns: Iterable[str]) -> dict[str, list[BillingTerms]]:
    """The terms under which each of these campaigns has delivered."""
    found = defaultdict(list)
    for some in chunked(campaigns):
        billed = billing_terms.c.id.in_(select(ledger.c.offer))
        query = select(billing_terms).where(billing_terms.c.campaign.in_(some), billed)
        for row in connection.execute(query):
            found[row.campaign].append(msgspec.convert(row, BillingTerms, from_attributes=True))
    return found


def lines(connection: Connection, month: str) -> defaultdict[str, list[Line]]:
    """By advertiser, one for each campaign, price and currency."""
    c = billing_terms.c
    groups = c.advertiser, c.campaign, c.model, c.price, c.currency
    query = (
        select(*groups, *(func.sum(ledger.c[measure]).label(measure) for measure in _SUMS))
        .join_from(ledger, billing_terms, ledger.c.offer == c.id)
        .where(ledger.c.month == month)
        .group_by(*groups)
        .order_by(*(column.nulls_first() for column in groups))
    )
    found = defaultdict(list)
    for row in connection.execute(query):
        found[row.advertiser].append(msgspec.convert(row, Line, from_attributes=True))
    return found


def fees_before(connection: Connection, month: str) -> dict[str, int]:
    """What earlier months billed of each campaign's flat fee."""
    query = (
        select(billing_terms.c.campaign, func.sum(ledger.c.spend))
        .join_from(ledger, billing_terms, ledger.c.offer == billing_terms.c.id)
        .where(ledger.c.month < month, billing_terms.c.model == PriceModel.FLAT.value)
        .group_by(billing_terms.c.campaign)
    )
    return {campaign: int(spend) for campaign, spend in connection.execute(query)}


def billed_months(connection: Connection, advertiser: str | None = None) -> list[str]:
    """Those with a line or a credit, in order."""
    delivered, credited = select(ledger.c.month), select(credits.c.month)
    if advertiser is not None:
        theirs = select(billing_terms.c.id).where(billing_terms.c.advertiser == advertiser)
        delivered = delivered.where(ledger.c.offer.in_(theirs))
        credited = credited.where(credits.c.advertiser == advertiser)
    return sorted(connection.scalars(delivered.union(credited)))
