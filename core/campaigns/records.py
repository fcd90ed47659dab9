"""What all the rules' records are made of."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Annotated

import msgspec
from msgspec import Meta

from core.common.forms import Invalid
from core.common.money import MAX_AMOUNT

Name = Annotated[str, Meta(min_length=1, max_length=200)]
Url = Annotated[str, Meta(min_length=1, max_length=2000)]

HOST = re.compile(r"(?:[^\W_][\w-]*\.)*[^\W_][\w-]*(?::\d{1,5})?")
SIZE = re.compile(r"[1-9]\d{0,3}x[1-9]\d{0,3}", re.ASCII)


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    pass


def require(holds: object, field: str, problem: str) -> None:
    if not holds:
        raise Invalid(field, problem)


def check_money(field: str, amount: Decimal | None, decimals: int = 6) -> None:
    if amount is not None:
        require(0 <= amount <= MAX_AMOUNT, field, f"it must be between 0 and {MAX_AMOUNT:,}.")
        require(amount == round(amount, decimals), field, f"it is too fine. Use up to {decimals} decimals.")


def check_dates(start: date | None, end: date | None) -> None:
    for field, day in (("start", start), ("end", end)):
        require(not day or 1970 < day.year < 3000, field, "the year is out of range. Leave the key out.")
    require(not (start and end) or start <= end, "end", "it is before `start`.")


def check_unique(field: str, ids: Iterable[str]) -> None:
    for id, count in Counter(ids).items():
        require(count == 1, field, f"the id {id!r} is used {count} times. Give each its own.")
