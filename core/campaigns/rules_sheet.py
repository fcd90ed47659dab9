"""Rules kept in a spreadsheet, with one column for each key of a rules file.

A table of campaigns has one row for each ad. A table of advertisers, or of placements, has one for each.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import islice
from types import MappingProxyType
from typing import Any, NamedTuple

from msgspec import inspect

from core.campaigns.changes import LISTS, Part
from core.campaigns.records import Url
from core.campaigns.rules import Ad
from core.common.cells import Number, currency_marks, date_reader, number_reader
from core.common.columns import Layout, column_name
from core.common.currencies import can_mean, check_currency, currency_of
from core.common.errors import UserError
from core.common.forms import Place
from core.common.tables import File, Record, Row, Table, read_tables

MAX_ROWS = 100_000  # that are not blank

_Path = tuple[str, ...]
Lines = dict[Place, int | str]

_FORMULA_ERROR = re.compile(r"#(REF!|VALUE!|DIV/0!|NAME\?|NUM!|N/A)")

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
    "note": "notes",
    "campaign_name": "name",
    "advertiser_name": "advertiser",
    "headline": "ad_title",
    "landing_url": "ad_url",
    "destination_url": "ad_url",
    "final_url": "ad_url",
    "landing_page": "ad_url",
    "keywords": "ad_keywords",
}
_OTHER_NAMES: dict[Part, dict[str, str]] = {
    "campaigns": _OF_CAMPAIGNS,
    "advertisers": {"e_mail": "email", "vat": "tax"},
    "placements": {"size": "sizes", "cost": "cost_price"},
}
# By key, the words that show a column to limit a campaign. Ignoring it would serve the campaign more widely.
_LIMITS = {
    "target_countries": "country countries geo geography location locations targeting",
    "target_regions": "region regions",
    "target_cities": "city cities",
    "target_devices": "device devices",
    "target_languages": "language languages",
    "target_placements": "placement placements zone zones",
    "target_keywords": "keyword keywords",
    "target_sites": "site sites",
    "target_hours": "hours daypart dayparting",
    "target_exclude_urls": "exclude excluded exclusions blocklist",
    "budget_total": "budget",
    "caps_per_day": "cap caps capping frequency",
    "goal_impressions": "goal",
    "start": "start starts",
    "end": "end ends until expires expiry",
}
_OF_CAMPAIGNS_ONLY = frozenset({"campaign", "campaign_id", "ad", "ad_id", "ad_title", "ad_url", "title"})


class Currencies(NamedTuple):
    """What a sheet's amounts must be in."""

    usual: str
    kept: Mapping[str, str] = MappingProxyType({})  # of the campaigns that are there already, by id
    is_open: bool = False  # nobody has chosen one yet, so the sheet may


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


def _cell_reader(table: Table, rows: list[Row], part: Part, kind: inspect.Type) -> Callable[[str], object]:
    """A file has one style of numbers and one of dates, so all such columns help to tell which."""

    def cells_like(*kinds: type[inspect.Type]) -> list[str]:
        alike = [
            column for column in table.header.keys if column and isinstance(_columns(part)[column][1], kinds)
        ]
        return [_without_percent(row.cells[column]) for row in rows for column in alike]

    match kind:
        case inspect.IntType():  # so 10.000 can only be ten thousand
            return lambda text: (
                text if isinstance(text, Number) else re.sub(r"[.,\s'’](?=\d{3}(?!\d))|[.,]00?$", "", text)
            )
        case inspect.DecimalType() | inspect.FloatType():
            number = number_reader(cells_like(inspect.DecimalType, inspect.FloatType), table.header.separator)
            return lambda text: number(_without_percent(text)) / (100 if text.endswith("%") else 1)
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


def _without_percent(text: str) -> str:
    return text[:-1] if text.endswith("%") else text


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


def _layout(part: Part) -> Layout:
    own, names = part[:-1], defaultdict(list)
    for name, (path, _) in _columns(part).items():
        if name != "id" or part == "campaigns":  # an `id` alone doesn't say what a table is of
            names[own if path == ("id",) else "_".join(path)].append(name)
    if part != "campaigns":
        return Layout(names, [own], never=_OF_CAMPAIGNS_ONLY, handwritten=True)
    telling = {word: key for key, words in _LIMITS.items() for word in words.split()}
    return Layout(names, [own, "advertiser"], telling, handwritten=True)


