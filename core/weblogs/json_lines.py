"""One JSON object a line, as servers, CDNs and log shippers write them."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from core.weblogs import combined, fields
from core.weblogs.hit import BadLine, Hit, unescape
from core.weblogs.times import read_time, time_of_day

_MAX_DEPTH = 3
_MESSAGES = ("message", "MESSAGE", "textPayload", "line")  # where shippers put a server's line
_DECODER = msgspec.json.Decoder(dict[str, Any])
_HEX_RUN = re.compile(r"\\\\|((?:\\x[0-9A-Fa-f]{2})+)")  # nginx without escape=json

_columns = lru_cache(maxsize=64)(fields.columns)


def _as_json(match: re.Match[str]) -> str:
    return msgspec.json.encode(unescape(match[1])).decode()[1:-1] if match[1] else match[0]


def _flatten(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in record.items():
        if not isinstance(value, dict):
            flat[prefix + name] = value
        elif prefix.count(".") < _MAX_DEPTH:
            flat |= _flatten(value, f"{prefix}{name}.")
    return flat


def _text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(item for item in value if isinstance(item, str))
    return str(value) if isinstance(value, str | int | float) else ""


def _by_role(record: dict[str, Any]) -> dict[str, str]:
    row = tuple(record.values())
    return {role: _text(row[position]) for role, position in _columns(tuple(record)).items()}


def parse(line: str) -> Hit:
    try:
        record = _flatten(_DECODER.decode(_HEX_RUN.sub(_as_json, line) if "\\x" in line else line))
    except (msgspec.DecodeError, RecursionError):
        raise BadLine("it is not a whole JSON object") from None
    values = _by_role(record)
    if "" in values.values() or "-" in values.values():  # the next best field may have a value
        values |= _by_role({name: value for name, value in record.items() if value not in ("", "-", None)})
    if "date" in values:
        values.setdefault("time", values["date"])
    if lack := fields.lacking(values):
        for name in _MESSAGES:
            with suppress(BadLine):
                return combined.parse(_text(record.get(name)).strip())
        raise BadLine(f"the JSON object has no {lack} under a known key")
    if "status" not in values and "ad" not in values:
        raise BadLine("the JSON object has no status")
    if "cs(User-Agent)" in record or "UA" in record:  # CloudFront and Akamai keep their W3C escapes
        values = fields.unquoted(values, "x-edge-location" in record)
    time = values["time"]
    if "date" in values and time_of_day(time) is not None:
        time = f"{values['date']} {time}"
    return fields.assemble(values, line, read_time(time))
