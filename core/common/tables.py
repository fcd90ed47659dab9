"""CSV as people really save it: any common separator, a title above the header, blank rows, local numbers."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from core.common.currencies import SIGN, is_mark
from core.common.errors import UserError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30  # rows

_GROUPED = {
    ".": re.compile(r"-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d+)?", re.ASCII),
    ",": re.compile(r"-?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d+)?", re.ASCII),
}
_AMOUNT = re.compile(r"(\D*?)([.,]?\d(?:[\d.,]|[\s'’](?=\d{3}))*)(\D*)")
_AFFIX = re.compile(r"[-+()<>]|[^-+()<>\s]+")
_MINUS_SIGNS = str.maketrans(dict.fromkeys("−–—‐‑－▲△", "-") | dict.fromkeys("\u200e\u200f'"))
_NEGATIVE = {"": False, "+": False, "-": True, "()": True, "<>": True, "CR": True}
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T\s].*)?", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})(?:[,\s].*)?", re.ASCII)


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # by column name, trimmed; every column is present


class Table(NamedTuple):
    separator: str
    columns: tuple[str, ...]
    rows: list[Row]
    headings: dict[str, str]  # as written, by column name


class Stream(NamedTuple):
    separator: str
    names: list[str]
    records: Iterator[tuple[int, list[str]]]  # each row's line, and a trimmed cell for each name
    headings: dict[str, str]


def column_name(heading: str) -> str:
    """`Order ID`, `order-id` and `orderId` all give `order_id`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()))


def _find_header(text: Iterator[str], kinds: Sequence[Sequence[str]]) -> tuple[str, int, list[str]] | None:
    """Its separator, its line, and its headings."""
    for line, raw in enumerate(islice(text, _HEADER_WITHIN), 1):
        for separator in _SEPARATORS:
            headings = raw.split(separator)
            if any(map(set(map(column_name, headings)).issuperset, kinds)):
                return separator, line, headings
    return None


def _lines(name: str, data: bytes) -> Iterator[str]:
    try:
        yield from io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")
    except UnicodeDecodeError:
        raise UserError(f"{name} is not in UTF-8. Save it as “CSV UTF-8”.") from None


def _records(
    name: str, text: Iterator[str], separator: str, header_line: int, names: list[str]
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    line, width, as_heading = header_line + 1, len(names), lru_cache(4096)(column_name)
    try:
        for written in reader:
            cells = list(map(str.strip, written))
            if len(cells) != width:
                if any(cells[width:]):
                    fix = f"Put values that hold “{separator}” in quotes."
                    raise UserError(f"{name}, line {line}: there are more cells than the header has. {fix}")
                cells = (cells + [""] * width)[:width]
            if any(cells) and (as_heading(cells[-1]) != names[-1] or list(map(column_name, cells)) != names):
                yield line, cells
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{name}, line {line}: {error}. Check its quotes.") from None


def stream_table(name: str, data: bytes, required: Sequence[str], *others: Sequence[str]) -> Stream:
    """For millions of rows. The header is the first row with all the `required` columns (or `others`)."""
    text = _lines(name, data)
    header = _find_header(text, (required, *others))
    if header is None:
        raise UserError(f"{name} has no header row with the columns {', '.join(required)}. Add one.")
    separator, header_line, headings = header
    names = list(map(column_name, headings))
    if repeated := [column for column, count in Counter(names).items() if column and count > 1]:
        raise UserError(f"{name}, line {header_line}: the column {repeated[0]} is there twice. Keep one.")
    records = _records(name, text, separator, header_line, names)
    return Stream(separator, names, records, dict(zip(names, headings, strict=True)))


def read_table(name: str, data: bytes, required: Sequence[str]) -> Table:
    """All of a table's rows, with their cells by name."""
    separator, names, records, headings = stream_table(name, data, required)
    rows = [Row(line, dict(zip(names, cells, strict=True))) for line, cells in records]
    return Table(separator, tuple(filter(None, names)), rows, headings)


def _split_amount(text: str) -> tuple[str, list[str]] | None:
    """Its digits, signed in any of the ways that accountants sign them, and its currency codes and signs."""
    match = _AMOUNT.fullmatch(text) if len(text) < 50 else None
    if not match:
        return None
    affixes = _AFFIX.findall(f"{match[1]} {match[3]}".translate(_MINUS_SIGNS))
    marks = list(filter(is_mark, affixes))
    negative = _NEGATIVE.get("".join(affix for affix in affixes if affix not in marks).upper().rstrip("."))
    return None if negative is None else ("-" * negative + re.sub(r"[\s'’]", "", match[2]), marks)


def currency_marks(cell: str, heading: str = "") -> list[str]:
    """The codes and signs that an amount is written with, or that its column is, as in `Value (€)`."""
    _, marks = _split_amount(cell) or ("", [])
    return [*marks, *SIGN.findall(heading)]


def _readings(text: str) -> dict[str, Decimal]:
    """What a number means, by each decimal mark under which it is well formed."""
    bare, _ = _split_amount(text) or ("", [])
    return {
        mark: Decimal(re.sub(rf"[^-\d{mark}]", "", bare).replace(",", "."))
        for mark, form in _GROUPED.items()
        if form.fullmatch(bare) and bare.strip("-") and len(bare) < 30
    }


def number_reader(column: Iterable[str], separator: str) -> Callable[[str], Decimal]:
    """The column's other numbers tell whether 1,234 is a thousand or about one. It raises `ValueError`.

    It passes over currency codes and signs, so check the `currency_marks` of money.
    """
    marks = {mark for text in column if len(readings := _readings(text)) == 1 for mark in readings}

    def read(text: str) -> Decimal:
        readings = _readings(text)
        if not readings:
            raise ValueError(f"{text[:40]!r} is not a number")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if len(marks) == 1:
            return readings[next(iter(marks))]
        if not marks and separator == "," and re.search(r"\d\.\d", text):
            return readings["."]
        raise ValueError(f"{text!r} could be {readings['.']} or {readings[',']}. Write it with two decimals")

    return read


def date_reader(column: Iterable[str]) -> Callable[[str], date]:
    """The column's other dates tell whether 01/02/2027 is in January. It raises `ValueError`."""
    matches = [match for text in column if (match := _YEAR_LAST.fullmatch(text))]
    day_first, month_first = (any(int(match[group]) > 12 for match in matches) for group in (1, 3))

    def read(text: str) -> date:
        if match := _YEAR_FIRST.fullmatch(text):
            year, month, day = map(int, match.groups())
        elif match := _YEAR_LAST.fullmatch(text):
            day, month, year = int(match[1]), int(match[3]), int(match[4])
            if match[2] != "." and day != month and day_first == month_first:
                raise ValueError(f"{text!r} could be day first or month first. Write it like 2027-01-31")
            if match[2] != "." and month_first:
                day, month = month, day
        else:
            raise ValueError(f"{text[:40]!r} is not a date. Write it like 2027-01-31")
        try:
            return date(year, month, day)
        except ValueError:
            raise ValueError(f"{text!r} is not a day of the calendar") from None

    return read
