"""Billing a file of orders. Each order counts once, so an import that was cut short is simply run again."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from msgspec import Struct

from agents.runtime.agent import Agent
from agents.runtime.calls import ImportOrders
from agents.runtime.messages import News
from agents.runtime.workbooks import open_file
from core.billing.order_file import NO_CLICK_ID, Finding, Remark, Skipped, read_orders
from core.billing.orders import NOTHING_TO_REFUND, OrderOutcome, OrderReport
from core.billing.tokens import Signer
from core.common.errors import UserError
from core.common.money import MILLION
from core.reporting.tallies import Reason
from core.weblogs.totals import Problem
from storage.billing import orders
from storage.db import keys
from storage.db.database import Connection
from storage.db.schema import chunked

MAX_PROBLEMS = 1000

_ROWS_AT_ONCE = 25
_PROBLEMS_IN_AN_ERROR = 20
_CAUSES = {
    Reason.EXPIRED: "the order came too long after its click",
    Reason.NO_CLICK: "its click was not counted",
}


class OrdersImported(Struct, frozen=True):
    orders: int
    refunds: int
    rejected: dict[str, int]
    unbilled: float
    problems: list[Problem]
    more_problems: int
    ignored_columns: list[str]
    notes: list[str]
    dry_run: bool


class _Rehearsed(Exception):
    """Takes a dry run's transaction back."""


def _batches(findings: list[Finding], *, by_order: bool) -> Iterator[list[Finding]]:
    """Files often list the newest first, and a refund must follow its order. In a dry run it must also be in
    the same transaction."""
    groups: dict[object, list[Finding]] = defaultdict(list)
    turns = sorted(
        findings, key=lambda f: (f[1].refund, f[1].so_far) if isinstance(f[1], OrderReport) else ()
    )
    for place, (line, row) in enumerate(turns):
        groups[row.order_id if by_order and isinstance(row, OrderReport) else place].append((line, row))
    for some in chunked(groups.values(), _ROWS_AT_ONCE):
        yield from map(list, chunked(chain.from_iterable(some), 10 * _ROWS_AT_ONCE))


def import_orders(agent: Agent, call: ImportOrders) -> OrdersImported:
    with agent.database.read() as connection:
        signer = Signer(keys.signing_keys(connection))
    notes: list[str] = []
    rows, ignored = read_orders(open_file(call.name, call.data, call.columns), signer, notes)
    counted, rejected, problems = Counter[bool](), Counter[str](), dict[int, str]()
    unbilled: dict[tuple[int, str], int] = {}  # by order, since a file may repeat one

    def reject(line: int, row: Skipped) -> None:
        rejected[row.reason] += 1
        if row.cause:
            problems[line] = row.cause

    def note(line: int, report: OrderReport, outcome: OrderOutcome) -> None:
        reason, problem = outcome.reason, outcome.problem
        if outcome.unbilled:
            unbilled[report.click.serial, report.order_id] = outcome.unbilled
        if outcome is NOTHING_TO_REFUND:
            if report.value is None:
                rejected["cancelled"] += 1
        elif reason is None:
            counted[report.refund] += 1
        else:  # a plain duplicate is to be expected, when a file has grown
            conflicts = reason is Reason.DUPLICATE and problem and not outcome.unbilled
            rejected["conflict" if conflicts else reason] += 1
            problem = problem or _CAUSES.get(reason, "")
        if problem:
            problems[line] = problem

    def record(connection: Connection, line: int, row: OrderReport | Skipped | Remark) -> None:
        if isinstance(row, Remark):
            problems[line] = row.cause
            return None
        if isinstance(row, Skipped):
            return reject(line, row)
        try:
            return note(line, row, orders.record(connection, row, agent.settings.billing, time.time()))
        except UserError as error:
            return reject(line, Skipped("unreadable", str(error)))

    for some in _batches(rows, by_order=call.dry_run):
        with suppress(_Rehearsed):
            with agent.database.write() as connection:
                for line, row in some:
                    record(connection, line, row)
                if call.dry_run:
                    raise _Rehearsed
            agent.announce(News.AD_EVENTS)
    lines = sorted(problems)
    if rows and not counted and rejected.keys() <= {"unreadable", Reason.BAD_SIGNATURE, NO_CLICK_ID}:
        causes = [f"Line {line}: {problems[line]}." for line in lines[:_PROBLEMS_IN_AN_ERROR]]
        causes = causes or ["None has a click id."]
        raise UserError(f"No row of {call.name} can be used. " + "\n".join(causes))
    listed = [Problem(line, problems[line]) for line in lines[:MAX_PROBLEMS]]
    reasons, amount = {str(reason): n for reason, n in rejected.items()}, sum(unbilled.values()) / MILLION
    more = len(lines) - len(listed)
    return OrdersImported(
        counted[False], counted[True], reasons, amount, listed, more, ignored, notes, call.dry_run
    )
