"""The one reader of tables, as people really save them: text in any common encoding and with any common
separator, or a workbook's sheets; with a title above the header, blank rows, and totals below."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from types import MappingProxyType
from typing import NamedTuple

import charset_normalizer

from core.common.cells import Number, is_number
from core.common.columns import HOW_TO_MAP, IGNORE, Layout, column_name
from core.common.errors import UserError

MAX_COLUMNS = 1000

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30  # rows
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp932", "gb18030", "mac_roman"]
_NOT_ASCII = re.compile(rb"[\x80-\xff][^\r\n]{0,200}")
_NOT_WESTERN = re.compile(
    rb"[\xc0-\xff]{4}|[a-z][\xa3\xa5\xaf\xb3\xb9\xbf][a-z]|[\x81\x8d\x8f\x90\x9d]"
    rb"|[A-Za-z][\x87-\x8a\x8e\x9f][a-z]"  # a Mac's small letters would be capitals and signs within a word
)
_TOTAL = re.compile(r"(?i)((grand|sub) ?)?(total[set]?|totaal|sum|summ?[ae]|gesamt(summe)?|ergebnis|razem)\b")

Record = tuple[int, list[str]]  # a row's line, and its trimmed cells


class File(NamedTuple):
    name: str
    data: bytes
    columns: Mapping[str, str] = MappingProxyType({})  # the user's own keys, by heading
    sheets: Mapping[str, str] | None = None  # of a workbook, by name: a line for each row, of JSON or blank


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # by key


class Header(NamedTuple):
    """A row that may be a table's header."""

    layout: Layout
    sheet: str
    separator: str
    line: int
    headings: list[str]  # as written
    keys: list[str]  # of each column; "" if it has none

    @property
    def missing(self) -> list[str]:
        return [key for key in self.layout.required if key not in self.keys]

    @property
    def fit(self) -> tuple[bool, int, int, int]:
        """Of two rows that have as many keys, the earlier is the header, unless they have none."""
        known = sum(map(bool, self.keys))
        return not self.missing, known, -self.line if known else 0, sum(map(bool, self.headings))

    def heading(self, key: str) -> str:
        return self.headings[self.keys.index(key)] if key in self.keys else ""


class Table(NamedTuple):
    header: Header
    records: Iterator[Record]  # with a cell for each column. They are read as they are asked for
    ignored: list[str]  # headings

    def rows(self) -> Iterator[Row]:
        places = {key: place for place, key in enumerate(self.header.keys) if key}
        for line, cells in self.records:
            yield Row(line, {key: cells[place] for key, place in places.items()})


def _encoding(file: File, notes: list[str]) -> str:
    name, data = file.name, file.data
    if file.sheets is not None:
        return ""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or data[:1000].count(0) > 3:
        return _likeliest(name, data[:4000], ["utf_16", "utf_32", "utf_16_le", "utf_16_be"])
    if (nul := data.find(0)) >= 0:
        line = data.count(b"\n", 0, nul) + 1
        raise UserError(f"{name}, line {line}: there is a NUL byte, so the file is damaged or is not text.")
    # The first words that are not ASCII decide, wherever in a long file they are.
    found = () if data.isascii() else islice(_NOT_ASCII.finditer(data), 200)
    sample = b"\n".join(data[max(0, match.start() - 30) : match.end()].splitlines()[-1] for match in found)
    text = sample.decode(errors="replace")
    if 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8-sig"
    # On a few words the library takes £ for Ł, so it is asked only about what can't be Western.
    page = _likeliest(name, sample, _CODE_PAGES) if _NOT_WESTERN.search(sample) else "cp1252"
    if page != "cp1252" or sample.decode(page) != sample.decode("cp1250", "replace"):
        notes.append(f"{name} was read as {page}. If its letters look wrong, save it as “CSV UTF-8”.")
    return page


def _likeliest(name: str, sample: bytes, encodings: list[str]) -> str:
    best = charset_normalizer.from_bytes(sample, cp_isolation=encodings, threshold=0.5).best()
    if best is None:
        raise UserError(f"{name} is neither text nor a workbook. Save it as .xlsx or as “CSV UTF-8”.")
    return min(best.could_be_from_charset, key=encodings.index)


def _lines(file: File, encoding: str) -> Iterator[str]:
    try:
        yield from io.TextIOWrapper(io.BytesIO(file.data), encoding=encoding, newline="")
    except UnicodeDecodeError:
        line = file.data.decode(encoding, "replace").partition("\ufffd")[0].count("\n") + 1
        problem = f"this is not {codecs.lookup(encoding).name.removesuffix('-sig').upper()}, as the rest is"
        raise UserError(f"{file.name}, line {line}: {problem}. Save the file as “CSV UTF-8”.") from None


