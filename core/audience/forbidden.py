"""Attributes that are never learned or targeted: special-category data, and being a minor."""

import re
import unicodedata
from collections.abc import Collection

from core.audience.attributes import ADULT_YEARS, MINOR, read_age
from core.common.errors import UserError
from core.content.sensitive import is_sensitive_text

# Surveys' headings, without accents. Many are harmless in prose, so the lists for pages leave them out.
_WORDS = """races? racial raza raca razza ras rasa rasse ancestry tribe origine? origen herkunft black white
    faith beliefs? creed glauben? fe din ill sick bmi conditions? mental smokers? smoking salute saude
    party parti partito partido partij wahl union pid leaning left.?right liberal conservative
    trans straight"""
_BEGINNINGS = """race.?(?:group|cat|eth) skin nationalit[yae] nacionalid ethni etni denomination konfession
    confession church wyznan sickness handicap gezondheid zdrow saglik party.?(?:id|aff|pref|mem) partisan
    ideolog vot(?:e|ing|o) presvote orienta[tcz]ion orientac orientamento orientier seksual sessual
    рас[аыо] национальн этни религ вероисп здоров болезн полити парти ориентац"""
_PARTS = """relig ethnic health politi[ckqs] sexual medical disab diagnos pregnan lgbt
    人種 持病 支持政党 性的指向 인종 민족 종교 건강 정치 성적.?지향 دين عرق صحة سياس"""

# Two values of one set give away an attribute with a harmless name.
_TELLING_VALUES = (
    {"white", "caucasian", "black", "asian", "african american", "mixed race"},
    {"caucasian", "non caucasian", "other"},
    {"liberal", "conservative", "progressive", "moderate", "labour", "tory"},
    {"left", "centre", "center"},
    {"straight", "bi", "hetero", "homo"},
)
_COLOURS = {"red", "blue", "green", "silver", "grey", "gray"}
_AGE_NAMES = re.compile(r"\b(?:age|ages|aged|years old)\b")
_MINOR_NAMES = re.compile(r"(?:is )?(?:a )?(?:minor|teen|teenager|underage|adult|(?:under|over) ?18)")


def _folded(text: str) -> str:
    """In lower case, with no accents, and with spaces for punctuation."""
    letters = (c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return re.sub(r"[\W_]+", " ", unicodedata.normalize("NFC", "".join(letters))).replace("ı", "i").strip()


_SPECIAL = re.compile(
    r"(?<![^\W\d])(?:(?:{})(?![^\W\d])|{})|{}".format(
        *("|".join(listed.split()) for listed in (_WORDS, _BEGINNINGS, _PARTS))
    )
)


def check_attribute(name: str, values: Collection[str]) -> None:
    """Refuse an attribute of the operator's own, by its name or by its values."""
    words, answers = _folded(name), set(map(_folded, values))
    if (
        _SPECIAL.search(words)
        or any(is_sensitive_text(text, "en") for text in (name.replace("_", " "), *values))
        or (answers.isdisjoint(_COLOURS) and any(len(answers & each) > 1 for each in _TELLING_VALUES))
    ):
        raise UserError(
            f"The attribute {name!r} can't be learned: it or its values name race, religion, health, "
            "politics or sexuality. Leave it out."
        )
    if _MINOR_NAMES.fullmatch(words) or any(_means_a_minor(words, value) for value in values):
        raise UserError(f"The attribute {name!r} can't be learned: it singles out under-18s. Use `age`.")


def _means_a_minor(name: str, value: str) -> bool:
    """Small numbers count other things too, so the name must speak of age, or the range stop short of 18."""
    age = read_age(value)
    if age is None or age.band != MINOR:
        return False
    return bool(_AGE_NAMES.search(name)) or age.first < age.last == ADULT_YEARS - 1
