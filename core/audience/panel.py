"""People with known attributes, what they visited, and the paper's filters."""

import re
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlencode

import msgspec
import numpy as np
from scipy import sparse

from core.audience.attributes import ADULT_YEARS, AGE, BANDS, GENDER, YOUNGEST_YEARS, band_of, read_age
from core.common.arrays import Floats, Ints
from core.common.errors import UserError
from core.common.settings.audience import AudienceSettings, Unit
from core.content.words import words

LEAST_USERS = 20  # with a value for an attribute
LEAST_CLASS = 5  # users with one value
SITE_WORDS = 400  # distinct, the commonest

_GOLDEN = 0.618034  # its multiples fill the unit interval evenly, and follow no period in a file's order

Bag = Mapping[str, int]

_PLAIN_NAME = re.compile(r"[^/?#]*\s|[^./:?]*#")  # how a name such as "Film #4" begins, and no address does
_ADDRESS = re.compile(r"(?:[a-z]+://)?(?:www\.)?([^/?#]*)([^?#]*)\??([^#]*)", re.IGNORECASE)


class Answers(msgspec.Struct, frozen=True):
    """What one member of the panel said."""

    values: dict[str, str]  # by attribute; a blank is absent. An age is a band, or a range across two.
    years: float | None = None  # the middle of a range

    @property
    def minor(self) -> bool:
        return self.years is not None and self.years < ADULT_YEARS


@dataclass(frozen=True)
class Histories:
    sites: list[str]
    visits: sparse.csr_array  # users x sites: the paper's R

    @classmethod
    def gather(cls, histories: Iterable[Mapping[str, float]]) -> "Histories":
        places: dict[str, int] = {}
        columns, counts, ends = array("i"), array("f"), array("i", [0])
        for history in histories:
            columns.extend([places.setdefault(site, len(places)) for site in history])
            counts.extend(history.values())
            ends.append(len(columns))
        parts = np.array(counts), np.array(columns), np.array(ends)
        return cls(list(places), sparse.csr_array(parts, shape=(len(ends) - 1, len(places))))

    def renamed(self, name: Callable[[str], str]) -> "Histories":
        """Sites that get the same name are merged."""
        sites, places = np.unique(np.array([*map(name, self.sites)], object), return_inverse=True)
        parts = (
            self.visits.data.copy(),
            places.astype(np.int32)[self.visits.indices],
            self.visits.indptr.copy(),
        )
        visits = sparse.csr_array(parts, shape=(self.visits.shape[0], len(sites)))
        visits.sum_duplicates()
        visits.eliminate_zeros()
        return Histories(sites.tolist(), visits)

    def without(self, sites: Collection[str]) -> "Histories":
        kept = [place for place, site in enumerate(self.sites) if site not in sites]
        return Histories([self.sites[place] for place in kept], self.visits[:, kept]) if sites else self

    def of_user(self, row: int) -> dict[str, float]:
        span = slice(*self.visits.indptr[row : row + 2])
        columns, counts = self.visits.indices[span].tolist(), self.visits.data[span].tolist()
        return {self.sites[column]: count for column, count in zip(columns, counts, strict=True)}


@dataclass(frozen=True)
class Labels:
    classes: tuple[str, ...]
    codes: Ints  # of each user's class, or -1
    amounts: Floats | None = None  # the quantity behind ordered classes, which says more than they do

    def sizes(self) -> dict[str, int]:
        return {name: int((self.codes == code).sum()) for code, name in enumerate(self.classes)}

    def take(self, rows: Ints) -> "Labels":
        return Labels(self.classes, self.codes[rows], None if self.amounts is None else self.amounts[rows])


@dataclass(frozen=True)
class Panel:
    histories: Histories
    bags: list[Bag]  # each site's words
    labels: dict[str, Labels]
    removed: dict[str, int]  # by the filters
    notes: list[str]

    def sizes(self) -> dict[str, int]:
        visits = self.histories.visits
        with_text = sum(map(bool, self.bags))
        return {
            "users": visits.shape[0],
            "sites": visits.shape[1],
            "rows": visits.nnz,
            "sites_with_text": with_text,
        }


def unit_name(site: str, unit: Unit, parameters: Collection[str]) -> str:
    """One spelling for a domain or a URL, cut down to the unit. Other query parameters may hold secrets."""
    if _PLAIN_NAME.match(site):
        return site.lower()
    match = _ADDRESS.match(site)
    assert match
    host, path = match[1].lower().rstrip("."), unquote(match[2])
    if unit == "domain":
        return host or path
    if unit == "section":
        first, slash, _ = path.lstrip("/").partition("/")
        path = f"/{first}" if slash or "." not in first else ""
    query = urlencode(
        sorted(pair for pair in parse_qsl(match[3]) if pair[0] in parameters and unit == "page")
    )
    return (host + path.rstrip("/") or "/") + (query and f"?{query}")


