"""Statements as CSV, for the command and the dashboard alike."""

from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, TextIO

from console.cli.output import print_csv

Row = Mapping[str, Any]

_COUNTED = ("impressions", "clicks", "verified_conversions", "order_value", "spend")
_WORDS = ("kind", "description", "reference", "booked", "delivered")
_HEAD = ("advertiser", "advertiser_name", "month")
_ONE = ("campaign", "model", "price", *_COUNTED, "currency", *_HEAD, *_WORDS, "rate", "amount", "payable")
_SUMS = ("subtotal", "commission", "tax", "payable")
_ALL = (*_HEAD, "closed", "currency", *_SUMS)


def coins(amount: float, bill: Row) -> Decimal:
    """With the currency's decimals, and never as minus zero."""
    return Decimal(f"{amount or 0:.{bill['decimals']}f}")


def _head(statement: Row, bill: Row) -> dict[str, Any]:
    names = statement["advertiser"], statement["name"], statement["month"]
    return dict(zip(_HEAD, names, strict=True)) | {"currency": bill["currency"]}


def _rows(statement: Row, bill: Row) -> Iterator[dict[str, Any]]:
    """A ledger line's figures stand on the first of its items, so that every column adds up."""
    blank = dict.fromkeys(_ONE) | dict.fromkeys(("price", *_COUNTED), 0) | _head(statement, bill)
    lines = dict(enumerate(statement["lines"]))
    for item in bill["items"]:
        words = {name: item[name] for name in ("campaign", *_WORDS)} | {"rate": item["price"]}
        yield blank | lines.pop(item["line"], {}) | words | {"amount": coins(item["amount"], bill)}
    for kind, sign in (("commission", -1), ("tax", 1)):
        if bill[kind]:
            amount = coins(sign * bill[kind], bill)
            yield blank | {"kind": kind, "rate": statement[f"{kind}_rate"], "amount": amount}
    yield blank | {"kind": "total", "description": "Total payable", "payable": coins(bill["payable"], bill)}


def print_statement(statement: Row, file: TextIO | None = None) -> None:
    print_csv(_ONE, (row for bill in statement["bills"] for row in _rows(statement, bill)), file)


def summary(statements: Iterable[Row]) -> list[dict[str, Any]]:
    """A row for each advertiser and currency."""
    return [
        _head(each, bill) | {"closed": each["closed"]} | {name: coins(bill[name], bill) for name in _SUMS}
        for each in statements
        for bill in each["bills"]
    ]


def print_summary(statements: Iterable[Row], file: TextIO | None = None) -> None:
    print_csv(_ALL, summary(statements), file)
