"""The targeting dimensions. `Criteria` is their one table: the rules file, the spreadsheet, the form,
eligibility, the traffic counts and the forecast all follow from it.

To add one that describes the reader, such as a browser, give it an entry here, and put its fact into
`Client.facts` where requests are read.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Annotated, Literal, get_type_hints

from core.campaigns import places
from core.campaigns.records import Name, Record, Url, require
from core.common.urls import Site, parse_url

Facts = tuple[tuple[str, str], ...]  # of a reader, such as ("country", "DE")
Device = Literal["desktop", "mobile", "tablet"]


@dataclass(frozen=True)
class Dimension:
    scope: Literal["page", "reader", "slot"]
    subject: str  # what a rule is about, as in "It doesn't target this site"
    example: str = ""
    spelling: Callable[[str], str] = str  # in which values are compared
    problem: Callable[[str], str | None] = lambda value: None
    fact: str = ""  # of the reader, that it is matched against
    fact_spelling: Callable[[str], str] | None = None  # where it is not that of the values
    satisfied: Callable[[Mapping[str, str]], Iterable[str]] | None = None  # where it is not the fact itself
    counted: str = ".{0,40}"  # the part of a fact that traffic counts keep; a header may hold anything

    def matched_by(self, facts: Mapping[str, str]) -> Iterable[str]:
        """The values that a reader satisfies."""
        return self.satisfied(facts) if self.satisfied else facts.get(self.fact, "").split("|")


def _site_problem(site: str) -> str | None:
    is_site = parse_url(site if "://" in site else f"https://{site}")
    return None if is_site else f"{site!r} is not a site. Write it like example.org"


def _language_problem(tag: str) -> str | None:
    is_tag = re.fullmatch("[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*", tag)
    return None if is_tag else f"{tag!r} is not a language tag. Write a list like [de, pt-BR]."


def _country_problem(code: str) -> str | None:
    if code.upper() == "UK":
        return "the United Kingdom's code is GB."
    is_code = re.fullmatch("[A-Za-z]{2}", code)
    return None if is_code else f"{code!r} is not a two-letter country code. Write a list like [DE, AT]."


class Criteria(Record, frozen=True):
    sites: Annotated[
        tuple[Name, ...],
        Dimension("page", "this site", "example.org", lambda site: Site.parse(site).name, _site_problem),
    ] = ()
    placements: Annotated[
        tuple[Name, ...], Dimension("slot", "this placement", "sidebar, footer", str.lower)
    ] = ()
    urls: Annotated[tuple[Url, ...], Dimension("page", "this address", "/news/*")] = ()
    topics: Annotated[tuple[Name, ...], Dimension("page", "this page's topic", "jazz, 12")] = ()
    keywords: Annotated[tuple[Name, ...], Dimension("page", "this page's words", "guitar, sheet music")] = ()
    devices: Annotated[
        tuple[Device, ...], Dimension("reader", "this device", "", str.lower, fact="device")
    ] = ()
    languages: Annotated[
        tuple[Name, ...],
        Dimension(
            "reader",
            "this reader's language",
            "de, pt-BR",
            str.lower,
            _language_problem,
            fact="language",
            satisfied=lambda facts: accumulate(facts.get("language", "")[:40].split("-"), "{}-{}".format),
            counted=r"[a-z]{2,3}(-[a-z]{4})?(-[a-z]{2}|-\d{3})?\b",
        ),
    ] = ()
    countries: Annotated[
        tuple[Name, ...],
        Dimension(
            "reader", "this reader's country", "DE, AT", str.upper, _country_problem, "country", counted="..$"
        ),
    ] = ()
    regions: Annotated[
        tuple[Name, ...],
        Dimension(
            "reader",
            "this reader's region",
            "DE-BY, US-CA",
            str.upper,
            places.region_problem,
            fact="region",
            fact_spelling=places.region_fact,
        ),
    ] = ()
    cities: Annotated[
        tuple[Name, ...],
        Dimension(
            "reader",
            "this reader's city",
            "Munich, Portland (US-OR)",
            places.city_in_rule,
            places.city_problem,
            fact="city",
            fact_spelling=places.city_fact,
            satisfied=places.cities_matched,
        ),
    ] = ()
    values: dict[str, tuple[Name, ...]] = {}  # the publisher's own dimensions, sent with each slot

    def __post_init__(self) -> None:
        for key, dimension in DIMENSIONS.items():
            for value in getattr(self, key):
                problem = dimension.problem(value)
                require(problem is None, key, problem or "")


DIMENSIONS: dict[str, Dimension] = {
    key: hint.__metadata__[0]
    for key, hint in get_type_hints(Criteria, include_extras=True).items()
    if hasattr(hint, "__metadata__")
}
OF_READERS = {key: dimension for key, dimension in DIMENSIONS.items() if dimension.scope == "reader"}
OF_PLACES = {key: DIMENSIONS[key] for key in ("regions", "cities")}  # within a country
_BY_FACT = {dimension.fact: dimension for dimension in OF_READERS.values()}


def facts_of(**given: object) -> Facts:
    """Those of the given values that some dimension is matched against, in its spelling."""
    spelled = (
        (fact, (each.fact_spelling or each.spelling)(str(given[fact])))
        for fact, each in _BY_FACT.items()
        if given.get(fact)
    )
    return tuple((fact, value) for fact, value in spelled if value)


@lru_cache(maxsize=1024)
@lru_cache(maxsize=1024)
def apart_from_place(facts: Facts) -> tuple[Facts, Facts]:
    """A reader's facts without region and city, and those two with the country."""
    local = [each.fact for each in OF_PLACES.values()]
    place = tuple(each for each in facts if each[0] in ("country", *local))
    return tuple(each for each in facts if each[0] not in local), place


def countable(facts: Facts) -> Facts:
    found = ((fact, re.match(_BY_FACT[fact].counted, value)) for fact, value in facts)
    return tuple((fact, match[0]) for fact, match in found if match)
