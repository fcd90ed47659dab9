"""A short cut for the common and combined lines that make up most logs: one expression reads many at once.

It takes only lines with nothing escaped or out of place, and gives just what `combined.parse` would.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

from core.weblogs.hit import MAX_LINE_BYTES, BadLine, Hit, as_text
from core.weblogs.times import read_time

_LINES_AT_ONCE = 256  # so few that their parts stay in the processor's cache

_IPV4 = r"\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3}"
_LINE = re.compile(
    rf"(?:|(?!\d{{4}}-)(\w[\w.:-]*) (?={_IPV4} ))"  # a virtual host
    r"([0-9A-Za-z:][-.0-9A-Za-z:]*) - - \[(.{14}):([0-5]\d:[0-5]\d) (.{5})\] "
    r'"([A-Z]+) ([!#-~]+) HTTP/[.0-9]+" ([1-5]\d\d) [-0-9]+'
    rf'(?: "([^"]*)" "([^"]*)"(?:| "-"| "({_IPV4}(?:, {_IPV4})*)")|)\n'
    r"|.*\n",
    re.ASCII,
)
_HOUR = re.compile(r"\d\d/[A-Za-z]{3}/\d{4}:(?:[01]\d|2[0-3]) [+-]\d{4}", re.ASCII)
_WITHIN_HOUR = {f"{second // 60:02}:{second % 60:02}": second for second in range(3600)}
_STATUSES = {str(status): status for status in range(100, 600)}


def parse(lines: Sequence[bytes]) -> Iterator[Hit | None]:
    """For each line its hit, or None unless it is plain."""
    starts = range(0, len(lines), _LINES_AT_ONCE)
    return chain.from_iterable(_parse(lines[start : start + _LINES_AT_ONCE]) for start in starts)


def _parse(lines: Sequence[bytes]) -> list[Hit | None]:
    data = b"\n".join([*lines, b""])
    if b"\\" in data or (len(data) > MAX_LINE_BYTES and max(map(len, lines)) > MAX_LINE_BYTES):
        data = b"".join(
            b"\n" if b"\\" in line or len(line) > MAX_LINE_BYTES else line + b"\n" for line in lines
        )
    found = _LINE.findall(as_text(data))
    if len(found) != len(lines):  # a quote that was left open ran on into the next line
        return [None] * len(lines)
    return [
        Hit(
            " ".join((host, client, forwarded, method, target, status, referrer, agent)),
            began + _WITHIN_HOUR[clock],
            method,
            target,
            _STATUSES[status],
            client,
            forwarded,
            host,
            "" if referrer == "-" else referrer,
            "" if agent == "-" else agent,
        )
        if client and (began := _hour_began(hour, zone))
        else None
        for host, client, hour, clock, zone, method, target, status, referrer, agent, forwarded in found
    ]


@lru_cache(maxsize=1024)
def _hour_began(hour: str, zone: str) -> float | None:
    try:
        return read_time(f"{hour}:00:00 {zone}") if _HOUR.fullmatch(f"{hour} {zone}") else None
    except BadLine:
        return None
