"""Filling typed records from what people write, with every mistake named by its place and its fix.

Scalars arrive as text and take their meaning from the field, so that country `NO`, hours `12:00` and an id
of `007` stay what they were meant to be.
"""

import difflib
import enum
import math
import re
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import inspect

from core.common.errors import UserError

T = TypeVar("T")

Place = tuple[str | int, ...]

MAX_MISTAKES = 200  # then the search for more stops

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Mistake(NamedTuple):
    place: Place
    problem: str

    def __str__(self) -> str:
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.place)
        return f"{path.lstrip('.')}: {self.problem}" if path else self.problem


class Mistakes(Exception):
    def __init__(self, found: Iterable[Mistake]) -> None:
        self.found = list(found)


class Misplaced(UserError):
    """An error that a form can show beside one of its fields."""

    def __init__(self, message: str, mistake: Mistake) -> None:
        super().__init__(message)
        self.mistake = mistake


class Invalid(ValueError):
    """Raised by a record's `__post_init__` against one of its fields."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field, self.problem = field, problem


def fill(kind: type[T], written: object) -> T:
    """Build a record from nested dicts and lists. Raises `Mistakes`."""
    mistakes: list[Mistake] = []
    record: T = _convert(inspect.type_info(kind), written, (), mistakes)
    if mistakes:
        raise Mistakes(mistakes)
    return record


def choices(word: str, known: Iterable[str]) -> str:
    """The fix for a word that is none of the known ones."""
    known = list(known)
    near = difflib.get_close_matches(word.lower(), known, n=1)
    return (f"Did you mean {near[0]!r}? " if near else "") + f"Use one of: {', '.join(known)}."


def _stop_if_many(mistakes: list[Mistake]) -> None:
    if len(mistakes) >= MAX_MISTAKES:
        raise Mistakes(mistakes)


def _convert(kind: inspect.Type, value: object, place: Place, mistakes: list[Mistake]) -> Any:
    _stop_if_many(mistakes)
    match kind:
        case inspect.Metadata():
            return _convert(kind.type, value, place, mistakes)
        case inspect.UnionType():
            return _convert(kind.types[0], value, place, mistakes)  # the other is None
        case inspect.VarTupleType():
            items = value if isinstance(value, list) else [value]
            return tuple(_convert(kind.item_type, v, (*place, i), mistakes) for i, v in enumerate(items))
        case inspect.DictType() if isinstance(value, dict):
            return {k: _convert(kind.value_type, v, (*place, k), mistakes) for k, v in value.items()}
        case inspect.StructType() if isinstance(value, dict):
            return _record(kind, value, place, mistakes)
        case inspect.StructType():
            keys = ", ".join(field.name for field in kind.fields)
            mistakes.append(Mistake(place, f"expected `key: value` pairs, with keys from: {keys}."))
        case inspect.DictType():
            mistakes.append(Mistake(place, "expected `key: value` pairs."))
        case _ if value is None or isinstance(value, dict | list):
            mistakes.append(Mistake(place, "expected a single value. If it is text, put it in quotes."))
        case _:
            try:
                return _scalar(kind, str(value))
            except ValueError as error:
                mistakes.append(Mistake(place, str(error)))
    return None


def _record(
    kind: inspect.StructType, written: dict[str, object], place: Place, mistakes: list[Mistake]
) -> Any:
    fields = {field.name: field for field in kind.fields}
    before = len(mistakes)
    values = {}
    for key, value in written.items():
        _stop_if_many(mistakes)
        name = key.lower()
        if name not in fields:
            mistakes.append(Mistake((*place, key), f"unknown key. {choices(key, fields)}"))
        elif name in values:
            mistakes.append(Mistake((*place, key), "this key is given twice. Keep one."))
        elif value is not None:
            values[name] = _convert(fields[name].type, value, (*place, key), mistakes)
    missing = (name for name, field in fields.items() if field.required and name not in values)
    mistakes.extend(Mistake(place, f"`{name}` is missing. Add it.") for name in missing)
    if len(mistakes) == before:
        try:
            return kind.cls(**values)
        except Invalid as invalid:
            mistakes.append(Mistake((*place, invalid.field), invalid.problem))
    return None


def _scalar(kind: inspect.Type, text: str) -> object:
    word = text.strip().lower()
    shown = repr(text[:60])
    match kind:
        case inspect.StrType():
            if len(text) > (kind.max_length or math.inf):
                raise ValueError(f"too long. Keep it to {kind.max_length} characters.")
            if kind.min_length and not word:
                raise ValueError("it is empty. Fill it in.")
            if kind.pattern and not re.search(kind.pattern, text):
                raise ValueError(f"{shown} is not written in the right form.")
            return text.encode(errors="replace").decode()  # JSON can spell half of a surrogate pair
        case inspect.BoolType() if word in _TRUTH:
            return _TRUTH[word]
        case inspect.BoolType():
            raise ValueError(f"{shown} is neither true nor false.")
        case inspect.LiteralType() | inspect.EnumType():
            options = kind.values if isinstance(kind, inspect.LiteralType) else kind.cls
            known = {str(o.value if isinstance(o, enum.Enum) else o): o for o in options}
            if word not in known:
                raise ValueError(f"{shown} is not known. {choices(word, known)}")
            return known[word]
        case inspect.DateType():
            try:
                return msgspec.convert(word, date)
            except msgspec.ValidationError:
                raise ValueError(f"{shown} is not a date. Write it like 2027-01-31.") from None
        case inspect.DecimalType():
            return _number(word, shown)
        case inspect.IntType() | inspect.FloatType():
            number = _number(word, shown)
            if isinstance(kind, inspect.IntType) and "." in word:  # 10.000 may mean ten thousand
                raise ValueError(f"{shown} is not a whole number. Write it like 1000, with no separators.")
            if kind.ge is not None and float(number) < kind.ge:
                raise ValueError(f"{shown} is too small. The least is {kind.ge:g}.")
            if kind.gt is not None and float(number) <= kind.gt:
                raise ValueError(f"{shown} is too small. It must be above {kind.gt:g}.")
            if kind.le is not None and float(number) > kind.le:
                raise ValueError(f"{shown} is too large. The most is {kind.le:g}.")
            return int(number) if isinstance(kind, inspect.IntType) else float(number)
    raise TypeError(f"no reading for {kind}")


def _number(word: str, shown: str) -> Decimal:
    try:
        number = Decimal(word)
        if number.is_finite() and -30 < number.adjusted() < 18:
            return number
    except ArithmeticError:
        pass
    raise ValueError(f"{shown} is not a number. Write it like 1250.5, with no currency sign or commas.")
