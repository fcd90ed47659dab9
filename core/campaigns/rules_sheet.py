"""Rules kept in a spreadsheet, with one column for each key of a rules file.

A table of campaigns has one row for each ad. A table of advertisers, or of placements, has one for each.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import islice
from typing import Any

from msgspec import inspect

from core.campaigns.changes import LISTS, Part
from core.campaigns.records import Url
from core.campaigns.rules import Ad
from core.common.currencies import check_currency
from core.common.errors import UserError
from core.common.forms import Place, choices
from core.common.tables import Row, Table, currency_marks, date_reader, number_reader, stream_table

MAX_ROWS = 100_000  # that are not blank

_Path = tuple[str, ...]

_OF_CAMPAIGNS = {
    "ad": "ad_id",
    "pricing": "pricing_model",
    "budget": "budget_total",
    "total": "budget_total",
    "total_budget": "budget_total",
    "daily_budget": "budget_daily",
    "start_date": "start",
    "end_date": "end",
    "ad_start_date": "ad_start",
    "ad_end_date": "ad_end",
    "optimize": "optimise",
    "landing_page": "ad_url",
    "keywords": "ad_keywords",
}
_OTHER_NAMES: dict[Part, dict[str, str]] = {
    "campaigns": _OF_CAMPAIGNS,
    "advertisers": {"e_mail": "email", "vat": "tax"},
    "placements": {"size": "sizes", "cost": "cost_price"},
}


def _leaves(kind: inspect.Type, path: _Path) -> Iterator[tuple[_Path, inspect.Type]]:
    while isinstance(kind, inspect.Metadata | inspect.UnionType):
        kind = kind.type if isinstance(kind, inspect.Metadata) else kind.types[0]
    if isinstance(kind, inspect.StructType):
        for field in kind.fields:
            if field.name != "ads":
                yield from _leaves(field.type, (*path, field.name))
    else:
        yield path, kind


@cache
def _columns(part: Part) -> dict[str, tuple[_Path, inspect.Type]]:
    """By the whole path, such as `target_exclude_urls`, and by any ending of it that no other has."""
    leaves = list(_leaves(inspect.type_info(LISTS[part]), ()))
    if part == "campaigns":
        leaves += _leaves(inspect.type_info(Ad), ("ad",))
    columns = {"_".join(path): (path, kind) for path, kind in leaves}
    endings = [
        ("_".join(path[start:]), (path, kind))
        for path, kind in leaves
        for start in range(1, len(path))
        if "exclude" not in path[:start]
    ]
    counts = Counter(name for name, _ in endings)
    unique = {name: leaf for name, leaf in endings if counts[name] == 1}
    others = _OTHER_NAMES[part] | {part[:-1]: "id", f"{part[:-1]}_id": "id"}
    return unique | {name: columns[full] for name, full in others.items()} | columns


def _cell_reader(table: Table, part: Part, kind: inspect.Type) -> Callable[[str], object]:
    """A file has one style of numbers and one of dates, so all such columns help to tell which."""

    def cells_like(*kinds: type[inspect.Type]) -> list[str]:
        alike = [column for column in table.columns if isinstance(_columns(part)[column][1], kinds)]
        return [row.cells[column].removesuffix("%") for row in table.rows for column in alike]

    match kind:
        case inspect.IntType():  # so 10.000 can only be ten thousand
            return lambda text: re.sub(r"[.,\s'’](?=\d{3}(?!\d))|[.,]00?$", "", text)
        case inspect.DecimalType() | inspect.FloatType():
            number = number_reader(cells_like(inspect.DecimalType, inspect.FloatType), table.separator)
            return lambda text: number(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        case inspect.DateType():
            return date_reader(cells_like(inspect.DateType))
        case inspect.BoolType():
            return lambda text: {"1": "true", "0": "false"}.get(text, text)
        case inspect.VarTupleType(item_type=item) if item == inspect.type_info(Url):
            return _addresses
        case inspect.VarTupleType():
            return _items
        case inspect.DictType():
            return _pairs
    return str


def _items(text: str) -> list[str]:
    return [item.strip() for item in re.split(r"[,;|\n]", text) if item.strip()]


def _addresses(text: str) -> list[str]:
    """A tracker's address has commas and semicolons of its own."""
    return [item.strip() for item in re.split(r"(?:[,|] ?|;? )(?=https?://)|\n", text) if item.strip()]


