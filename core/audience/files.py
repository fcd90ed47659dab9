"""Reading the three tables: the panel, its visits, and the sites' text."""

import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain, islice
from typing import get_args

import numpy as np
from scipy import sparse

from core.audience.attributes import AGE, GENDER, gender_reader, read_age
from core.audience.forbidden import check_attribute
from core.audience.panel import Answers, Histories
from core.common.cells import number_reader
from core.common.columns import HOW_TO_MAP, Layout, column_name
from core.common.errors import UserError
from core.common.settings.audience import Tag
from core.common.tables import File, read_table

MAX_VALUES = 20  # of an attribute
MAX_VISITS = 10**9
PART_CHARACTERS = 50_000
PARTS = ("text", *get_args(Tag), "category")

Parts = dict[str, str]  # a site's text, by the names in `PARTS`

_NO_ANSWER = frozenset(
    {"", "-", "–", "?", "na", "n/a", "#n/a", "nan", "null", "unknown", "prefer not to say"}
)
_LAST_CODE = 9  # a column of ages that stops here numbers the survey's own bands
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*", re.ASCII)


_USER = (
    "user_id",
    "visitor",
    "visitor_id",
    "respondent",
    "respondent_id",
    "panelist_id",
    "member_id",
    "uid",
    "id",
)
_SITE = ("url", "domain", "website", "page", "page_url", "host")

VISITS = Layout(
    {"user": _USER[:-1], "site": _SITE, "visits": ("visit_count", "count", "page_views", "views", "hits")},
    required=("user", "site"),
)
SITES = Layout({"site": _SITE} | dict.fromkeys(PARTS, ()) | {"text": ("content", "description")}, ["site"])


def _own(attributes: Sequence[str]) -> list[str]:
    return [name for name in map(column_name, attributes) if name not in (GENDER, AGE)]


def panel_layout(attributes: Sequence[str]) -> Layout:
    usual = {
        "user": _USER,
        GENDER: ("sex", "geschlecht", "sexe", "sexo"),
        AGE: ("age_group", "age_range", "age_band", "age_years", "alter", "âge", "edad"),
    }
    return Layout(usual | dict.fromkeys(_own(attributes), ()), ["user", *_own(attributes)])


def _plain(answer: str) -> str:
    return unicodedata.normalize("NFKC", answer)


def read_panel(file: File, attributes: Sequence[str], notes: list[str]) -> dict[str, Answers]:
    """Each user's answers. Those that fit no class count as blanks, and are told of in `notes`."""
    own = _own(attributes)
    for name in own:
        check_attribute(name, ())
    table = read_table(file, panel_layout(attributes), notes)
    rows = list(table.rows())
    if not own and not {GENDER, AGE} & set(table.header.keys):
        raise UserError(
            f"{file.name} has neither a `gender` nor an `age` column. Add one, or map one {HOW_TO_MAP}."
        )
    genders = {_plain(row.cells.get(GENDER, "")) for row in rows}
    gender = gender_reader(genders)
    if any(text.isdigit() for text in genders) and not any(map(gender, genders)):
        raise UserError(
            f"{file.name} gives gender as numbers, which surveys use both ways. Write male or female."
        )
    ages = {age for text in {row.cells.get(AGE, "") for row in rows} if (age := read_age(text))}
    if ages and max(age.last for age in ages) <= _LAST_CODE:
        raise UserError(f"{file.name} gives age as codes. Write years, or ranges such as 25-34.")
    members: dict[str, Answers] = {}
    unfit: dict[str, Counter[str]] = defaultdict(Counter)
    for line, cells in rows:
        said = {
            n: _plain(cells[n]) for n in (GENDER, AGE, *own) if cells.get(n, "").lower() not in _NO_ANSWER
        }
        age = read_age(said.get(AGE, ""))
        read = {GENDER: gender(said.get(GENDER, "")), AGE: age and (age.band or said[AGE].lower())}
        values = {name: value for name, text in said.items() if (value := read.get(name, text.lower()))}
        for name in said.keys() - values.keys():
            unfit[name][said[name][:30]] += 1
        if not cells["user"]:
            unfit["user"][""] += 1
            continue
        before = members.get(cells["user"], Answers({}))
        if before.values | values != values | before.values:
            raise UserError(
                f"{file.name}, line {line}: this user is listed before, with other answers. Keep one."
            )
        members[cells["user"]] = Answers(before.values | values, age.years if age else before.years)
    for name, texts in unfit.items():
        examples = ", ".join(repr(text) for text, _ in texts.most_common(5))
        notes.append(f"{file.name}: {texts.total():,} rows have no usable {name}, such as {examples}.")
    for name in own:
        found = {answers.values[name] for answers in members.values() if name in answers.values}
        if len(found) > MAX_VALUES:
            raise UserError(
                f"{file.name}: {name} has {len(found):,} values. Group them into {MAX_VALUES} at most."
            )
        check_attribute(name, found)
    if not members:
        raise UserError(f"{file.name} lists no users.")
    return members


