"""What Docker, Compose, Kubernetes and syslog put around a server's lines."""

import re
from typing import NamedTuple

import msgspec

from core.weblogs.hit import MAX_LINE_BYTES

_PART_BYTES = 16_000  # Docker splits a line after 16 KiB
_TIME = r"\d{4}-\d\d-\d\dT[\d:.]++(?:Z|[+-]\d\d:?\d\d)"
_COLOUR = re.compile(r"\x1b\[[\d;]*+[mK]")
_PREFIX = re.compile(
    r"(?:[\w.@-]++ ++\| |\[pod/\S++ )?"  # compose logs, kubectl logs --prefix
    rf"(?:{_TIME} (?P<stream>stdout|stderr) (?P<tag>[FP])(?: |$)"  # CRI
    rf"|(?:<\d++>)?(?:{_TIME}|[A-Z][a-z]{{2}} [ \d]\d [\d:]{{8}}) \S++ [\w./-]++(?:\[\d++\])?: "  # syslog
    rf"|{_TIME} (?!\S++ \S+:\d++ \S++ -?\d))?",  # docker logs -t, but not a classic load balancer's time
    re.ASCII,
)


class _Record(msgspec.Struct):
    log: str
    stream: str = ""


_DOCKER = msgspec.json.Decoder(_Record)


class Inner(NamedTuple):
    text: str
    stream: str = ""
    is_part: bool = False  # the next line of its stream goes on with it
    prefix: str = ""  # its last word


def _unwrap(line: str, marks_ends: bool) -> Inner:
    line = _COLOUR.sub("", line)
    prefix = _PREFIX.match(line)
    assert prefix  # every part of it is optional
    text = line[prefix.end() :]
    if text.startswith("{") and '"log"' in text:
        try:
            record = _DOCKER.decode(text)
        except (msgspec.DecodeError, RecursionError):
            pass
        else:
            is_part = not record.log.endswith("\n") and (marks_ends or len(record.log) >= _PART_BYTES)
            return Inner(record.log.rstrip("\r\n"), record.stream, is_part)
    return Inner(text, prefix["stream"] or "", prefix["tag"] == "P", "".join(prefix[0].split()[-1:]))


def ends_within_line(data: bytes) -> bool:
    """Whether the last of these lines is only a part of the server's."""
    last = data[data.rfind(b"\n", 0, -1) + 1 :]
    return _unwrap(last.decode(errors="replace").rstrip("\r\n"), marks_ends=False).is_part


class Unwrapper:
    """For one piece of a file. Parts of lines hold addresses, so they are never carried to the next."""

    def __init__(self, data: bytes) -> None:
        self._marks_ends = b'\\n"' in data[: 4 * MAX_LINE_BYTES]  # log shippers strip the line breaks
        self._parts: dict[str, str] = {}  # by stream

    def take(self, line: str) -> Inner:
        """What is inside a line, after any earlier parts of it."""
        text, stream, is_part, prefix = _unwrap(line, self._marks_ends)
        text = (self._parts.pop(stream, "") + text)[: MAX_LINE_BYTES + 1]
        if is_part:
            self._parts[stream] = text
        return Inner(text, stream, is_part, prefix)
