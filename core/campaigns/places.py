"""Regions and cities, as rules and readers' facts spell them.

A reader's `region` and `city` facts may each hold several names, parted by `|`: London is in both GB-ENG and
GB-LND, and a GeoIP file calls one city both Munich and München.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping

_REGION = re.compile("[A-Za-z]{2}-[A-Za-z0-9]{1,3}")
_WITHIN = re.compile(r"(.+?)\s*(?:\(|, ?)([A-Za-z]{2}(?:-[A-Za-z0-9]{1,3})?)\)?")
_WITHOUT_ACCENT = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "\N{LATIN SMALL LETTER DOTLESS I}": "i", "æ": "ae", "œ": "oe"}
)
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_MAX_NAMES, _MAX_LENGTH = 12, 60


def _plain(name: str) -> str:
    """Without case, accents or punctuation."""
    letters = unicodedata.normalize("NFKD", name.casefold().translate(_WITHOUT_ACCENT))
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return " ".join(re.findall(r"[^\W_]+", re.sub("['\N{RIGHT SINGLE QUOTATION MARK}]", "", unaccented)))


def city_in_rule(text: str) -> str:
    """`São Paulo` gives `sao paulo`, and `Portland (us-or)` gives `portland (US-OR)`."""
    within = _WITHIN.fullmatch(text.strip())
    return f"{_plain(within[1])} ({within[2].upper()})" if within else _plain(text)


def city_problem(text: str) -> str | None:
    return None if _plain(text) else f"{text!r} is not a city. Write a list like [Munich, Portland (US-OR)]."


def region_problem(code: str) -> str | None:
    if code.upper().startswith("UK-"):
        return "the United Kingdom's regions begin with GB, as in GB-SCT."
    if _REGION.fullmatch(code):
        return None
    return f"{code!r} is not a region's ISO 3166-2 code. Write a list like [DE-BY, US-CA]."


def region_fact(text: str) -> str:
    return "|".join(filter(_REGION.fullmatch, text.upper().split("|")[:_MAX_NAMES]))


def city_fact(text: str) -> str:
    names = [name[:_MAX_LENGTH].lower() for name in text.split("|")[:_MAX_NAMES]]
    spellings = (_plain(each) for name in names for each in (name, name.translate(_UMLAUTS)))
    return "|".join(dict.fromkeys(filter(None, spellings)))


def cities_matched(facts: Mapping[str, str]) -> Iterator[str]:
    """All the ways in which a rule may name a reader's city."""
    regions = [region for region in facts.get("region", "").split("|") if region]
    around = {facts.get("country", ""), *regions, *(region[:2] for region in regions)} - {""}
    for name in filter(None, facts.get("city", "").split("|")):
        yield name
        yield from (f"{name} ({each})" for each in around)
