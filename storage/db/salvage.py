"""Carrying into a restored backup what has been billed since, and finding out what could not be."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import Connection, Table, func, select

from core.billing.accounts import Account
from core.common.money import MILLION
from storage.billing import ledger, months, statement_files
from storage.billing.billing_terms import billing_terms
from storage.billing.credits import credits
from storage.billing.orders import orders
from storage.billing.particulars import particulars
from storage.billing.statement_files import ClosedMonth
from storage.campaigns import rules
from storage.db.database import Database
from storage.db.previous import Previous
from storage.db.schema import upsert
from storage.events import ad_events

_ROWS_AT_ONCE = 2000

# The visitors and experiments that these name may not be in the backup.
_UNLINKED = {"visitor": None, "visit": 0, "evidence": b"", "arm": None, "page_view": None, "click": None}

_NO_DATABASE = {
    "none": "no database of this site was here",
    "another site": "the database that was here is not this site's",
    "ruined": "the database that was here can't be read",
}
_IF_UNREAD = {
    "offers": "The prices and links of ads that were added since the backup could not all be read.",
    "ledger": "What was billed since the backup could not be read. The open month is as the backup has it.",
    "accounts": "The campaigns' accounts could not be read. They were made up from the statements.",
    "orders": "The ids of orders since the backup could not all be read. One sent again is billed again.",
    "events": "The events since the backup could not all be read. Reports leave those out, and orders for "
    "their clicks are refused.",
    "rules": "Any changes to the rules since the backup.",
}


class Loss(msgspec.Struct, frozen=True):
    what: str
    message: str
    details: dict[str, Any] = {}


class Salvage(msgspec.Struct):
    ledger: bool = False  # whether the newer one was kept
    events: int = 0
    statements: list[str] = []  # the closed months that the backup lacked
    lost: list[Loss] = []


def _pages(previous: Previous, part: str, table: Table, after: int = -1) -> Iterator[list[dict[str, Any]]]:
    """The rows of a table with a number for its key, as far as they can be read."""
    [key] = table.primary_key

    def page(after: int, connection: Connection) -> list[dict[str, Any]]:
        query = select(table).where(key > after).order_by(key).limit(_ROWS_AT_ONCE)
        return [dict(row) for row in connection.execute(query).mappings()]

    while rows := previous.read(part, partial(page, after)):
        yield rows
        after = rows[-1][key.name]


def _carry_events(previous: Previous, connection: Connection, after: int) -> int:
    """They keep links from counting twice and lead orders to their clicks. P1 adds them to the reports."""
    table = ad_events.ad_events
    for rows in _pages(previous, "events", table, after):
        if live := [row | _UNLINKED for row in rows if not row["imported"]]:
            connection.execute(upsert(table).on_conflict_do_nothing(), live)
    return ad_events.LOG.count_after(connection, after)


def _has_expired(previous: Previous, event: int) -> bool:
    """Retention deletes from the start of the log."""
    first = select(func.coalesce(func.min(ad_events.ad_events.c.id), event + 1))
    return (previous.read("events", lambda connection: connection.scalar(first)) or 0) > event


def _carry_orders(previous: Previous, connection: Connection) -> None:
    insert = upsert(orders)
    newer = {column.name: insert.excluded[column.name] for column in orders.c if not column.primary_key}
    for rows in _pages(previous, "orders", orders):
        connection.execute(insert.on_conflict_do_update(index_elements=orders.primary_key, set_=newer), rows)


def _carry_ledger(previous: Previous, connection: Connection) -> bool:
    """Whole or not at all, since lines may have moved from one month to another."""
    tables = ledger.ledger, ledger.closed_months, credits, particulars
    found = previous.read("ledger", lambda c: [c.execute(select(table)).mappings().all() for table in tables])
    for table, rows in zip(tables, found or (), strict=False):
        connection.execute(table.delete())
        if rows:
            connection.execute(table.insert(), list(map(dict, rows)))
    return found is not None


def _closed_months(connection: Connection) -> list[ClosedMonth]:
    return [statement_files.from_database(connection, each) for each in months.closings(connection).values()]


def _put_first_closings(connection: Connection, copies: Iterable[ClosedMonth], now: float) -> None:
    """A month may have closed twice, after an earlier restore. The first closing was invoiced from."""
    first: dict[str, ClosedMonth] = {}
    for copy in sorted(copies, key=lambda copy: copy.closing.closed_at or 0):
        if not copy.closing.is_early(now):
            first.setdefault(copy.closing.month, copy)
    for copy in first.values():
        statement_files.put(connection, copy)


def _balance_accounts(connection: Connection) -> Iterator[Loss]:
    """An account that is behind the statements catches up. One that is ahead tells what they have lost."""
    lines, accounts = ledger.ledger.c, ledger.load_accounts(connection)
    measures = {
        "spend": lines.spend,
        "impressions": lines.impressions,
        "clicks": lines.clicks,
        "orders": lines.verified_conversions,
        "order_value": lines.order_value,
    }
    query = (
        select(billing_terms.c.campaign, *map(func.sum, measures.values()))
        .join_from(ledger.ledger, billing_terms, lines.offer == billing_terms.c.id)
        .group_by(billing_terms.c.campaign)
    )
    stated = {id: dict(zip(measures, map(int, sums), strict=True)) for id, *sums in connection.execute(query)}
    currencies = {c.id: c.currency for c in rules.latest(connection).rules.campaigns}
    for id in sorted(accounts.keys() | stated.keys()):
        account, sums = accounts.setdefault(id, Account()), stated.get(id, dict.fromkeys(measures, 0))
        if (missing := (account.spend - sums["spend"]) / MILLION) > 0:
            amount = f"{missing:,.2f} {currencies.get(id) or ''}".strip()
            yield Loss(
                "spend",
                f"{amount} that the campaign {id} has spent is on no statement.",
                {"campaign": id, "spend": missing, "currency": currencies.get(id)},
            )
        for name, amount_stated in sums.items():
            setattr(account, name, max(getattr(account, name), amount_stated))
    ledger.store_accounts(connection, accounts)


def _undone_rules(previous: Previous, connection: Connection) -> Iterator[Loss]:
    restored = rules.history(connection)
    newer = [each for each in previous.read("rules", rules.history) or () if each not in restored]
    paused = rules.latest(connection).rules.paused

    def is_kept(changes: dict[str, list[str]]) -> bool:
        return changes.keys() == {"paused"} and paused.issuperset(changes["paused"])

    if undone := [each for each in newer if not is_kept(each["changes"])]:
        actions = "; ".join(f"{each['version']}, {each['action']}" for each in undone)
        yield Loss("rules", f"These versions of the rules are undone: {actions}.", {"versions": undone})


def carry_ledger(
    previous: Previous, staged: Database, connection: Connection, homes: Iterable[Path], now: float
) -> Salvage:
    """Into the backup, which `connection` is writing. `homes` are the folders with files of statements."""
    salvage, table = Salvage(), ad_events.ad_events.name
    copies = _closed_months(connection)
    in_backup = {copy.closing.month for copy in copies}
    files = [each for home in homes for each in statement_files.read_all(connection, home)]
    copies += previous.read("ledger", _closed_months) or ()
    copies += (copy for _, copy in files if copy)

    for rows in _pages(previous, "offers", billing_terms):
        connection.execute(upsert(billing_terms).on_conflict_do_nothing(), rows)
    backup_end, previous_end = staged.last_ids(connection).get(table, 0), previous.last_id(table)
    if previous_end is None or previous_end >= backup_end:  # or else the backup is the newer of the two
        salvage.ledger = _carry_ledger(previous, connection)
        ledger.store_accounts(connection, previous.read("accounts", ledger.load_accounts) or {})
        _carry_orders(previous, connection)
        salvage.events = _carry_events(previous, connection, backup_end)
        if previous_end and previous_end > backup_end and _has_expired(previous, backup_end + 1):
            message = "Events since the backup that retention had deleted. Reports leave those out."
            salvage.lost.append(Loss("events", message))
        if previous_end:  # so that a later restore can tell again which is newer
            staged.set_last_ids(connection, staged.last_ids(connection) | {table: previous_end})
    _put_first_closings(connection, copies, now)
    closed = months.closings(connection)
    salvage.statements = [month for month in closed if month not in in_backup]

    lost = salvage.lost
    if previous.state != "same site":
        but = f", but for the statements of {', '.join(salvage.statements)}" if salvage.statements else ""
        message = (
            f"Anything that was counted or billed after the backup{but}, since "
            f"{_NO_DATABASE[previous.state]}. Budgets don't know of it, and an order of that time is billed "
            "again if it is sent again."
        )
        lost.append(Loss("ledger", message, {"database": previous.state}))
    lost += _undone_rules(previous, connection)
    lost += (Loss(part, _IF_UNREAD[part]) for part in previous.unread if part in _IF_UNREAD)
    lost += _balance_accounts(connection)
    for file, copy in files:
        if copy is None and (month := file.name[:7]) not in closed:
            lost.append(Loss("statement", f"The statements of {month}: {file} is damaged.", {"month": month}))
    return salvage
