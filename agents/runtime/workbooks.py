"""Opening workbooks in a process of their own, since a small file can take any memory or time."""

import json
import subprocess
import sys
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from agents.runtime.calls import Upload
from core.common.errors import UserError
from core.common.settings.audience import MAX_FILE_BYTES
from core.common.tables import File

MAX_BYTES = 16_000_000
MAX_SECONDS = 30

_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx, .xlsb and .ods; .xls
_READER = Path(__file__).with_name("workbook_reader.py")


def open_file(name: str, data: bytes, columns: Mapping[str, str], *, fill_merged: bool = False) -> File:
    """With `fill_merged`, a cell that is merged over several rows counts in each."""
    if not data.startswith(_SIGNATURES):
        return File(name, data, columns)
    if len(data) > MAX_BYTES:
        raise UserError(f"{name} is over {MAX_BYTES // 10**6} MB, the most for a workbook. Save it as CSV.")
    command = [sys.executable, "-P", str(_READER), *["fill-merged"] * fill_merged]
    try:
        done = subprocess.run(command, input=data, capture_output=True, timeout=MAX_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise UserError(f"{name} takes over {MAX_SECONDS} seconds to open. Save it as CSV.") from None
    if done.returncode:  # the library aborts when it can't have the memory
        raise UserError(
            f"{name} needs too much memory to open. Press Ctrl+End in each sheet, and delete any cell "
            "that is far from the table. Or save it as CSV."
        )
    answer = json.loads(done.stdout)
    if isinstance(answer, str):
        raise UserError(f"{name} {answer}")
    return File(name, data, columns, answer)


def open_upload(upload: Upload, *, fill_merged: bool = False) -> File:
    inflater = zlib.decompressobj()
    with suppress(zlib.error):
        data = inflater.decompress(upload.deflated, MAX_FILE_BYTES)
        if inflater.eof:
            return open_file(upload.name, data, upload.columns, fill_merged=fill_merged)
    raise UserError(f"{upload.name} is not a zlib stream of at most {MAX_FILE_BYTES // 10**6} MB.")
