"""Billing a file of orders. Each order counts once, so an import that was cut short is simply run again."""

import time
from collections import Counter

from msgspec import Struct

from agents.runtime.agent import Agent
from agents.runtime.calls import ImportOrders
from agents.runtime.messages import News
from core.billing.order_file import BadRow, read_orders
from core.billing.orders import OrderOutcome, OrderReport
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


def import_orders(agent: Agent, call: ImportOrders) -> OrdersImported:
    with agent.database.read() as connection:
        signer = Signer(keys.signing_keys(connection))
    # Files often list the newest first, and a refund must follow its order.
    rows = sorted(read_orders(call.name, call.data, signer), key=lambda row: getattr(row[1], "refund", False))
    counted, rejected, problems = Counter[bool](), Counter[str](), dict[int, str]()
    unbilled: dict[tuple[int, str], int] = {}  # by order, since a file may repeat one

    def reject(line: int, row: BadRow) -> None:
        rejected[row.reason] += 1
        problems[line] = row.cause

    def note(line: int, report: OrderReport, outcome: OrderOutcome) -> None:
        reason, problem = outcome.reason, outcome.problem
        if outcome.unbilled:
            unbilled[report.click.serial, report.order_id] = outcome.unbilled
        if reason is None:
            counted[report.refund] += 1
        else:  # a plain duplicate is to be expected, when a file has grown
            conflicts = reason is Reason.DUPLICATE and problem and not outcome.unbilled
            rejected["conflict" if conflicts else reason] += 1
            problem = problem or _CAUSES.get(reason, "")
        if problem:
            problems[line] = problem

    def record(connection: Connection, line: int, row: OrderReport | BadRow) -> None:
        if isinstance(row, BadRow):
            return reject(line, row)
        try:
            return note(line, row, orders.record(connection, row, agent.settings.billing, time.time()))
        except UserError as error:
            return reject(line, BadRow("unreadable", str(error)))

    for some in chunked(rows, _ROWS_AT_ONCE):
        with agent.database.write() as connection:
            for line, row in some:
                record(connection, line, row)
        agent.announce(News.AD_EVENTS)
    lines = sorted(problems)
    if rows and rejected["unreadable"] + rejected[Reason.BAD_SIGNATURE] == len(rows):
        causes = [f"Line {line}: {problems[line]}." for line in lines[:_PROBLEMS_IN_AN_ERROR]]
        raise UserError(f"No row of {call.name} can be used. " + "\n".join(causes))
    listed = [Problem(line, problems[line]) for line in lines[:MAX_PROBLEMS]]
    reasons, amount = {str(reason): n for reason, n in rejected.items()}, sum(unbilled.values()) / MILLION
    return OrdersImported(counted[False], counted[True], reasons, amount, listed, len(lines) - len(listed))