def _pairs(text: str) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for item in _items(text):
        key, equals, value = item.partition("=")
        if not equals:
            raise ValueError(f"{item!r} has no `=`. Write it like plan=free, plan=trial")
        pairs.setdefault(key.strip(), []).append(value.strip())
    return pairs


def _part_of(columns: Collection[str]) -> Part:
    if "advertiser" not in columns:
        return "placements"
    return (
        "advertisers"
        if _columns("campaigns").keys() & columns <= _columns("advertisers").keys() - {"id"}
        else "campaigns"
    )


def _read_table(name: str, data: bytes) -> Table:
    separator, names, records, headings = stream_table(name, data, ["advertiser"], ["placement"])
    columns = tuple(filter(None, names))
    known = _columns(_part_of(columns))
    for column in columns:
        if column not in known:
            fix = choices(column, [c for c, (path, _) in known.items() if c == "_".join(path)])
            raise UserError(f"{name}: the column {column!r} is not known. {fix}")
    places = {column: names.index(column) for column in columns}
    rows = [
        Row(line, {column: cells[place] for column, place in places.items()})
        for line, cells in islice(records, MAX_ROWS + 1)
    ]
    if len(rows) > MAX_ROWS:
        raise UserError(f"{name} has more than {MAX_ROWS:,} rows. Split it: `rules apply` merges files.")
    return Table(separator, columns, rows, headings)


def read_sheet(name: str, data: bytes, lines: dict[Place, int], currency: str | None) -> dict[str, Any]:
    """What the same rules would be in YAML. `lines` is filled with where each part of them stood."""
    table = _read_table(name, data)
    known = _columns(part := _part_of(table.columns))
    paths = {column: known[column][0] for column in table.columns}
    if twins := [c for c in paths if list(paths.values()).count(paths[c]) > 1]:
        raise UserError(f"{name}: the columns {twins[0]} and {twins[1]} mean the same. Keep one.")
    readers = {column: _cell_reader(table, part, known[column][1]) for column in table.columns}

    found: dict[object, tuple[int, dict[str, Any]]] = {}
    id: object = None
    for line, cells in table.rows:
        id = next(
            (cells[c] for c, path in paths.items() if path == ("id",) and cells[c]), id
        )  # as in merged cells
        number, whole = found.setdefault(id, (len(found), {"ads": []} if part == "campaigns" else {}))
        ad: dict[str, Any] = {}
        for column, path in paths.items():
            if not cells[column]:
                continue
            record = whole
            place: Place = (part, number, *path)
            if path[0] == "ad":
                record, place, path = (
                    ad,
                    (part, number, "ads", len(whole["ads"]), path[1]),
                    path[1:],
                )
            for key in path[:-1]:
                record = record.setdefault(key, {})
            try:
                if currency and isinstance(known[column][1], inspect.DecimalType | inspect.FloatType):
                    check_currency(currency_marks(cells[column], table.headings[column]), currency)
                value = readers[column](cells[column])
                if record.setdefault(path[-1], value) != value:
                    raise ValueError(f"it differs from line {lines[place]}, of the same {part[:-1]}")
            except ValueError as error:
                raise UserError(f"{name}, line {line}: {column}: {error}.") from None
            for length in range(2, len(place) + 1):
                lines.setdefault(place[:length], line)
        if ad:
            whole["ads"].append(ad)
    return {part: [whole for _, whole in found.values()]}