def read_users(file: File) -> list[str]:
    """Everyone who has a row in a file of visits."""
    header, records, _ = read_table(file, VISITS, [])
    place = header.keys.index("user")
    return list(dict.fromkeys(cells[place] for _, cells in records if cells[place]))


def read_visits(file: File, users: Collection[str], notes: list[str]) -> Histories:
    """The histories of `users`, in their order. Without a `visits` column, each row is one visit."""
    header, records, ignored = read_table(file, VISITS, notes)
    names, first = header.keys, list(islice(records, 20))
    for heading in ignored if first and "visits" not in names else ():
        place = header.headings.index(heading)
        if heading not in file.columns and all(re.fullmatch(r"\d{1,6}", row[place]) for _, row in first):
            raise UserError(f"{file.name} has no `visits` column. Is it {heading!r}? Map it {HOW_TO_MAP}.")
    user_at, site_at = names.index("user"), names.index("site")
    count_at = names.index("visits") if "visits" in names else None
    places = {user: place for place, user in enumerate(users)}
    sites: dict[str, int] = {}
    first_lines: dict[str, int] = {}  # of each way in which a count is written
    rows, columns, lines = array("i"), array("i"), array("i")
    strangers = blanks = 0
    for line, cells in chain(first, records):
        row, site = places.get(cells[user_at]), cells[site_at]
        count = "1" if count_at is None else cells[count_at]
        if row is None:
            strangers += 1
        elif not site or (count not in first_lines and count.lower() in _NO_ANSWER):
            blanks += 1
        else:
            rows.append(row)
            columns.append(sites.setdefault(site, len(sites)))
            lines.append(first_lines.setdefault(count, line))
    if not rows:
        hint = "Its sites or counts are blank." if blanks else "Do both files use the same ids?"
        raise UserError(f"{file.name} has no visits by the panel's users. {hint}")
    for number, what in ((strangers, "name no user of the panel"), (blanks, "lack a site or a count")):
        if number:
            notes.append(f"{file.name}: {number:,} rows {what}.")
    counts = np.array(_counts(file.name, first_lines, header.separator), np.float32)
    entries = counts[np.searchsorted(list(first_lines.values()), lines)]
    visits = sparse.csr_array((entries, (np.array(rows), np.array(columns))), shape=(len(places), len(sites)))
    return Histories(list(sites), visits)


def _counts(name: str, first_lines: Mapping[str, int], separator: str) -> list[float]:
    """Visits are whole, so beside plain numbers 1,234 and 1.234 are both over a thousand."""
    number, plain = number_reader(first_lines, separator), any(text.isdigit() for text in first_lines)
    counts = []
    for text, line in first_lines.items():
        try:
            count = number(re.sub("[.,]", "", text) if plain and _THOUSANDS.fullmatch(text) else text)
            if not 0 <= count <= MAX_VISITS:
                raise ValueError(f"{text!r} is not a count of visits")
        except ValueError as error:
            raise UserError(f"{name}, line {line}: {error}.") from None
        counts.append(float(count))
    return counts


def read_sites(file: File, name: Callable[[str], str], notes: list[str] | None = None) -> dict[str, Parts]:
    """Each site's text, under its `name`. Rows about one site are joined."""
    table = read_table(file, SITES, [] if notes is None else notes)
    given = [part for part in PARTS if part in table.header.keys]
    if not given and (others := [heading for heading in table.ignored if heading not in file.columns]):
        raise UserError(f"{file.name} has no `text` column. Is it {others[0]!r}? Map it {HOW_TO_MAP}.")
    sites: dict[str, Parts] = {}
    for site, *texts in dict.fromkeys(tuple(row.cells[c] for c in ("site", *given)) for row in table.rows()):
        if site:
            parts = sites.setdefault(name(site), {})
            for part, text in zip(given, texts, strict=True):
                if text:
                    parts[part] = f"{parts.get(part, '')}\n{text}".lstrip()[:PART_CHARACTERS]
    return sites
