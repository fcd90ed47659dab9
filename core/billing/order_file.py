"""Reading an advertiser's file of orders."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, time
from typing import NamedTuple

from msgspec.structs import replace

from core.billing.orders import OrderReport
from core.billing.tokens import ClickId, Signer
from core.common.errors import UserError
from core.common.forms import choices
from core.common.money import MAX_AMOUNT, millionths
from core.common.tables import currency_marks, date_reader, number_reader, read_table
from core.reporting.tallies import Reason

MAX_BYTES = 16_000_000

_COLUMNS = ("click_id", "order_id", "value", "currency", "refund", "refund_id", "date")
_REFUND = dict.fromkeys(("", "no", "n", "false", "0"), False) | dict.fromkeys(
    ("yes", "y", "true", "1", "x"), True
)


class BadRow(NamedTuple):
    reason: str
    cause: str


class _Refunds:
    """A file lists each refund once, so two equal rows are two refunds."""

    def __init__(self) -> None:
        self._days: dict[tuple[int, str, int | None], Counter[float | None]] = defaultdict(Counter)

    def numbered(self, row: OrderReport | BadRow) -> OrderReport | BadRow:
        if isinstance(row, BadRow) or not row.refund:
            return row
        days, day = self._days[row.click.terms_id, row.order_id, row.value], row.ordered_at
        before = days.total() if day is None else days[day] + days[None]
        days[day] += 1
        return row if row.refund_id else replace(row, equal_before=before)


def read_orders(name: str, data: bytes, signer: Signer) -> Iterator[tuple[int, OrderReport | BadRow]]:
    """Each row with its line. Only `click_id` and `order_id` are needed."""
    if len(data) > MAX_BYTES:
        raise UserError(f"{name} is over {MAX_BYTES // 10**6} MB. Split it.")
    table = read_table(name, data, ("click_id", "order_id"))
    if others := [column for column in table.columns if column not in _COLUMNS]:  # it may mark cancellations
        raise UserError(f"{name}: rename or remove the column {others[0]!r}. {choices(others[0], _COLUMNS)}")
    number = number_reader((row.cells.get("value", "") for row in table.rows), table.separator)
    day = date_reader(row.cells.get("date", "") for row in table.rows)

    def read(cells: dict[str, str]) -> OrderReport | BadRow:
        click = signer.verify(cells["click_id"], "conversion", ClickId)
        if click is None:
            return BadRow(Reason.BAD_SIGNATURE, "the click id is damaged, or was not made by this server")
        refund = _REFUND.get(cells.get("refund", "").lower())
        if refund is None:
            raise ValueError("`refund` must be yes, no or empty")
        value = number(cells["value"]) if cells.get("value") else None
        if value is not None and abs(value) > MAX_AMOUNT:
            raise ValueError(f"the value is over {MAX_AMOUNT:,}")
        ordered = datetime.combine(day(cells["date"]), time(), UTC).timestamp() if cells.get("date") else None
        marks = (
            *currency_marks(cells.get("value", ""), table.headings.get("value", "")),
            cells.get("currency"),
        )
        return OrderReport(
            click=click,
            order_id=cells["order_id"],
            value=None if value is None else millionths(abs(value)),
            currency_marks=tuple(filter(None, marks)),
            verified=True,
            refund=refund or (value is not None and value < 0),
            refund_id=cells.get("refund_id", ""),
            ordered_at=ordered,
        )

    refunds = _Refunds()
    for line, cells in table.rows:
        try:
            yield line, refunds.numbered(read(cells))
        except ValueError as error:
            yield line, BadRow("unreadable", str(error))
