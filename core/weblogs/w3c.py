"""The W3C extended format: IIS, CloudFront, and the paper's page log and ad log."""

import re
from functools import lru_cache

import msgspec

from core.weblogs import fields
from core.weblogs.hit import BadLine, Hit
from core.weblogs.times import Calendar, read_time, time_of_day

_DIRECTIVE = re.compile(r"#\s*(date|fields)\b\s*:?([^#]*)", re.IGNORECASE)
_VALUE = re.compile(r'"((?:[^"]|"")*+)"(?!\S)|(\S+)', re.ASCII)
_BARE_VALUE = re.compile(r"\S+", re.ASCII)  # IIS leaves no-break and ideographic spaces as they are

_read_date = lru_cache(maxsize=64)(read_time)


class Header(msgspec.Struct):
    """What the directives so far have said. They may change anywhere in a file."""

    width: int = 0
    columns: dict[str, int] = {}
    cloudfront: bool = False
    software: str = ""
    calendar: Calendar = msgspec.field(default_factory=Calendar)

    def read(self, line: str) -> None:
        """Take in a line that starts with `#`. The paper puts several directives on one, with no values."""
        if line.startswith("#Software"):
            self.software = line[:100]
        for name, value in _DIRECTIVE.findall(line):
            if name.lower() == "fields":
                names = tuple(value.replace(",", " ").split())
                self.width, self.columns = len(names), fields.columns(names)
                self.cloudfront = "x-edge-location" in names
            elif value.strip():
                self.calendar = Calendar(read_time(value.strip()))

    def _split(self, line: str) -> list[str]:
        values = line.split("\t")
        if len(values) != self.width:
            values = line.split() if line.isascii() else _BARE_VALUE.findall(line)
            if '"' in line and (len(values) != self.width or ' "' in line):
                values = [bare or quoted.replace('""', '"') for quoted, bare in _VALUE.findall(line)]
        if len(values) != self.width:
            raise BadLine(f"#Fields names {self.width} fields, and it has {len(values)}")
        return values

    def parse(self, line: str) -> Hit:
        if lack := fields.lacking(self.columns):
            raise BadLine(f"#Fields names no {lack}")
        row = self._split(line)
        values = fields.unquoted({role: row[place] for role, place in self.columns.items()}, self.cloudfront)
        identity = " ".join(row[:-1])  # nothing shows whether the last field is whole
        clock = time_of_day(values["time"])
        if clock is None:
            time = f"{values['date']} {values['time']}" if "date" in values else values["time"]
            return fields.assemble(values, identity, read_time(time))
        if "date" in values:
            return fields.assemble(values, identity, _read_date(values["date"]) + clock)
        return fields.assemble(
            values, identity, self.calendar.place(clock), self.calendar.header_at is not None
        )
