"""A reader's country, from a proxy's header or a MaxMind file."""

import logging
import shutil
import tempfile
from itertools import islice
from pathlib import Path

import maxminddb

from core.common.errors import UserError

_UNKNOWN = ("XX", "ZZ")  # as proxies write it. Their other marks, such as T1 for Tor, are not two letters
_RECORDS_SAMPLED = 1000

# By file: its size and time, and its last sound version. The supervisor opens it when it checks the settings,
# so its children share one copy, and M can start while the file is half written.
_opened: dict[str, tuple[tuple[int, int], maxminddb.Reader]] = {}

log = logging.getLogger("M")


def country_code(text: str) -> str:
    """In capitals. Empty if it names no country."""
    code = text.upper()
    return code if len(code) == 2 and code.isascii() and code.isalpha() and code not in _UNKNOWN else ""


def _country_in(record: object) -> str:
    match record:
        case {"country": {"iso_code": str(code)}} | {"country_code": str(code)}:
            return country_code(code)
    return ""


def _open_copy(file: str) -> maxminddb.Reader:
    """The fast reader maps its file into memory, and the process dies if that file is overwritten."""
    try:
        with tempfile.NamedTemporaryFile() as copy:
            shutil.copyfile(file, copy.name)
            return maxminddb.open_database(copy.name)
    except OSError:  # no room for a copy. This reader is slower
        return maxminddb.open_database(file, maxminddb.MODE_MEMORY)


def open_geography(file: str) -> maxminddb.Reader | None:
    if not file:
        return None
    try:
        stat = Path(file).stat()
        version = stat.st_size, stat.st_mtime_ns
        if file not in _opened or _opened[file][0] != version:
            reader = _open_copy(file)
            if not any(_country_in(record) for _, record in islice(reader, _RECORDS_SAMPLED)):
                kind = reader.metadata().database_type
                raise UserError(
                    f"geoip_file: {file} ({kind}) names no countries. Give a country or city file."
                )
            _opened[file] = version, reader
    except OSError as error:
        raise UserError(f"geoip_file: the MaxMind file {file} can't be read: {error.strerror}.") from None
    except (ValueError, TypeError, maxminddb.InvalidDatabaseError):
        raise UserError(f"geoip_file: {file} is not a whole MaxMind database.") from None
    return _opened[file][1]


class Geography:
    def __init__(self, file: str) -> None:
        try:
            self._reader = open_geography(file)
        except UserError as error:
            if file not in _opened:
                raise
            log.warning("%s The version from the daemon's start is used.", error)
            self._reader = _opened[file][1]

    def country_of(self, address: str) -> str:
        try:
            return _country_in(self._reader.get(address)) if self._reader else ""
        except (ValueError, maxminddb.InvalidDatabaseError):  # a proxy may forward anything
            return ""
