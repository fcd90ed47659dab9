"""Telling what a table's columns are from their headings."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from core.common.currencies import without_code
from core.common.errors import UserError
from core.common.forms import choices

IGNORE = "ignore"  # what a column is mapped to, to leave it out
HOW_TO_MAP = "with --column 'HEADING=KEY'"


def column_name(heading: str) -> str:
    """`Order ID`, `order-id` and `orderId` all give `order_id`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()))


def _squeezed(name: str) -> str:
    return name.replace("_", "")


def _is_slip(name: str, key: str) -> bool:
    if name[0] != key[0] or abs(len(name) - len(key)) > 2:
        return False
    return sorted(name) == sorted(key) or difflib.SequenceMatcher(None, name, key).ratio() >= 0.8


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of one kind of table."""

    keys: Mapping[str, Sequence[str]]  # each with its other names, the best first
    required: Sequence[str]
    # A word that makes a heading too risky to ignore, unless the table has this key anyway.
    telling: Mapping[str, str] = field(default_factory=dict)
    only_beside: Mapping[str, Sequence[str]] = field(default_factory=dict)  # names that need one of these
    minor: frozenset[str] = frozenset()  # keys whose near misses, such as `items`, are other columns
    never: frozenset[str] = frozenset()  # names that show a table to be of another kind
    handwritten: bool = False  # so a second name for a key is a mistake, as is any name that is nearly one

    @cached_property
    def _names(self) -> dict[str, list[tuple[int, str]]]:
        """The keys that each name may stand for, with its rank among each one's names."""
        ranked: dict[str, list[tuple[int, str]]] = {}
        for key, names in self.keys.items():
            for rank, name in enumerate(names, 1):
                ranked.setdefault(_squeezed(name), []).append((rank, key))
        return ranked | {_squeezed(key): [(0, key)] for key in self.keys}

    def _meanings(self, name: str) -> list[tuple[int, str]]:
        return self._names.get(_squeezed(name)) or self._names.get(_squeezed(without_code(name)), [])

    def match(self, names: Sequence[str], mapped: Mapping[str, str]) -> list[str]:
        """Each column's key, or "". Of two columns for one key, one that is mapped or better named has it."""
        claims, present = [], {mapped.get(name, name) for name in names}
        for place, name in enumerate(names):
            if name in mapped or not present.isdisjoint(self.only_beside.get(name, [name])):
                for rank, key in self._meanings(mapped.get(name, name)):
                    claims.append((key not in self.required, -1 if name in mapped else rank, place, key))
        keys = [""] * len(names)
        for *_, place, key in sorted(claims if present.isdisjoint(self.never) else []):
            if key not in keys and not keys[place]:
                keys[place] = key
        return keys

    def check(self, where: str, names: Sequence[str], keys: Sequence[str], mapped: Mapping[str, str]) -> None:
        """Refuse a column that has no key, if leaving it out could change what the table means."""
        for name, key in zip(names, keys, strict=True):
            target = mapped.get(name, name)
            if key or not name or target == IGNORE:
                continue
            meaning = next(iter(self._meanings(target)), None)
            if meaning and meaning[1] in keys:
                twin = names[keys.index(meaning[1])]
                if twin == name:
                    raise UserError(f"{where}: the column {name} is there twice. Keep one.")
                if self.handwritten or name in mapped or without_code(name) == without_code(twin):
                    raise UserError(f"{where}: the columns {twin} and {name} mean the same. Keep one.")
            elif name in mapped:
                raise UserError(f"{where}: {name!r} is mapped to {target!r}. {choices(target, self.keys)}")
            elif likely := self._likely(name, keys):
                raise UserError(
                    f"{where}: the column {name!r} is not known. Did you mean {likely!r}? "
                    f"Rename it, or map it to a key or to `{IGNORE}` {HOW_TO_MAP}."
                )

    def _likely(self, name: str, found: Sequence[str]) -> str | None:
        wanted = [key for key in self.keys if self.handwritten or key not in found]
        spellings = [*wanted, *(other for key in wanted for other in self.keys[key] if self.handwritten)]
        slips = [
            spelling for spelling in spellings if spelling not in self.minor and _is_slip(name, spelling)
        ]
        told = [self.telling[word] for word in name.split("_") if self.telling.get(word) in wanted]
        return next(iter(difflib.get_close_matches(name, slips, 1, 0) + told), None)
