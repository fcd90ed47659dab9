"""What can be predicted, and how people write it."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

GENDER, AGE = "gender", "age"
GENDERS = ("female", "male")
MINOR = "under-18"
BANDS = (MINOR, "18-34", "35-49", "50+")
UNKNOWN = "unknown"

ADULT_YEARS = 18
YOUNGEST_YEARS = 13  # where a range such as "under 25" is taken to start
_LAST_YEARS = (ADULT_YEARS - 1, 34, 49, 120)  # of each band
_OPEN_RANGE_YEARS = 26  # the width that a range such as 50+ is taken to have

_FEMALE = """f w k female females fem woman women girl lady feminine she her ms mrs miss weiblich frau femme
    féminin feminin mujer femenino feminino mulher donna femmina femminile vrouw kvinna kvinne kvinde kobieta
    kadın ж жен женский женщина 女 女性 여 여성 여자"""
_MALE = """m h male males masc man men boy guy masculine he him mr männlich maennlich mann herr homme masculin
    hombre varón masculino homem uomo maschio maschile mand mężczyzna erkek
    м муж мужской мужчина 男 男性 남 남성 남자"""
_GENDER_WORDS = dict.fromkeys(_FEMALE.split(), "female") | dict.fromkeys(_MALE.split(), "male")
_GENDER_PREFIX = re.compile(r"\b(?:cis|trans)(?:gender)?")
_NAMED_AGES = {
    name: span
    for span, names in {
        "13-17": "teen teens teenage teenager teenagers minor underage",
        "18-34": "young youngadult",
        "35-49": "midage midaged middleage middleaged",
        "50+": "elder elderly senior",
    }.items()
    for name in names.split()
}

_YEARS = re.compile(
    r"\b(?:aged?|old)\b|(?<![a-z])(?:years?|yrs?|y/?o|y|jahre|ans|años)\b\.?|[岁歳]|(?<!\d)[\s_]+|[\s_]+(?![\s_\d])"
)
_EXACT = re.compile(r"(\d{1,3})(?:[.,]\d+)?")
_RANGE = re.compile(r"(\d{1,3})(?:[-‐‑–—−~_aà]|to|bis)(\d{1,3})")
_DECADE = re.compile(r"([1-9]0)(?:['’]?s|代)")
_BELOW = re.compile(r"(?:<|under-?|below|lessthan|youngerthan|unter|menosde|moinsde)(\d{1,3})")
_UP_TO = re.compile(r"(?:<=|≤|upto)(\d{1,3})|(\d{1,3})(?:and|or|&)(?:under|younger|less)")
_ABOVE = re.compile(r"(?:>|over|above|olderthan)(\d{1,3})")
_FROM = re.compile(r"(?:>=|≥)(\d{1,3})|(\d{1,3})(?:\+|plus|(?:and|or|&)(?:over|older|above|up|more))")


class Age(NamedTuple):
    """The years that an answer allows, both included."""

    first: int
    last: int

    @property
    def band(self) -> str | None:
        """None for a range such as 45-54, which lies in two."""
        return band_of(self.first) if band_of(self.first) == band_of(self.last) else None

    @property
    def years(self) -> float:
        return (self.first + self.last) / 2


def band_of(years: int) -> str:
    return BANDS[sum(years > end for end in _LAST_YEARS)]


def gender_reader(column: Collection[str]) -> Callable[[str], str | None]:
    """None stands for any other answer. Beside H alone, an M is Spanish or Portuguese for a woman."""
    answers = {text.lower().rstrip(".") for text in column}
    iberian = "h" in answers and answers.isdisjoint({"f", "w", "k", "female", "woman", "femme"})
    known = _GENDER_WORDS | ({"m": "female"} if iberian else {})

    def read(text: str) -> str | None:
        """Every word must agree, as in "F - Female"."""
        meant = {known.get(word) for word in re.findall(r"[^\W\d_]+", _GENDER_PREFIX.sub("", text.lower()))}
        return meant.pop() if len(meant) == 1 else None

    return read


def read_age(text: str) -> Age | None:
    """None for what is no age, and for a range such as 18+, which is too wide to say anything."""
    text = _NAMED_AGES.get(re.sub(r"\(.*\)|[\W_]", "", text.lower()), text.lower())
    span = _span(_YEARS.sub("", text))
    if span is None or not 0 <= span[0] <= span[1] <= _LAST_YEARS[-1] or span[1] == 0:
        return None
    first, last = span[0] or min(YOUNGEST_YEARS, span[1]), span[1]
    if BANDS.index(band_of(last)) - BANDS.index(band_of(first)) > 1:
        return None
    return Age(first, min(last, max(first, _LAST_YEARS[-2] + 1) + _OPEN_RANGE_YEARS))


def _span(text: str) -> tuple[int, int] | None:
    if match := _EXACT.fullmatch(text):
        return int(match[1]), int(match[1])
    if match := _RANGE.fullmatch(text):
        return int(match[1]), int(match[2])
    if match := _DECADE.fullmatch(text):
        return int(match[1]), int(match[1]) + 9
    if match := _BELOW.fullmatch(text):
        return 0, int(match[1]) - 1
    if match := _UP_TO.fullmatch(text):
        return 0, int(match[1] or match[2])
    if match := _ABOVE.fullmatch(text):
        return int(match[1]) + 1, _LAST_YEARS[-1]
    if match := _FROM.fullmatch(text):
        return int(match[1] or match[2]), _LAST_YEARS[-1]
    return None
