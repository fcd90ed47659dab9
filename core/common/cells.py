"""Numbers, amounts and dates as people write them in a table. What could mean two things is never guessed."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from typing import TypeVar

from babel import Locale
from babel.dates import get_day_names, get_month_names
from babel.numbers import NumberFormatError, parse_decimal
from dateutil import parser

from core.common.currencies import is_mark, marks_of_heading

T = TypeVar("T")

_LOCALES = ((".", Locale("en", "US")), (".", Locale("en", "IN")), (",", Locale("de")))  # by decimal mark
_AMOUNT = re.compile(r"(\D*?)([.,]?\d(?:[\d.,]|[\s'’](?=\d{3}))*(?<![.,]))(\D*)")
_NO_CENTS = re.compile(r"(?<=\d)[,.:][-–](?!\d)")  # as in 1.500,- €
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，", "0123456789.,")
_AFFIX = re.compile(r"[-+()<>]|[^-+()<>\s]+")
_MINUS_SIGNS = str.maketrans(dict.fromkeys("−–—‐‑－▲△", "-") | dict.fromkeys("\u200e\u200f'"))
_NEGATIVE = {"": False, "+": False, "-": True, "()": True, "<>": True, "CR": True}

_IN_DIGITS = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})\.?(?:[T,\s].*)?", re.ASCII)
_IN_CHARACTERS = re.compile(r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]")
_SERIAL = re.compile(r"([3-6]\d{4})(?:[.,]\d+)?", re.ASCII)
_DAY_ZERO = date(1899, 12, 30)  # of a spreadsheet's serial numbers
_SHORT_YEARS = range(2020, 2069)  # 27/01/05 is hardly in 2005
_MONTH_LANGUAGES = ("de", "fr", "es", "it", "pt", "nl", "sv", "da", "nb", "pl")


class Number(str):
    """A workbook's cell that is stored as a number, so its point is a decimal point."""


def _split_amount(text: str) -> tuple[str, list[str]] | None:
    """Its digits, signed in any of the ways that accountants sign them, and its currency codes and signs."""
    match = _AMOUNT.fullmatch(_NO_CENTS.sub("", text[:50].translate(_FULL_WIDTH)))
    if not match or len(text) >= 50:
        return None
    affixes = _AFFIX.findall(f"{match[1]} {match[3]}".translate(_MINUS_SIGNS))
    marks = list(filter(is_mark, affixes))
    negative = _NEGATIVE.get("".join(affix for affix in affixes if affix not in marks).upper().rstrip("."))
    return None if negative is None else ("-" * negative + re.sub(r"[\s'’]", "", match[2]), marks)


def currency_marks(cell: str, heading: str = "") -> list[str]:
    """The codes and signs that an amount is written with, or that its column is, as in `Value (€)`."""
    _, marks = _split_amount(cell) or ("", [])
    return [*marks, *marks_of_heading(heading)]


@lru_cache(4096)
def _numbers(text: str) -> Mapping[str, Decimal]:
    """What a number means, by each decimal mark under which it is well formed."""
    bare, _ = _split_amount(text) or ("", [])
    readings: dict[str, Decimal] = {}
    for mark, locale in _LOCALES:
        if mark not in readings and 0 < len(bare) < 25:
            with suppress(NumberFormatError):
                readings[mark] = parse_decimal(bare, locale, strict=True)
    return readings


def is_number(text: str) -> bool:
    return bool(_numbers(text.removesuffix("%")))


def _styles(readings: Callable[[str], Mapping[str, T]], column: Iterable[str]) -> set[str]:
    """Those of the cells that can be read in one way only."""
    written = {text for text in column if not isinstance(text, Number)}
    return {style for text in written if len(found := readings(text)) == 1 for style in found}


