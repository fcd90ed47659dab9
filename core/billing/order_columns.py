"""What shops and affiliate networks call the columns of their order exports, and the states of an order."""

import enum
import unicodedata
from collections.abc import Set

from core.common.columns import Layout, column_name
from core.common.currencies import is_mark

NOTES = (
    "note_attributes",
    "landing_site",
    "landing_page",
)  # where a shop keeps the click id among other text

_NAMES = {
    "click_id": "click_ref sid sub_id sub_id_1 u1 shopper_id " + " ".join(NOTES),
    "order_id": "order_number order_no order_ref order_reference oid order name transaction_id action_id id",
    "value": "sale_amount sales_amount order_value amount sale_value net_sales revenue order_revenue",
    "order_total": "order_total_amount order_amount grand_total total_price total",
    "line_value": "line_total item_total line_amount lineitem_total",
    "currency": "currency_code order_currency sale_currency sale_amount_currency",
    "status": "financial_status commission_status action_status transaction_status order_status "
    "payment_status",
    "cancelled_at": "canceled_at",
    "refund": "",
    "refund_id": "",
    "refunded_amount": "order_refund_amount refund_amount amount_refunded total_refunded",
    "date": "order_date transaction_date event_date action_date created_at date_created created paid_at "
    "purchase_date",
    "item": "lineitem_name item_number sku item_sku product product_name item_name",
    "transaction": "transaction_id commission_id action_id",
}
_OF_STATUS = ("status", "cancelled", "canceled", "cancellation", "void", "voided", "declined", "reversed")

LAYOUT = Layout(
    {key: names.split() for key, names in _NAMES.items()},
    required=("click_id", "order_id"),
    telling=dict.fromkeys((*_OF_STATUS, "returned", "storniert"), "status")
    | dict.fromkeys(("currency", "währung", "devise", "moneda", "valuta"), "currency"),
    minor=frozenset({"item", "transaction"}),
    only_beside={"name": ("financial_status", "lineitem_name")},  # Shopify's order number; elsewhere a buyer
)


class Status(enum.IntEnum):
    """In the order in which they follow each other."""

    PENDING = enum.auto()
    PAID = enum.auto()
    PARTLY_REFUNDED = enum.auto()
    REFUNDED = enum.auto()
    CANCELLED = enum.auto()
    FAILED = enum.auto()  # unlike a cancelled order, it may be paid at another try


_WORDS = {
    Status.PENDING: "pending pending_payment on_hold open new extended authorized authorised unpaid "
    "partially_paid awaiting_payment draft checkout_draft pending_approval in_progress",
    Status.PAID: "paid approved confirmed accepted validated completed complete processing shipped delivered "
    "fulfilled locked closed succeeded payable paid_out",
    Status.PARTLY_REFUNDED: "partially_refunded partly_refunded partial_refund",
    Status.REFUNDED: "refunded refund returned return chargeback charged_back credit_note",
    Status.CANCELLED: "cancelled canceled declined rejected denied reversed void voided deleted "
    "cancellation reversal disapproved",
    Status.FAILED: "failed expired",
}
_STATUSES = {word: status for status, words in _WORDS.items() for word in words.split()}


_KINDS = {"sale": False, "order": False, "purchase": False, "return": True, "refund": True, "credit": True}
IS_REFUND = _KINDS | dict.fromkeys(("", "no", "n", "false", "0"), False)
IS_REFUND |= dict.fromkeys(("yes", "y", "true", "1", "x"), True)


def read_status(text: str) -> Status | None:
    status = _STATUSES.get(column_name(unicodedata.normalize("NFKC", text)).removeprefix("wc_"))
    if text and status is None:
        raise ValueError(f"the status {text[:40]!r} is not known. Write paid, pending, cancelled or refunded")
    return status


def key_by_content(cells: Set[str]) -> str | None:
    """Whatever its heading, a column may hold returns, cancellations or currencies."""
    if {True, False} <= {_KINDS.get(cell.lower()) for cell in cells}:
        return "refund"
    if any(_STATUSES.get(cell.lower().replace(" ", "_"), 0) >= Status.REFUNDED for cell in cells):
        return "status"
    return (
        "currency"
        if cells and all(len(cell) == 3 and cell.isupper() and is_mark(cell) for cell in cells)
        else None
    )