def _text_rows(name: str, lines: Iterator[str], separator: str, skipped: int) -> Iterator[Record]:
    reader = csv.reader(islice(lines, skipped, None), delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for written in reader:
            yield line, list(map(str.strip, written))
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        fix = "Shorten the cell, or close its quotes" if "limit" in str(error) else "Check its quotes"
        raise UserError(f"{name}, line {line}: {error}. {fix}.") from None


def _sheet_rows(sheet: str, skipped: int = 0) -> Iterator[Record]:
    decode = json.JSONDecoder(parse_float=Number, parse_int=Number).decode
    for line, row in islice(enumerate(io.StringIO(sheet), 1), skipped, None):
        if row != "\n":
            yield line, decode(row)


def _mapped(file: File) -> dict[str, str]:
    return {column_name(heading): column_name(key) or IGNORE for heading, key in file.columns.items()}


def _first_rows(file: File, encoding: str) -> Iterator[tuple[str, str, Record]]:
    """With their sheet, and split at each separator that they could have."""
    for name, sheet in (file.sheets or {}).items():
        filled = (record for record in _sheet_rows(sheet) if any(record[1]))
        yield from ((name, "", record) for record in islice(filled, _HEADER_WITHIN))
    if file.sheets is None:
        for line, raw in enumerate(islice(_lines(file, encoding), _HEADER_WITHIN), 1):
            for separator in _SEPARATORS:
                cells = next(csv.reader([raw[:50_000]], delimiter=separator, skipinitialspace=True))
                yield "", separator, (line, [cell.strip() for cell in cells])


def _headers(file: File, encoding: str, layouts: Sequence[Layout]) -> list[Header]:
    best: dict[str, Header] = {}
    mapped = _mapped(file)
    for sheet, separator, (line, cells) in _first_rows(file, encoding):
        names = [column_name(cell[:200]) for cell in cells[:MAX_COLUMNS]]
        for layout in layouts if any(names) else ():
            header = Header(layout, sheet, separator, line, cells, layout.match(names, mapped))
            if sheet not in best or header.fit > best[sheet].fit:
                best[sheet] = header
    return list(best.values())


def find_headers(file: File, layouts: Sequence[Layout]) -> list[Header]:
    """Each sheet's likeliest header, even if it lacks a required column."""
    return _headers(file, _encoding(file, []), layouts)


def _is_totals(header: Header, cells: list[str]) -> bool:
    """Numbers only, after a word such as Total or with nothing to say whose they are."""
    first, *rest = filter(None, cells)
    if not all(is_number(cell) or cell in "-–" or re.fullmatch("[A-Z]{3}", cell) for cell in rest):
        return False
    if _TOTAL.fullmatch(re.split(r"[:(\d]", first)[0].strip()):
        return True
    return is_number(first) and not any(cells[header.keys.index(key)] for key in header.layout.required)


def _records(name: str, header: Header, rows: Iterator[Record], notes: list[str]) -> Iterator[Record]:
    names = list(map(column_name, header.headings))
    width, last, heading = len(names), None, header.headings[-1]
    as_headed = {heading, heading.lower(), heading.upper(), heading.title(), names[-1]}
    for record in rows:
        line, cells = record
        if len(cells) != width:
            if any(cells[width:]):
                fix = f"Put values that hold “{header.separator}” in quotes."
                raise UserError(f"{name}, line {line}: there are more cells than the header has. {fix}")
            cells = (cells + [""] * width)[:width]
            record = line, cells
        if any(cells) and (cells[-1] not in as_headed or list(map(column_name, cells)) != names):
            if last:
                yield last
            last = record
    if last and _is_totals(header, last[1]):
        notes.append(f"{name}, line {last[0]}: this row of totals was left out.")
    elif last:
        yield last


def _no_header(file: File, headers: list[Header]) -> UserError:
    if not headers:
        return UserError(f"{file.name} is empty.")
    near = max(headers, key=lambda header: header.fit)
    where = f"Line {near.line}" + (near.sheet and f" of the sheet {near.sheet!r}")
    found = ", ".join(repr(heading[:40]) for heading in near.headings[:12] if heading)
    return UserError(
        f"{file.name} has no header row with the columns {', '.join(near.missing)}. {where} has {found}. "
        f"Add what is missing, or map a column {HOW_TO_MAP}."
    )


def read_tables(file: File, layouts: Sequence[Layout], notes: list[str]) -> list[Table]:
    """At most one table of each layout, and at least one in all. `notes` are told what is left out."""
    encoding = _encoding(file, notes)
    headers, tables = _headers(file, encoding, layouts), []
    for layout in layouts:
        fitting = [header for header in headers if header.layout is layout and not header.missing]
        fitting = [header for header in fitting if header.fit[1] > len(layout.required)] or fitting
        if len(fitting) > 1:
            sheets = " and ".join(repr(header.sheet) for header in fitting)
            raise UserError(
                f"{file.name}: the sheets {sheets} could each be the one to read. Hide all but one."
            )
        tables += [_table(file, encoding, header, notes) for header in fitting]
    if not tables:
        raise _no_header(file, headers)
    read = {table.header.sheet for table in tables}
    notes += (f"{file.name}: the sheet {h.sheet!r} was left out." for h in headers if h.sheet not in read)
    return tables


def _table(file: File, encoding: str, header: Header, notes: list[str]) -> Table:
    name = file.name + (header.sheet and f", sheet {header.sheet!r}")
    if len(header.headings) > MAX_COLUMNS:
        raise UserError(f"{name} has more than {MAX_COLUMNS:,} columns. Delete those that aren't needed.")
    names = list(map(column_name, header.headings))
    header.layout.check(f"{name}, line {header.line}", names, header.keys, _mapped(file))
    ignored = [
        heading for heading, key in zip(header.headings, header.keys, strict=True) if heading and not key
    ]
    if ignored:
        notes.append(f"{name}: these columns were ignored: {', '.join(ignored)}.")
    if file.sheets is None:
        rows = _text_rows(name, _lines(file, encoding), header.separator, header.line)
    else:
        rows = _sheet_rows(file.sheets[header.sheet], header.line)
    return Table(header, _records(name, header, rows, notes), ignored)


def read_table(file: File, layout: Layout, notes: list[str]) -> Table:
    return read_tables(file, [layout], notes)[0]
