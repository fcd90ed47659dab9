"""Reading a file of orders: a plain list, or a shop's or an affiliate network's export."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, time
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from core.billing.order_columns import IS_REFUND, LAYOUT, NOTES, Status, key_by_content, read_status
from core.billing.order_ids import has_lost_digits
from core.billing.orders import OrderReport, shown_amount
from core.billing.tokens import ClickId, Signer
from core.common.cells import currency_marks, date_reader, number_reader
from core.common.columns import HOW_TO_MAP, IGNORE, column_name
from core.common.errors import UserError
from core.common.money import MAX_AMOUNT, MILLION, millionths
from core.common.tables import File, Header, Row, Table, read_table
from core.reporting.tallies import Reason

MAX_BYTES = 16_000_000
NO_CLICK_ID = "no_click_id"

_VALUES = ("value", "order_total", "line_value")  # the first that a file has is read
_SAYS_SO = re.compile(r"[1-9]|yes|true", re.IGNORECASE)  # unlike NULL, or 0000-00-00
_CLICK_ID = re.compile(r"(?<!\d)\d{1,9}\.[\w-]{12,99}\.[\w-]{20}", re.ASCII)
_NAMED_CLICK_ID = re.compile(r"click.?id\W+([\w.-]+)", re.IGNORECASE)


class Skipped(NamedTuple):
    reason: str
    cause: str = ""  # none, if there is nothing to look into


class Remark(NamedTuple):
    cause: str


Finding = tuple[int, OrderReport | Skipped | Remark]  # with its line


class _Line(NamedTuple):
    number: int
    report: OrderReport
    status: Status | None
    refunded: int
    item: str
    transaction: str


def _line_reader(header: Header, rows: list[Row], value_key: str) -> Callable[..., _Line]:
    amounts = (row.cells.get(key, "") for row in rows for key in (value_key, "refunded_amount"))
    number = number_reader(amounts, header.separator)
    day = date_reader(row.cells.get("date", "") for row in rows)

    def amount(text: str) -> int:
        if abs(value := number(text)) > MAX_AMOUNT:
            raise ValueError(f"the value is over {MAX_AMOUNT:,}")
        return millionths(value)

    def read(row: Row, click: ClickId) -> _Line:
        cells = defaultdict(str, row.cells)
        refund = IS_REFUND.get(cells["refund"].lower())
        if refund is None:
            raise ValueError("`refund` must be yes, no or empty")
        value = amount(cells[value_key]) if cells[value_key] else None
        ordered = datetime.combine(day(cells["date"]), time(), UTC).timestamp() if cells["date"] else None
        marks = [
            m
            for key in (value_key, "refunded_amount")
            for m in currency_marks(cells[key], header.heading(key))
        ]
        report = OrderReport(
            click=click,
            order_id=str(cells["order_id"]),
            value=None if value is None else abs(value),
            currency_marks=tuple(filter(None, (*marks, cells["currency"]))),
            verified=True,
            refund=refund or (value is not None and value < 0),
            refund_id=str(cells["refund_id"]),
            ordered_at=ordered,
        )
        status = Status.CANCELLED if _SAYS_SO.search(cells["cancelled_at"]) else read_status(cells["status"])
        refunded = abs(amount(cells["refunded_amount"])) if cells["refunded_amount"] else 0
        return _Line(row.line, report, status, refunded, cells["item"], cells["transaction"])

    return read


def _refunds(lines: list[_Line]) -> Iterator[Finding]:
    """A file lists each refund once, so two equal rows are two refunds."""
    seen: dict[int | None, Counter[float | None]] = defaultdict(Counter)
    for line in lines:
        if line.status is Status.PENDING:
            yield line.number, Skipped("pending")
            continue
        report, days, day = line.report, seen[line.report.value], line.report.ordered_at
        before = days.total() if day is None else days[day] + days[None]
        days[day] += 1
        yield line.number, report if report.refund_id else replace(report, equal_before=before)


def _parts(lines: list[_Line], value_key: str) -> list[_Line]:
    """The lines whose values add up to the order's, each at its latest status."""
    parts: dict[object, _Line] = {}
    for line in lines:
        same = {
            "order_total": line.report.value,
            "value": (line.report.value, line.item, line.transaction),
            "line_value": line.number,
        }[value_key]
        if same not in parts or (line.status or 0) > (parts[same].status or 0):
            parts[same] = line
    return list(parts.values())


