"""A banner's delivery rules as alternatives, each of which one `target` can say."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from itertools import groupby, product
from typing import Any, NamedTuple

from core.campaigns.rules import Target
from core.campaigns.schedule import WEEKDAYS
from core.common.forms import Mistakes, fill
from core.revive.account import NoEquivalent, Rule

MAX_ALTERNATIVES = 16
MAX_DEPTH = 4  # of rule sets within rule sets

_IS, _IS_NOT = ("==", "=~"), ("!=", "!~")
_DAY = timedelta(days=1)

Values = frozenset[tuple[str, str]]  # such as ("countries", "DE") or ("values.plan", "free")


def _by_key(values: Values) -> dict[str, list[str]]:
    return {key: [value for _, value in some] for key, some in groupby(sorted(values), lambda pair: pair[0])}


def _hours(starts: Iterable[int]) -> list[str]:
    runs = (list(run) for _, run in groupby(enumerate(sorted(starts)), lambda pair: pair[1] - pair[0]))
    return [f"{run[0][1]:02}:00-{run[-1][1] + 1:02}:00" for run in runs]


def _criteria(values: Values) -> dict[str, Any]:
    criteria: dict[str, Any] = {}
    for key, some in _by_key(values).items():
        if key.startswith("values."):
            criteria.setdefault("values", {})[key.removeprefix("values.")] = some
        elif key == "days":  # Revive's week begins on Sunday
            criteria[key] = [WEEKDAYS[day][:3] for day in sorted((int(each) - 1) % 7 for each in some)]
        else:
            criteria[key] = _hours(map(int, some)) if key == "hours" else some
    return criteria


class Clause(NamedTuple):
    """It holds where each key has one of its wanted values, and none has an excluded one."""

    wanted: Values = frozenset()
    excluded: Values = frozenset()
    first: date = date.min
    last: date = date.max

    def target(self) -> dict[str, Any]:
        return _criteria(self.wanted) | ({"exclude": _criteria(self.excluded)} if self.excluded else {})


def _both(one: Clause, other: Clause) -> Clause | None:
    """None if they never hold together."""
    ours, theirs = _by_key(one.wanted), _by_key(other.wanted)
    shared, in_both = ours.keys() & theirs.keys(), one.wanted & other.wanted
    if "urls" in shared and ours["urls"] != theirs["urls"]:
        raise NoEquivalent("two rules that a page's address must meet together")
    first, last = max(one.first, other.first), min(one.last, other.last)
    if first > last or shared - _by_key(in_both).keys():
        return None
    wanted = frozenset(pair for pair in one.wanted | other.wanted if pair[0] not in shared) | in_both
    return Clause(wanted, one.excluded | other.excluded, first, last)


def _either(one: Clause, other: Clause) -> Clause | None:
    """None unless one clause can say it."""
    same_keys = _by_key(one.wanted).keys() == _by_key(other.wanted).keys()
    if same_keys and one[1:] == other[1:] and len(_by_key(one.wanted ^ other.wanted)) <= 1:
        return one._replace(wanted=one.wanted | other.wanted)
    return Clause() if Clause() in (one, other) else None


def _merged(clauses: Iterable[Clause]) -> list[Clause]:
    merged: list[Clause] = []
    for clause in clauses:
        for place, earlier in enumerate(merged):
            if together := _either(earlier, clause):
                merged[place] = together
                break
        else:
            merged.append(clause)
    if len(merged) > MAX_ALTERNATIVES:
        raise NoEquivalent(f"delivery rules with over {MAX_ALTERNATIVES} alternatives")
    return merged


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _matching(key: str, values: Iterable[str], comparison: str) -> list[Clause]:
    pairs = frozenset((key, value) for value in values)
    if comparison not in _IS + _IS_NOT or not pairs:
        raise ValueError
    return [Clause(wanted=pairs) if comparison in _IS else Clause(excluded=pairs)]


def _times(key: str, count: int, text: str, comparison: str) -> list[Clause]:
    named = set(map(int, _items(text)))
    kept = named if comparison in _IS else set(range(count)) - named
    return _matching(key, map(str, kept), "==") if kept else []


def _dates(day: date, comparison: str) -> list[Clause]:
    before, after = Clause(last=day - _DAY), Clause(first=day + _DAY)
    return {
        "==": [Clause(first=day, last=day)],
        "!=": [before, after],
        "<": [before],
        "<=": [Clause(last=day)],
        ">": [after],
        ">=": [Clause(first=day)],
    }[comparison]


def _pattern(text: str, comparison: str) -> str:
    """Addresses are matched without their scheme, and without most of their query."""
    if re.search(r"[*?&=#]", text) or not text.strip():
        raise ValueError
    if comparison in ("==", "!="):
        return text
    return f"{text}*" if re.match(r"https?://|www\.", text, re.IGNORECASE) else f"*{text}*"


def _in_words(rule: Rule) -> str:
    name = " - ".join(rule.type.split(":")[-2:])
    return f"the delivery rule “{name} {rule.comparison} {rule.data[:100]}”"


class RuleReader:
    """What has no equivalent is noted in `problems`, and its alternative is left out or made narrower."""

    def __init__(self, rule_sets: Mapping[int, Sequence[Rule]], timezone: str) -> None:
        self._rule_sets, self._timezone = rule_sets, timezone
        self.problems: list[str] = []

    def alternatives(self, rules: Sequence[Rule], depth: int = 0) -> list[Clause]:
        """AND binds more tightly than OR."""
        runs: list[list[Rule]] = [[]]
        for place, rule in enumerate(rules):
            runs += [[]] if place and rule.logical.lower() == "or" else []
            runs[-1].append(rule)
        found: list[Clause] = []
        for run in runs:
            try:
                found = _merged([*found, *self._all_of([self._read(rule, depth) for rule in run])])
            except NoEquivalent as what:
                self.problems.append(str(what))
        return found

    def _all_of(self, each: Iterable[list[Clause]]) -> list[Clause]:
        found = [Clause()]
        for clauses in each:
            found = _merged(filter(None, (_both(*pair) for pair in product(found, clauses))))
        return found

    def _read(self, rule: Rule, depth: int) -> list[Clause]:
        try:
            clauses = self._clauses(rule, depth)
            for clause in clauses:
                fill(Target, clause.target())  # such as A1, which is no country
            return clauses
        except (ValueError, KeyError, OverflowError, Mistakes):
            raise NoEquivalent(_in_words(rule)) from None

    def _sets(self, text: str, depth: int) -> Iterator[list[Clause]]:
        if depth >= MAX_DEPTH:
            raise ValueError
        return (self.alternatives(self._rule_sets[int(id)], depth + 1) for id in _items(text))

    def _clauses(self, rule: Rule, depth: int) -> list[Clause]:
        kind, how, text = ":".join(rule.type.split(":")[-2:]).lower(), rule.comparison, rule.data
        if kind.startswith("time:"):
            text, _, zone = text.partition("@")
            if (zone or "UTC") != self._timezone:
                raise ValueError
        name, _, rest = text.partition("|")
        match kind, how:
            case "geo:country", _:
                return _matching("countries", _items(text.upper()), how)
            case "geo:subdivision1", _:
                return _matching("regions", (f"{name}-{each}".upper() for each in _items(rest)), how)
            case "geo:city", "==" | "=~":
                places = _matching("countries", [name.upper()], how), _matching("cities", _items(rest), how)
                return self._all_of(places)
            case "geo:city", _:
                return _matching("cities", _items(rest), how)
            case "client:language", "==" | "=~":  # Revive reads all of a browser's, and we the first
                return _matching("languages", _items(text), how)
            case "time:day", _:
                return _times("days", 7, text, how)
            case "time:hour", _:
                return _times("hours", 24, text, how)
            case "time:date", _:
                return _dates(date.fromisoformat(text), how)
            case "site:pageurl", _:
                return _matching("urls", [_pattern(text, how)], how)
            case "site:variable", "==" | "!=" if name and rest:
                return _matching(f"values.{name}", [rest], how)
            case "site:variable", "=~" if name and rest:
                self.problems.append(f"{_in_words(rule)}, which now needs the whole value")
                return _matching(f"values.{name}", [rest], how)
            case "site:source", "==" | "!=" if "*" not in text:
                return _matching("values.source", [text], how)
            case "site:channel", "==":
                return self._all_of(self._sets(text, depth))
            case "site:channel", "=~":
                return [clause for clauses in self._sets(text, depth) for clause in clauses]
        raise ValueError
