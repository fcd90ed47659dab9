"""What `workbooks` runs. It reads a workbook, and writes JSON: its sheets, or why it is refused."""

import io
import json
import re
import resource
import sys
import zipfile
from datetime import time
from decimal import Decimal
from typing import Any

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

MAX_UNPACKED_BYTES = 200_000_000
MAX_CELLS = 5_000_000  # from A1 to each sheet's last cell, blank or not
MAX_SHEETS = 100
MAX_CHARACTERS = 100_000_000
MAX_MEMORY_BYTES = 1_000_000_000

_EXACT_BELOW = 10**15  # a spreadsheet keeps 15 digits
_quoted = json.JSONEncoder(ensure_ascii=False).encode
_NO_RESULT = re.compile(rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')


class Refused(Exception):
    """What follows the file's name in the message."""


def _check_archive(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise Refused(f"unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Save it as CSV.")
        for name in archive.namelist():  # the library would give such a cell as a blank one
            if name.startswith("xl/worksheets/") and (found := _NO_RESULT.search(archive.read(name))):
                cell = found[1].decode()
                raise Refused(
                    f"has a formula with no result in {cell}. Open it in a spreadsheet, and save it."
                )


def _json(cell: object) -> str:
    if isinstance(cell, str):
        return _quoted(cell.strip()) if cell else '""'
    if isinstance(cell, bool):
        return f'"{str(cell).lower()}"'
    if isinstance(cell, int | float):
        return f"{Decimal(f'{cell:.15g}'):f}" if abs(cell) < _EXACT_BELOW else f'"{cell:.14E}"'
    if isinstance(cell, time):
        return f'"{cell:%H:%M}"'
    return _quoted(cell.value if isinstance(cell, CellError) else str(cell))


def _rows(sheet: CalamineSheet, fill_merged: bool) -> str:
    rows: list[Any] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if fill_merged else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return "".join(f"[{','.join(map(_json, row))}]\n" if row.count("") < len(row) else "\n" for row in rows)


def _sheets(data: bytes, fill_merged: bool) -> dict[str, str]:
    if data.startswith(b"PK"):
        _check_archive(data)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if len(workbook.sheet_names) > MAX_SHEETS:
        raise Refused(f"has more than {MAX_SHEETS} sheets. Delete those that aren't needed.")
    fill_merged = fill_merged and b"opendocument.spreadsheet" not in data[:200]  # not known of .ods
    sheets, cells = {}, 0
    for about in workbook.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=fill_merged)
            height, width = (last + 1 for last in sheet.end or (0, 0))
            if (cells := cells + height * width) > MAX_CELLS:
                raise Refused(
                    f"has more than {MAX_CELLS:,} cells: the sheet {about.name!r} reaches row {height:,} and "
                    f"column {width:,}. Delete any cell that is far from the table, or save it as CSV."
                )
            sheets[about.name] = _rows(sheet, fill_merged)
    if sum(map(len, sheets.values())) > MAX_CHARACTERS:
        raise Refused(f"holds over {MAX_CHARACTERS // 10**6} MB of text. Save it as CSV.")
    return sheets


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":  # macOS has no such limit
        allowed, hard = resource.getrlimit(resource.RLIMIT_AS)
        if allowed == resource.RLIM_INFINITY or allowed > MAX_MEMORY_BYTES:
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, hard))
    answer: object
    try:
        answer = _sheets(sys.stdin.buffer.read(), "fill-merged" in sys.argv)
    except Refused as refusal:
        answer = str(refusal)
    except PasswordError:
        answer = "is protected by a password. Save a copy without one."
    except MemoryError:
        raise
    except BaseException as error:  # a panic in the library is no `Exception`
        damaged = "is damaged, or is not a workbook. Save it again as .xlsx or CSV."
        too_many = f"has more than {MAX_CELLS:,} cells. Delete any cell that is far from the table."
        answer = too_many if "cell limit" in str(error).lower() else damaged
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
