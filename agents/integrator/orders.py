"""Billing a file of orders. Each order counts once, so an import that was cut short is simply run again."""

import time
from collections import Counter
from typing import Any

from agents.runtime.agent import Agent
from agents.runtime.calls import ImportOrders
from agents.runtime.messages import News
from core.delivery.order_file import BadRow, read_orders
from core.delivery.orders import OrderReport
from core.delivery.tallies import Reason
from core.delivery.tokens import Signer
from core.errors import Refusal
from storage import keys, orders
from storage.database import Connection
from storage.schema import chunked

MAX_PROBLEMS = 20

_ROWS_AT_ONCE = 25
_CAUSES = {
    Reason.DUPLICATE: "",  # to be expected, when a file has grown
    Reason.EXPIRED: "the order came too long after its click",
    Reason.NO_CLICK: "its click was not counted",
    Reason.OVER_BUDGET: "the budget is spent. Import it again on another day, or after raising the budget",
}


def import_orders(agent: Agent, call: ImportOrders) -> dict[str, Any]:
    with agent.database.read() as connection:
        signer = Signer(keys.signing_keys(connection))
    # Files often list the newest first, and a refund must follow its order.
    rows = sorted(read_orders(call.name, call.data, signer), key=lambda row: getattr(row[1], "refund", False))
    counted, rejected, problems = Counter[bool](), Counter[str](), dict[int, str]()

    def record(connection: Connection, line: int, row: OrderReport | BadRow) -> None:
        if isinstance(row, OrderReport):
            try:
                reason = orders.record(connection, row, agent.settings.billing, time.time())
                if reason is None:
                    counted[row.refund] += 1
                    return
                row = BadRow(reason, _CAUSES[reason])
            except Refusal as refusal:
                row = BadRow("unreadable", str(refusal))
        rejected[row.reason] += 1
        if row.cause:
            problems[line] = row.cause

    for some in chunked(rows, _ROWS_AT_ONCE):
        with agent.database.write() as connection:
            for line, row in some:
                record(connection, line, row)
        agent.announce(News.AD_EVENTS)
    if rows and rejected["unreadable"] + rejected[Reason.BAD_SIGNATURE] == len(rows):
        raise Refusal(f"No row of {call.name} can be used. Line {min(problems)}: {problems[min(problems)]}.")
    return {
        "orders": counted[False],
        "refunds": counted[True],
        "rejected": {str(reason): count for reason, count in rejected.items()},
        "problems": [{"line": line, "cause": problems[line]} for line in sorted(problems)[:MAX_PROBLEMS]],
    }
