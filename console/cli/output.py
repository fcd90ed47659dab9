"""Printing for people. Text from pages, logs and advertisers can't steer the terminal or a spreadsheet."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_COLUMNS = 12
_RECORD = re.compile("(advertiser|placement) ")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


@cache
def terminal() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else 200)


def say(text: str = "", style: str = "") -> None:
    terminal().print(Text(harmless(text), style), soft_wrap=True)


def behind(events: int) -> str:
    return f"{events:,} counted events are not in this report yet. Run: smarttarget status"


def counted(changed: Sequence[str]) -> str:
    """The names in a version's changes, such as "spring" and "placement side", by their kinds."""
    kinds = Counter(found[1] if (found := _RECORD.match(name)) else "campaign" for name in changed)
    return ", ".join(f"{n:,} {kind}{'' if n == 1 else 's'}" for kind, n in kinds.items())


def warn_if_behind(answer: Mapping[str, Any]) -> None:
    """On stderr, where it can't break a program that reads the figures."""
    if events := answer.get("events_waiting"):
        print(behind(events), file=sys.stderr)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def shown(value: object, name: str = "") -> str:
    match value:
        case None | "" | [] | {} if not value:
            return "–"
        case bool():
            return "yes" if value else "no"
        case int() | float() if name.endswith("_at"):
            return f"{datetime.fromtimestamp(value).astimezone():%Y-%m-%d %H:%M:%S}"
        case int():
            return str(value) if name in ("pid", "id", "position") else f"{value:,}"
        case float():
            return f"{value:,.3f}"
        case list():
            return ("\n" if any(len(str(item)) > 40 for item in value) else ", ").join(map(shown, value))
        case dict():
            return ", ".join(f"{key}: {shown(item, key)}" for key, item in value.items())
    return str(value)


def table(rows: Sequence[Mapping[str, Any]], numeric: Iterable[str] = (), *, total: bool = False) -> Table:
    """Rows with the same keys. Columns of numbers, and those named `numeric`, line up on the right."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in rows[0]:
        right = name in numeric or any(_is_number(row[name]) and not name.endswith("_at") for row in rows)
        heading = Text(harmless(name.removesuffix("_at").replace("_", " ")))
        grid.add_column(heading, justify="right" if right else "left", overflow="fold")
    for row in rows:
        cells = (v if isinstance(v, Text) else Text(harmless(shown(v, name))) for name, v in row.items())
        grid.add_row(*cells, style="bold" if total and row is rows[-1] else None)
    return grid


def print_table(
    rows: Sequence[Mapping[str, Any]], numeric: Iterable[str] = (), *, total: bool = False
) -> None:
    terminal().print(table(rows, numeric, total=total))


def _print_pairs(facts: Mapping[str, Any]) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim")
    grid.add_column(overflow="fold")
    for name, value in facts.items():
        grid.add_row(name.replace("_", " "), Text(harmless(shown(value, name))))
    terminal().print(grid)


def print_facts(facts: Mapping[str, Any]) -> None:
    """Names and values, then each list of records: as a table or, if too wide for one, record by record."""
    records = {name: v for name, v in facts.items() if isinstance(v, list) and v and isinstance(v[0], dict)}
    _print_pairs({name: value for name, value in facts.items() if name not in records})
    for name, rows in records.items():
        say(f"\n{name.replace('_', ' ').capitalize()}", "bold")
        if len(rows[0]) <= _MOST_COLUMNS:
            print_table(rows)
            continue
        for row in rows:
            _print_pairs(row)
            say()


def flat_figures(row: Mapping[str, Any]) -> dict[str, Any]:
    """A row of a report, with a column for each reason for rejection and for each other currency."""
    rejected = {f"rejected_{reason}": count for reason, count in row["rejected"].items()}
    others = {f"spend_{currency}": amount for currency, amount in row.get("other_spend", {}).items()}
    bought = {name: row[name] for name in ("cost", "margin") if name in row}  # last, so no column moves
    plain = {name: value for name, value in row.items() if not isinstance(value, dict) and name not in bought}
    plays: dict[str, int] = row.get("quartiles", {})
    return plain | rejected | others | plays | bought


def print_csv(
    columns: Sequence[str],
    rows: Iterable[Mapping[str, Any]],
    file: TextIO | None = None,
    *,
    heading: bool = True,
) -> None:
    def cell(value: object) -> object:
        if isinstance(value, float):
            return f"{value:.6f}"
        if isinstance(value, str):
            # Where the list separator is a semicolon, a spreadsheet starts a new cell there too.
            return ";".join(
                harmless("'" + part if _FORMULA.match(part) else part) for part in value.split(";")
            )
        return value

    writer = csv.writer(file or sys.stdout, lineterminator="\n")
    if heading:
        writer.writerow(columns)
    writer.writerows([cell(row[name]) for name in columns] for row in rows)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A line on stderr that is rewritten in a terminal, and repeated now and then in a log."""
    errors = Console(stderr=True)
    if errors.is_terminal:
        with errors.status("") as status:
            yield lambda text: status.update(Text(harmless(text)))
        return
    printed_at = -float("inf")

    def update(text: str) -> None:
        nonlocal printed_at
        if errors.get_time() - printed_at > 5:
            printed_at = errors.get_time()
            print(harmless(text), file=sys.stderr)

    yield update
