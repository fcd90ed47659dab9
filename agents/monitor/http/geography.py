"""A reader's country, region and city, from a proxy's headers or a MaxMind file."""

import logging
import shutil
import tempfile
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

import maxminddb

from core.common.errors import UserError

_UNKNOWN = ("XX", "ZZ")  # as proxies write it. Their other marks, such as T1 for Tor, are not two letters
_RECORDS_SAMPLED = 1000

# By file: its size and time, and its last sound version. The supervisor opens it when it checks the settings,
# so its children share one copy, and M can start while the file is half written.
_opened: dict[str, tuple[tuple[int, int], maxminddb.Reader]] = {}

log = logging.getLogger("M")


class Place(NamedTuple):
    """Several regions, or several names of the city, are parted by `|`."""

    country: str = ""
    region: str = ""
    city: str = ""


def _country_code(text: str) -> str:
    """In capitals. Empty if it names no country."""
    code = text.upper()
    return code if len(code) == 2 and code.isascii() and code.isalpha() and code not in _UNKNOWN else ""


def _country_in(record: object) -> str:
    match record:
        case {"country": {"iso_code": str(code)}} | {"country_code": str(code)}:
            return _country_code(code)
    return ""


def _region_code(country: str, text: str) -> str:
    """Cloudflare and CloudFront send BY, Google's balancers DEBY, and others DE-BY."""
    code = text.upper()
    code = code.removeprefix(country).removeprefix("-") if len(code) > 3 else code
    return f"{country}-{code}" if code else ""


def _decoded(header: str) -> str:
    """Cloudflare sends UTF-8 as it is, and CloudFront and Vercel escape it. Some proxies make it Latin-1."""
    data = unquote_to_bytes(header.encode(errors="surrogateescape"))
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def _place_in(record: object) -> Place:
    country, regions, names = _country_in(record), [], []
    if not (country and isinstance(record, dict)):
        return Place()
    for each in record.get("subdivisions") or ():
        match each:
            case {"iso_code": str(code)}:
                regions.append(_region_code(country, code))
    match record.get("city"):
        case {"names": dict(by_language)}:
            names = [str(name) for name in (by_language.get("en", ""), *by_language.values())]
        case str(name):
            names = [name]
    return Place(country, "|".join(regions), "|".join(names))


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

    def place_of(self, address: str, told: Place) -> Place:
        """`told` is a trusted proxy's headers. They are believed only if they name the country, since a proxy
        that drops that header may pass on a reader's own for the other two. The file adds what they lack."""
        if not (country := _country_code(told.country)):
            return self._look_up(address)
        if told.region or told.city:
            return Place(country, _region_code(country, told.region), _decoded(told.city))
        found = self._look_up(address)
        return found if found.country == country else Place(country)

    def _look_up(self, address: str) -> Place:
        try:
            return _place_in(self._reader.get(address)) if self._reader else Place()
        except (ValueError, maxminddb.InvalidDatabaseError):  # a proxy may forward anything
            return Place()