def bag_of(text: str) -> Bag:
    return dict(Counter(word for word in words(text, "") if not word.isdigit()).most_common(SITE_WORDS))


def chosen_text(parts: Mapping[str, str], tags: Collection[str]) -> str:
    """A site's text as it was given, or else that of the chosen tags."""
    return parts.get("text") or " ".join(parts.get(tag, "") for tag in tags)


def assemble(
    answers: Sequence[Answers], histories: Histories, bags: Mapping[str, Bag], settings: AudienceSettings
) -> Panel:
    """Filter in the paper's order. `answers` go with the rows of `histories`."""
    visits = histories.visits.copy()
    busy = visits.sum(axis=0) >= settings.least_traffic
    rare = (visits.data < settings.least_visits) & busy[visits.indices]
    wordy = np.array(
        [sum(bags.get(site, {}).values()) >= settings.least_words for site in histories.sites], bool
    )
    visits.data[rare | ~(busy & wordy)[visits.indices]] = 0
    visits.eliminate_zeros()
    users = np.flatnonzero(np.diff(visits.indptr) >= settings.least_history)
    removed = {
        "sites_under_least_traffic": int((~busy).sum()),
        "rows_under_least_visits": int(rare.sum()),
        "sites_under_least_words": int((busy & ~wordy).sum()),
        "users_under_least_history": len(answers) - len(users),
    }
    visits = visits[users]
    columns = np.flatnonzero(np.bincount(visits.indices, minlength=visits.shape[1]))
    sites = [histories.sites[column] for column in columns]
    kept = [answers[user] for user in users.tolist()]
    labels, notes = {}, list[str]()
    for name in dict.fromkeys([GENDER, AGE, *(name for each in kept for name in each.values)]):
        if found := _labels(name, kept, notes):
            labels[name] = found
    if not labels:
        filters = ", ".join(f"{count:,} {what.replace('_', ' ')}" for what, count in removed.items() if count)
        raise UserError(
            f"{len(kept):,} of the panel's {len(answers):,} users have visits, and nothing can be learned. "
            + " ".join([*notes, f"The filters removed {filters}." if filters else ""]).strip()
        )
    left = Histories(sites, visits[:, columns])
    return Panel(left, [bags.get(site, {}) for site in sites], labels, removed, notes)


def _bands(answers: Sequence[Answers], notes: list[str]) -> list[str]:
    """Those who gave a range across two bands are spread evenly over its years.

    Leaving them out would lose much of a survey, and skew the panel's make-up and so every probability.
    Ranges such as 16-24 can't teach what a minor looks like, so on their own they count as adults.
    """
    youngest = 0 if sum(each.minor for each in answers) >= LEAST_CLASS else ADULT_YEARS
    bands, spread = [each.values.get(AGE, "") for each in answers], Counter[str]()
    for user, text in enumerate(bands):
        if text and text not in BANDS and (age := read_age(text)):
            spread[text] += 1
            years = range(max(age.first, youngest), age.last + 1)
            bands[user] = band_of(years[int(spread[text] * _GOLDEN % 1 * len(years))])
    if spread:
        examples = ", ".join(text for text, _ in spread.most_common(5))
        notes.append(
            f"age: {spread.total():,} users gave a range across two bands ({examples}), and were shared "
            "between them. Their bands are guesses, in the scores too."
        )
    return bands


def _labels(name: str, answers: Sequence[Answers], notes: list[str]) -> Labels | None:
    values = _bands(answers, notes) if name == AGE else [each.values.get(name, "") for each in answers]
    counts = Counter(filter(None, values))
    ordered = [band for band in BANDS if band in counts] if name == AGE else sorted(counts)
    classes = tuple(value for value in ordered if counts[value] >= LEAST_CLASS)
    if len(classes) < 2 or sum(counts[value] for value in classes) < LEAST_USERS:
        notes.append(f"{name} needs {LEAST_USERS} users, and two values with {LEAST_CLASS} users each.")
        return None
    if few := [value for value in ordered if value not in classes]:
        notes.append(f"{name}: left out for having under {LEAST_CLASS} users: {', '.join(few[:10])}.")
    places = {value: place for place, value in enumerate(classes)}
    years = (
        np.array([max(each.years or 0, YOUNGEST_YEARS) for each in answers], float) if name == AGE else None
    )
    return Labels(classes, np.array([places.get(value, -1) for value in values]), years)
