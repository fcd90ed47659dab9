"""Pieces of a file to hits and rejected lines. Each line shows its own format."""

from itertools import count, repeat
from typing import NamedTuple

import msgspec

from core.weblogs import combined, json_lines, plain, services
from core.weblogs.hit import MAX_LINE_BYTES, BadLine, Hit, NoRequest, as_text
from core.weblogs.pattern import Pattern
from core.weblogs.times import DAY
from core.weblogs.w3c import Header
from core.weblogs.wrappers import Inner, Unwrapper

_CLOCK_SKEW_S = 300  # between a log's times and its file's


class Rejected(NamedTuple):
    line: int
    cause: str
    text: str


class Reader(msgspec.Struct):
    """All that is carried from one piece of a file to the next. It holds nothing about any visitor."""

    lines: int = 0
    format: str = ""  # of the first line that could be read
    is_log: bool = False  # some line had the shape of a log's, if only a timeout's
    header: Header = msgspec.field(default_factory=Header)
    latest_format: str = ""
    latest_quotes: int = 0
    first_midnight: float | None = None  # of a log that has no dates

    def read(
        self, data: bytes, modified_at: float, pattern: Pattern | None
    ) -> tuple[list[Hit], list[Rejected]]:
        hits, rejected = [], []
        lines = data.splitlines()
        unended = self.lines + len(lines) if lines and not data.endswith((b"\n", b"\r")) else None
        header, latest, unwrapper = self.header, b"", Unwrapper(data)
        quick = repeat(None) if pattern or header.width else plain.parse(lines)
        for number, raw, hit in zip(count(self.lines + 1), lines, quick):
            if (
                hit is not None
                and self.latest_format == "combined"
                and not header.width
                and number != unended
            ):
                hits.append(hit)
                latest = raw
                continue
            line = _text(raw)
            is_bare = header.width or (pattern and pattern.fits(line))
            inner = Inner(line) if is_bare else unwrapper.take(line)
            if inner.is_part and number < self.lines + len(lines):
                continue
            line = inner.text
            try:
                if inner.is_part:
                    raise BadLine("the rest of it is missing")
                if max(len(raw), len(line)) > MAX_LINE_BYTES:
                    raise BadLine(f"it is longer than {MAX_LINE_BYTES:,} bytes")
                if not line or line.isspace():
                    continue
                if line[0] == "#":
                    header.read(line)
                    continue
                name, hit = self._parse(line, pattern)
                self.is_log = True
                if number == unended and not inner.stream:
                    self._check_whole(name, line, _text(latest))
            except BadLine as error:
                if inner.stream == "stderr":  # the server's error log
                    continue
                self.is_log |= isinstance(error, NoRequest)
                hint = " (if half-written, it will count once whole)" if number == unended else ""
                rejected.append(Rejected(number, f"{error}{hint}", line[:MAX_LINE_BYTES]))
            else:
                if inner.prefix and name == "combined" and not hit.host:
                    hit = msgspec.structs.replace(hit, prefix=inner.prefix)
                hits.append(hit)
                latest, self.latest_format = raw, name
                if not self.format:
                    self.format = _label(name, hit, line)
        self.lines += len(lines)
        if latest:
            self.latest_quotes = combined.count_quotes(_text(latest))
        return self._dated(hits, modified_at) if header.width else hits, rejected

    def _parse(self, line: str, pattern: Pattern | None) -> tuple[str, Hit]:
        """Try the declared format first. If no other fits either, its complaint is the one to report."""
        declared = self.header if self.header.width else pattern
        if declared is None:
            return _recognise(line)
        try:
            return "logs.format" if declared is pattern else "W3C", declared.parse(line)
        except BadLine as complaint:
            try:
                return _recognise(line)
            except BadLine:
                raise complaint from None

    def _check_whole(self, format: str, line: str, previous: str) -> None:
        """A line that is cut short may still read as combined, but as a different request."""
        if format != "combined":
            return
        quotes = combined.count_quotes(line)
        usual = combined.count_quotes(previous) if previous else self.latest_quotes
        if quotes % 2 or quotes < usual or self.latest_format not in ("", format):
            raise BadLine("it ends early")

    def _dated(self, hits: list[Hit], modified_at: float) -> list[Hit]:
        """With no date anywhere, the first piece ends in the 24 hours before the file was last written."""
        undated = [hit.at for hit in hits if not hit.dated]
        if not undated:
            return hits
        if self.first_midnight is None:
            self.first_midnight = (modified_at + _CLOCK_SKEW_S - max(undated)) // DAY * DAY
        shift = self.first_midnight
        return [hit if hit.dated else msgspec.structs.replace(hit, at=hit.at + shift) for hit in hits]


def _text(raw: bytes) -> str:
    return as_text(raw).strip(" \0\ufeff")


def _recognise(line: str) -> tuple[str, Hit]:
    if line[0] == "{":
        return "JSON", json_lines.parse(line.removesuffix(","))
    if line == "[" or line.startswith("[{"):
        raise BadLine("it starts a JSON array. Make it one object a line, as `jq -c '.[]'` does")
    if service := services.recognise(line):
        return service[0], service[1].parse(line)
    return "combined", combined.parse(line)


def _label(name: str, hit: Hit, line: str) -> str:
    if name == "combined" and combined.count_quotes(line) < 5:
        return "common"
    return f"{name} ad log" if hit.ad else name
