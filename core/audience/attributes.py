"""What can be predicted, and how people write it."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from core.content.sensitive import is_sensitive_text
from core.errors import Refusal

GENDER, AGE = "gender", "age"
GENDERS = ("female", "male")
MINOR = "under-18"
BANDS = (MINOR, "18-34", "35-49", "50+")
UNKNOWN = "unknown"

_LAST_YEARS = (17, 34, 49, 120)  # of each band
_TYPICAL_YEARS = (15, 26, 42, 63)
_OPEN_RANGE_YEARS = 26  # the width that a range such as 50+ is taken to have

_FEMALE = "f w female fem woman women girl lady feminine weiblich frau femme féminin mujer femenino feminino"
_MALE = "m h male man men boy guy masculine männlich mann homme masculin hombre masculino homem"
_GENDER_WORDS = dict.fromkeys(
    f"{_FEMALE} mulher donna femmina vrouw 女 女性".split(), "female"
) | dict.fromkeys(f"{_MALE} uomo maschio 男 男性".split(), "male")
_BAND_WORDS = {"teen": 0, "teenage": 0, "teenager": 0, "minor": 0, "young": 1, "youngadult": 1}
_BAND_WORDS |= {"midage": 2, "middleage": 2, "middleaged": 2, "elder": 3, "elderly": 3, "senior": 3}

_YEARS = re.compile(r"\b(?:aged?|old)\b|(?<![a-z])(?:years?|yrs?|y/?o|y|jahre|ans|años)\b\.?|岁|[\s_]")
_EXACT = re.compile(r"(\d{1,3})(?:[.,]\d+)?")
_RANGE = re.compile(r"(\d{1,3})(?:[-‐‑–—−~]|to|bis)(\d{1,3})")
_BELOW = re.compile(r"(?:<|under-?|below|lessthan|youngerthan)(\d{1,3})")
_UP_TO = re.compile(r"(?:<=|≤|upto)(\d{1,3})|(\d{1,3})(?:and|or|&)(?:under|younger|less)")
_ABOVE = re.compile(r"(?:>|over|above|olderthan)(\d{1,3})")
_FROM = re.compile(r"(?:>=|≥)(\d{1,3})|(\d{1,3})(?:\+|plus|(?:and|or|&)(?:over|older|above|up|more))")

_SPECIAL = re.compile(
    r"\b(?:races?|rac[ei]al\w*|raza|skin|ancestry|tribe|origin|faith|beliefs?|creed|denomination"
    r"|party|ideology|leaning|partisan\w*|union|orientation|trans|conditions?|ill|sick\w*|bmi|disabled)\b"
    r"|relig|ethnic|health|politi|sexual|medical|disab|diagnos|pregnan|lgbt"
)


class Age(NamedTuple):
    band: str
    years: float  # the middle of a range


def gender_reader(column: Collection[str]) -> Callable[[str], str | None]:
    """None stands for any other answer. Beside H, an M is Spanish or Portuguese for a woman."""
    letters = {text.lower() for text in column}
    known = _GENDER_WORDS | ({"m": "female"} if "h" in letters and "f" not in letters else {})
    return lambda text: known.get(re.sub(r"^cis(?:gender)?[\s-]*|\.$", "", text.lower()))


def read_age(text: str) -> Age | None:
    """None for what is no age, and for a range such as 45-54, which lies in two bands."""
    if (named := _BAND_WORDS.get(re.sub(r"\(.*\)|[\W_]", "", text.lower()))) is not None:
        return Age(BANDS[named], _TYPICAL_YEARS[named])
    span = _span(_YEARS.sub("", text.lower()))
    if span is None or not 0 <= span[0] <= span[1] <= _LAST_YEARS[-1] or span[1] == 0:
        return None
    first, last = (sum(years > end for end in _LAST_YEARS) for years in span)
    if first != last:
        return None
    middle = (span[0] + min(span[1], span[0] + _OPEN_RANGE_YEARS)) / 2
    return Age(BANDS[first], middle if span[0] else _TYPICAL_YEARS[0])


def _span(text: str) -> tuple[int, int] | None:
    if match := _EXACT.fullmatch(text):
        return int(match[1]), int(match[1])
    if match := _RANGE.fullmatch(text):
        return int(match[1]), int(match[2])
    if match := _BELOW.fullmatch(text):
        return 0, int(match[1]) - 1
    if match := _UP_TO.fullmatch(text):
        return 0, int(match[1] or match[2])
    if match := _ABOVE.fullmatch(text):
        return int(match[1]) + 1, _LAST_YEARS[-1]
    if match := _FROM.fullmatch(text):
        return int(match[1] or match[2]), _LAST_YEARS[-1]
    return None


def check_attribute(name: str, values: Collection[str]) -> None:
    """Refuse an attribute of the operator's own whose name or values are special-category data."""
    words = name.replace("_", " ")
    for text in (words, *sorted(values)):
        if _SPECIAL.search(words) or is_sensitive_text(text, "en"):
            raise Refusal(
                f"The attribute {name!r} can't be learned: {text!r} names race, religion, health, politics "
                "or sexuality. Leave it out."
            )
    if {"white", "black"} <= set(values) and {"asian", "mixed", "other"} & set(values):
        raise Refusal(f"The attribute {name!r} can't be learned: its values name races. Leave it out.")