def _sale(lines: list[_Line], value_key: str, has_refund_rows: bool) -> Iterator[Finding]:
    """What an order's rows say together: its value, and how much of that has been given back so far."""
    first, name = lines[0], repr(lines[0].report.order_id)
    valued = [line for line in lines if line.report.value is not None] or lines
    parts = _parts(valued, value_key)
    # Beside the row that was paid, a refunded row of the same item is a refund and no further line.
    paid_items = {part.item for part in parts if part.status is not Status.REFUNDED}
    returns = [part for part in parts if part.status is Status.REFUNDED and part.item in paid_items]
    parts = [part for part in parts if part.status is not Status.REFUNDED or part.item not in paid_items]
    values = [part.report.value or 0 for part in parts]
    if len(parts) > 1 and value_key == "order_total":
        fix = f"If they are its lines, map the column to `line_value` {HOW_TO_MAP}"
        raise ValueError(f"order {name} has several totals. {fix}")
    if len(parts) > 1 and value_key == "value" and len({(p.report.value, p.transaction) for p in parts}) == 1:
        fix = f"Map the column to `order_total` or `line_value` {HOW_TO_MAP}"
        raise ValueError(f"each item of order {name} has the same value, which could be its total. {fix}")
    off = [part for part in parts if (part.status or 0) >= Status.REFUNDED]
    stated = [part.refunded for part in parts] if len(parts) > 1 else [max(line.refunded for line in lines)]
    refunded = max(sum(stated), sum(part.report.value or 0 for part in off + returns))
    total, statuses = sum(values), {part.status for part in parts}
    if total > MAX_AMOUNT * MILLION:
        raise ValueError(f"the value is over {MAX_AMOUNT:,}")
    marks = tuple(dict.fromkeys(mark for line in lines for mark in line.report.currency_marks))
    value = None if parts[0].report.value is None else total
    report = replace(first.report, value=value, currency_marks=marks)
    if len(off) == len(parts) or 0 < total <= refunded:
        yield (
            first.number,
            replace(report, value=None, refund=True, so_far=True, final=Status.FAILED not in statuses),
        )
        return
    if Status.PENDING in statuses:
        yield first.number, Skipped("pending")
        return
    if Status.PARTLY_REFUNDED in statuses and not (refunded or has_refund_rows):
        raise ValueError(f"order {name} is partly refunded, but by how much? Add a `refunded_amount` column")
    yield first.number, replace(report, stands=bool(statuses - {None}) and not has_refund_rows)
    if refunded:
        yield first.number, replace(report, value=refunded, refund=True, so_far=True)
    if value_key == "value":
        for part in parts[1:]:
            yield part.number, Remark(f"this is added to order {name}, which makes {shown_amount(total)}")
        counted = {part.number for part in parts + returns}
        yield from ((line.number, Skipped(Reason.DUPLICATE)) for line in valued if line.number not in counted)


def _by_order(header: Header, rows: list[Row]) -> dict[tuple[str, str], list[Row]]:
    """By order id and click id. Exports give the click on an order's first row only."""
    among_notes = column_name(header.heading("click_id")) in NOTES

    def click_of(row: Row) -> str:
        text = row.cells["click_id"]
        if found := _CLICK_ID.search(text):
            return found[0]
        named = _NAMED_CLICK_ID.search(text)
        return named[1] if named else "" if among_notes else text

    clicks = {row.cells["order_id"]: click for row in reversed(rows) if (click := click_of(row))}
    orders = defaultdict(list)
    for row in rows:
        id = row.cells["order_id"]
        orders[id, click_of(row) or (id and clicks.get(id, ""))].append(row)
    return orders


def _rows(file: File, table: Table) -> list[Row]:
    header, records = table.header, list(table.records)
    mapped = {column_name(heading) for heading in file.columns}
    for place, heading in enumerate(header.headings):
        if not header.keys[place] and column_name(heading) not in mapped:
            key = key_by_content({cells[place] for _, cells in records} - {""})
            if key and key not in header.keys:
                fix = f"Map it to `{key}` or to `{IGNORE}` {HOW_TO_MAP}"
                raise UserError(f"{file.name}: the column {heading!r} seems to hold the {key}. {fix}.")
    return list(table._replace(records=iter(records)).rows())


def read_orders(file: File, signer: Signer, notes: list[str]) -> tuple[list[Finding], list[str]]:
    """What the rows report, and the columns that were ignored. Only a click id and an order id are needed."""
    if len(file.data) > MAX_BYTES:
        raise UserError(f"{file.name} is over {MAX_BYTES // 10**6} MB. Split it.")
    table = read_table(file, LAYOUT, notes)
    header, rows = table.header, _rows(file, table)
    given = [key for key in _VALUES if key in header.keys] or ["value"]
    mapped, names = (
        set(map(column_name, file.columns)),
        {key: column_name(header.heading(key)) for key in given},
    )
    value_key = min(
        given, key=lambda key: (names[key] not in mapped, names[key] == "amount")
    )  # or a quantity
    if len(given) > 1:
        notes.append(f"{file.name}: the orders' values were taken from {header.heading(value_key)}.")
    read, findings = _line_reader(header, rows, value_key), list[Finding]()
    for (order_id, click_id), own in _by_order(header, rows).items():
        click = signer.verify(click_id, "conversion", ClickId)
        if click is None:
            damaged = Skipped(Reason.BAD_SIGNATURE, "the click id is damaged, or was not made by this server")
            findings.append((own[0].line, damaged if click_id else Skipped(NO_CLICK_ID)))
            continue
        apart = not order_id or has_lost_digits(order_id)  # such rows need not be of one order
        for some in [[row] for row in own] if apart else [own]:
            findings += _order(some, partial(read, click=click), value_key)
    return sorted(findings, key=lambda finding: finding[0]), table.ignored


def _order(rows: list[Row], read: Callable[[Row], _Line], value_key: str) -> list[Finding]:
    """If one of its rows can't be read, none is billed, since its value could not be mended later."""
    lines, at = [], rows[0].line
    try:
        for row in rows:
            at = row.line
            lines.append(read(row))
        at = rows[0].line
        refunds = [line for line in lines if line.report.refund]
        sales = [line for line in lines if not line.report.refund]
        return [*(_sale(sales, value_key, bool(refunds)) if sales else ()), *_refunds(refunds)]
    except ValueError as error:
        return [(at, Skipped("unreadable", str(error)))]
