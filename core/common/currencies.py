"""The codes and signs that name a currency beside an amount."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from functools import lru_cache

from babel import Locale, UnknownLocaleError
from babel.core import get_global
from babel.numbers import get_currency_symbol, get_territory_currencies

SIGN = re.compile(r"[A-Z]{0,3}[$¢-¥֏؋৳฿៛\u20a0-\u20cf﷼＄￠￡￥￦]")

_LETTER_SIGNS = {"kr", "zł", "kč", "ft", "lei", "r", "rm", "rp", "円", "元"}
_LETTER_SIGNS |= {"euro", "fr", "rs", "tl", "руб", "грн", "лв"}
_ALSO_WORDS = {"all", "top", "r", "fr"}
_ALSO_WRITTEN = {"JPY": "円", "CNY": "元", "CAD": "C$", "SGD": "S$"}  # common, and not in Babel's data
_ALSO_WRITTEN |= {
    "EUR": "Euro",
    "CHF": "Fr",
    "INR": "Rs",
    "TRY": "TL",
    "RUB": "руб",
    "UAH": "грн",
    "BGN": "лв",
}


def _plain(mark: str) -> str:
    return unicodedata.normalize("NFKC", mark).rstrip(".").casefold()


def _is_code(mark: str) -> bool:
    return mark.upper() in get_global("all_currencies")


def is_mark(text: str) -> bool:
    """Whether this is the code or sign of any currency."""
    return bool(SIGN.fullmatch(text)) or _is_code(text) or _plain(text) in _LETTER_SIGNS


def without_code(name: str) -> str:
    """The column `sale_amount_usd` is a `sale_amount`."""
    rest, _, last = name.rpartition("_")
    return rest if rest and last not in _ALSO_WORDS and _is_code(last) else name


@lru_cache(maxsize=256)
def marks_of_heading(heading: str) -> tuple[str, ...]:
    """Those of `Value (€)`, `Sale Amount (USD)` and `Price in kr`."""
    words = re.findall(
        r"[A-Z]{3}(?![a-z])|[^\W\d_][^\W\dA-Z_]*", heading.title() if heading.isupper() else heading
    )
    named = [word for word in words[1:][-1:] if word.lower() not in _ALSO_WORDS and is_mark(word)]
    return (*SIGN.findall(heading), *named)


@lru_cache(maxsize=256)
def _signs(code: str) -> frozenset[str]:
    """Those used abroad, such as CA$, and at home, such as $."""
    signs = {get_currency_symbol(code, locale) for locale in ("en", "en_001", "en_CA")}
    for territory in get_global("all_currencies").get(code, ()):
        if code in get_territory_currencies(territory, date.max):
            with suppress(UnknownLocaleError):
                signs.add(get_currency_symbol(code, Locale.parse(f"und_{territory}")))
    if "$" in signs:
        signs.add(f"{code[:2]}$")
    return frozenset(map(_plain, {*signs, _ALSO_WRITTEN.get(code, code)}))


def can_mean(mark: str, currency: str) -> bool:
    if _plain(mark) == _plain(currency):
        return True
    if _is_code(mark) and not _is_code(currency):  # the setting is free text, and may be a sign
        mark, currency = currency, mark
    return not _is_code(mark) and _plain(mark) in _signs(currency.upper())


def currency_of(mark: str) -> str:
    """Its code, or else the sign as it is written, since several countries have a kr."""
    return mark.upper() if _is_code(mark) else {"€": "EUR", "euro": "EUR", "£": "GBP"}.get(_plain(mark), mark)


def check_currency(marks: Iterable[str], currency: str) -> None:
    """Raise `ValueError` unless every code or sign can mean this currency. Nothing is ever converted."""
    for mark in marks:
        if not can_mean(mark, currency):
            raise ValueError(f"the amount is in {mark[:20]}, and prices are in {currency}. Convert it")
