"""Reading rules, in YAML, JSON or a spreadsheet, into a `RulesFile` or its mistakes with their lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from core.campaigns.rules import Campaign, RulesFile
from core.campaigns.rules_sheet import Currencies, Lines, read_sheets
from core.common.errors import UserError
from core.common.forms import MAX_MISTAKES, Mistake, Mistakes, Place, fill
from core.common.tables import File

MAX_BYTES = 16_000_000
MAX_DEPTH = 16
MAX_VALUES = 1_000_000  # after aliases are expanded

# For a draft that has no ads yet. With no size, it fits every slot.
STAND_IN_AD = {"id": "(draft)", "title": "(draft)", "url": "https://example.org/"}

_SHOWN_MISTAKES = 20
_AS_YAML = re.compile(
    rb"(?im)^\W{0,20}(campaigns|advertisers|placements|targeting|experiment)\W?:\s*([-\[{#]|$)"
)


class _YamlReader:
    """Plain dicts, lists and strings from parser events. PyYAML's own loader guesses types from spelling,
    keeps the last of two equal keys, and has no limits."""

    def __init__(self, data: bytes) -> None:
        self.lines: Lines = {}
        self._events: Iterator[Any] = yaml.parse(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str, tuple[object, int]] = {}
        self._values = 0

    def read(self) -> object:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        documents = [self._value(next(self._events), ()) for _ in starts]
        documents = [document for document in documents if document is not None]
        if len(documents) > 1:
            raise Mistakes([Mistake((), "the file holds several documents. Remove the `---` between them.")])
        return documents[0] if documents else None

    def _fail(self, event: Any, place: Place, problem: str) -> Mistakes:
        self.lines[place] = event.start_mark.line + 1
        return Mistakes([Mistake(place, problem)])

    def _until(self, end: type[yaml.Event]) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _value(self, event: Any, place: Place) -> object:
        self.lines.setdefault(place, event.start_mark.line + 1)
        if len(place) > MAX_DEPTH:
            raise self._fail(event, place[:3], f"nested more than {MAX_DEPTH} deep.")
        before, self._values = self._values, self._values + 1
        value: object
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._fail(
                    event, place, f"*{event.anchor} is not defined above. Quote it if it is text."
                )
            value, size = self._anchors[event.anchor]
            self._values += size
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(e, (*place, i)) for i, e in enumerate(self._until(yaml.SequenceEndEvent))]
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(place)
        else:
            value = None if not event.style and event.value in ("", "~", "null") else event.value
        if self._values > MAX_VALUES:
            raise self._fail(event, (), f"the file has more than {MAX_VALUES:,} values. Split it.")
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _mapping(self, place: Place) -> dict[str, object]:
        own: dict[str, object] = {}
        for key in self._until(yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self._fail(key, place, "a key must be a word. Put text with braces in quotes.")
            if key.value in own:
                raise self._fail(key, (*place, key.value), "this key is given twice. Keep one.")
            self.lines[(*place, key.value)] = key.start_mark.line + 1  # type: ignore[union-attr]
            own[key.value] = self._value(next(self._events), (*place, key.value))
        merged = own.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise Mistakes([Mistake((*place, "<<"), "only `key: value` pairs can be merged.")])
            own = base | own
        return own


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return mapping


def _read_json(data: bytes) -> object:
    if data.count(b",") > MAX_VALUES:
        raise ValueError("its values need counting")
    return json.loads(data, parse_float=str, parse_int=str, object_pairs_hook=_without_repeats)


def _under(key: str, written: object) -> object:
    """Keys may be written in any case."""
    pairs = written.items() if isinstance(written, dict) else ()
    return next((value for name, value in pairs if name.lower() == key), None)


def _add_stand_ins(written: object) -> None:
    campaigns = _under("campaigns", written)
    for campaign in campaigns if isinstance(campaigns, list) else [campaigns]:
        if isinstance(campaign, dict) and _under("ads", campaign) in (None, []):
            campaign[next((key for key in campaign if key.lower() == "ads"), "ads")] = [STAND_IN_AD]


def has_only_stand_ins(draft: Campaign) -> bool:
    return all(ad.title == STAND_IN_AD["title"] for ad in draft.ads)


def is_table(file: File) -> bool:
    """A `.txt` file may be either."""
    if file.name.lower().endswith(".txt") and file.sheets is None:
        return not _AS_YAML.search(file.data[:100_000].replace(b"\0", b""))
    return file.sheets is not None or file.name.lower().endswith((".csv", ".tsv", ".tab", ".xlsx", ".xls"))


def read_rules(
    name: str,
    data: bytes,
    currency: str | Currencies | None = None,
    *,
    drafts: bool = False,
    opened: File | None = None,
    notes: list[str] | None = None,
) -> RulesFile:
    """With a `currency`, a spreadsheet's amounts that are marked as in any other are refused.

    Among `drafts`, a campaign with no ads is given `STAND_IN_AD`. A workbook must come `opened`.
    `notes` are told what is left out of a spreadsheet.
    """

    def filled(written: object) -> RulesFile:
        if drafts:
            _add_stand_ins(written)
        return fill(RulesFile, written)

    file = opened or File(name, data)
    if len(data) > MAX_BYTES:
        raise UserError(f"{name} is over {MAX_BYTES // 10**6} MB. Split it: `rules apply` merges files.")
    reader = _YamlReader(data)
    try:
        if is_table(file):
            currencies = Currencies(currency) if isinstance(currency, str) else currency
            return filled(read_sheets(file, reader.lines, currencies, [] if notes is None else notes))
        try:
            # JSON is nearly YAML, so the YAML reader finds the line of any mistake in either.
            return filled(_read_json(data))
        except (ValueError, RecursionError):
            written = reader.read()
        except Mistakes:
            _locate_lines(reader)
            raise
        if written is None:
            raise UserError(f"{name} is empty. It needs `campaigns:` or `targeting:`.")
        return filled(written)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        fix = "Indent with spaces, close all brackets, and put text that holds `:` or `#` in quotes."
        raise UserError(f"{name}{line}: not valid YAML or JSON: {error.problem}. {fix}") from None
    except yaml.YAMLError:
        raise UserError(f"{name} is not text in UTF-8. Save it as UTF-8.") from None
    except Mistakes as mistakes:
        raise UserError(_wording(name, mistakes.found, reader.lines)) from None


def _locate_lines(reader: _YamlReader) -> None:
    try:
        reader.read()
    except (yaml.YAMLError, Mistakes):
        reader.lines.clear()  # the mistakes still have their paths


def _wording(name: str, mistakes: list[Mistake], lines: Lines) -> str:
    sentences = []
    for mistake in mistakes[:_SHOWN_MISTAKES]:
        enclosing = (mistake.place[:n] for n in range(len(mistake.place), -1, -1))
        line = next((f", line {lines[place]}" for place in enclosing if place in lines), "")
        sentences.append(f"{name}{line}: {mistake}")
    if len(mistakes) > _SHOWN_MISTAKES:
        least = "at least " if len(mistakes) >= MAX_MISTAKES else ""
        sentences.append(f"...and {least}{len(mistakes) - _SHOWN_MISTAKES} more.")
    return "\n".join([*sentences, "Nothing was changed."])