@cache
def layouts() -> dict[Layout, Part]:
    return {_layout(part): part for part in ("campaigns", "advertisers", "placements")}


def read_sheets(file: File, lines: Lines, currencies: Currencies | None, notes: list[str]) -> dict[str, Any]:
    """What the same rules would be in YAML. `lines` is filled with where each part of them stood."""
    tables = read_tables(file, list(layouts()), notes)
    return {
        layouts()[table.header.layout]: _records(file.name, table, lines, currencies, notes)
        for table in tables
    }


def _rows(name: str, table: Table) -> list[Row]:
    def checked(record: Record) -> Record:
        for place, cell in enumerate(record[1]):
            if cell and not table.header.headings[place]:
                raise UserError(
                    f"{name}, line {record[0]}: {cell[:40]!r} is in a column with no heading. Add one."
                )
        return record

    rows = list(islice(table._replace(records=map(checked, table.records)).rows(), MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise UserError(f"{name} has more than {MAX_ROWS:,} rows. Split it: `rules apply` merges files.")
    return rows


def _chosen_currency(marks: Iterator[str], currencies: Currencies | None) -> str | None:
    """That of a sheet's first marked amount, if it may choose and that is not the usual one."""
    mark = next(marks, None) if currencies and currencies.is_open else None
    return currency_of(mark) if mark and currencies and not can_mean(mark, currencies.usual) else None


def _records(
    name: str, table: Table, lines: Lines, currencies: Currencies | None, notes: list[str]
) -> list[dict[str, Any]]:
    header, rows = table.header, _rows(name, table)
    known = _columns(part := layouts()[header.layout])
    paths = {column: known[column][0] for column in header.keys if column}
    readers = {column: _cell_reader(table, rows, part, known[column][1]) for column in paths}
    amounts = [c for c in paths if isinstance(known[c][1], inspect.DecimalType | inspect.FloatType)]
    marks = (
        mark
        for _, cells in rows
        for column in amounts
        if cells[column]
        for mark in currency_marks(cells[column], header.heading(column))
    )
    chosen, mixed = _chosen_currency(marks, currencies), dict[object, str]()
    if chosen:
        notes.append(f"{name} is priced in {chosen}. Set billing.currency, so that all other prices are too.")

    found: dict[object, tuple[int, dict[str, Any]]] = {}
    id: object = None
    for row, cells in rows:
        line = f"{row} of the sheet {header.sheet!r}" if header.sheet else row
        id = next(
            (cells[c] for c, path in paths.items() if path == ("id",) and cells[c]), id
        )  # as in merged cells
        number, whole = found.setdefault(id, (len(found), {"ads": []} if part == "campaigns" else {}))
        ad: dict[str, Any] = {}
        currency = chosen or (currencies.kept.get(str(id), currencies.usual) if currencies else None)
        own = cells.get("currency") or whole.get("currency") or currency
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
                written = currency_marks(cells[column], header.heading(column)) if column in amounts else ()
                if own and chosen and part == "campaigns":
                    mixed.update((id, mark) for mark in written if not can_mean(mark, own))
                elif own:
                    check_currency(written, own)
                if _FORMULA_ERROR.fullmatch(cells[column]):
                    raise ValueError(f"its formula gives {cells[column]}")
                value = readers[column](cells[column])
                if column == "currency" and currency:
                    value = currency if can_mean(cells[column], currency) else value
                if column == "notes" and cells[column] not in record.get(column, cells[column]):
                    value = record[column] = f"{record[column]}\n{value}"
                elif column == "notes":
                    value = record.get(column, value)
                if record.setdefault(path[-1], value) != value:
                    raise ValueError(f"it differs from line {lines[place]}, of the same {part[:-1]}")
            except ValueError as error:
                raise UserError(
                    f"{name}, line {line}: {column_name(header.heading(column))}: {error}."
                ) from None
            for length in range(2, len(place) + 1):
                lines.setdefault(place[:length], line)
        if ad:
            whole["ads"].append(ad)
    for id, (_, whole) in found.items() if chosen and part == "campaigns" else ():
        own = whole.setdefault("currency", chosen)
        if id in mixed:
            whole["draft"] = "true"
            notes.append(
                f"{id}: it is priced in {own}, but has an amount in {mixed[id]}. Nothing is converted, so it "
                "is a draft. Correct that amount before you launch it."
            )
    return [whole for _, whole in found.values()]