def number_reader(column: Iterable[str], separator: str) -> Callable[[str], Decimal]:
    """The column's other numbers tell whether 1,234 is a thousand or about one. It raises `ValueError`.

    It passes over currency codes and signs, so check the `currency_marks` of money.
    """
    cells = list(column)
    styles = cache(lambda: _styles(_numbers, cells))

    def read(text: str) -> Decimal:
        if isinstance(text, Number):
            return Decimal(text)
        readings = _numbers(text)
        if not readings:
            raise ValueError(f"{text[:40]!r} is not a number")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if len(marks := styles()) == 1:
            return readings[next(iter(marks))]
        if not marks and separator == "," and re.search(r"\d\.\d", text):
            return readings["."]
        raise ValueError(f"{text!r} could be {readings['.']} or {readings[',']}. Write it with two decimals")

    return read


@lru_cache(4096)
def _days(text: str) -> Mapping[str, date]:
    """What a date in digits means, by each order of day, month and year in which it is a day."""
    match = _IN_DIGITS.fullmatch(text)
    if not match:
        return {}
    first, mark, second, third = match.groups()
    if len(first) == 4:
        orders = ["Ymd"]
    else:
        orders = {".": ["dmy"], "/": ["dmy", "mdy"], "-": ["dmy", "mdy", "ymd"]}[mark]
    readings = {}
    for order in orders:
        form = " ".join(f"%{part}" for part in (order.replace("y", "Y") if len(third) == 4 else order))
        with suppress(ValueError):
            day = datetime.strptime(f"{first} {second} {third}", form).replace(tzinfo=UTC).date()
            if "y" not in form or day.year in _SHORT_YEARS:
                readings[order] = day
    return readings


@cache
def _english_months() -> dict[str, str]:
    english = get_month_names("abbreviated", locale="en")
    weekdays = (day for language in _MONTH_LANGUAGES for day in get_day_names(locale=language).values())
    return (
        dict.fromkeys(("de", *map(str.lower, weekdays)), "")
        | {"mrz": "Mar"}
        | {
            name.lower().rstrip("."): english[number]
            for language in _MONTH_LANGUAGES
            for width in ("wide", "abbreviated")
            for number, name in get_month_names(width, locale=language).items()
        }
    )


def _day_in_words(text: str) -> date:
    """Such as 5 Jan 2027 or 5. März 2027. dateutil fills in what is left out, so it is asked twice."""
    english = re.sub(r"[^\W\d]+", lambda word: _english_months().get(word[0].lower(), word[0]), text)
    if len(text) < 60 and re.search(r"[a-zA-Z]{3}|^20\d{6}$", english):
        with suppress(ValueError, ArithmeticError):
            one, other = (
                parser.parse(english, default=datetime(2000 + n, n, n, tzinfo=UTC), ignoretz=True).date()
                for n in (1, 3)
            )
            if one == other and (str(one.year) in text or one.year in _SHORT_YEARS):
                return one
    raise ValueError(f"{text[:40]!r} is not a date with a day, a month and a year. Write it like 2027-01-31")


def date_reader(column: Iterable[str]) -> Callable[[str], date]:
    """The column's other dates tell whether 01/02/2027 is in January. It raises `ValueError`."""
    cells = list(column)
    styles = cache(lambda: _styles(_days, (text for text in cells if text[:3].count(".") == 0)) - {"Ymd"})

    def read(text: str) -> date:
        text = _IN_CHARACTERS.sub(r"\1-\2-\3", text)
        if serial := _SERIAL.fullmatch(text):
            return _DAY_ZERO + timedelta(int(serial[1]))
        if not _IN_DIGITS.fullmatch(text):
            return _day_in_words(text)
        readings = _days(text)
        days = sorted(set(readings.values()))
        if not days:
            raise ValueError(f"{text[:40]!r} is not a day of these years. Write it like 2027-01-31")
        if len(days) == 1:
            return days[0]
        if len(styles()) == 1 and (order := next(iter(styles()))) in readings:
            return readings[order]
        other = "month" if "mdy" in readings else "year"
        meanings = " or ".join(f"{day.day} {day:%B %Y}" for day in days)
        raise ValueError(
            f"{text!r} could be day first or {other} first: {meanings}. Write it like 2027-01-31"
        )

    return read
