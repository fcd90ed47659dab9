"""The magazine's articles and its advertisers' copy, read from the TOML files beside this module."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec

SECTION_SLUGS = ("music", "cycling", "cooking", "gardening", "astronomy", "photography")


@dataclass(frozen=True)
class Article:
    path: str
    section: str  # the slug
    title: str
    description: str
    keywords: tuple[str, ...]
    paragraphs: tuple[str, ...]


@dataclass(frozen=True)
class Section:
    slug: str
    title: str
    description: str
    articles: tuple[Article, ...]

    @property
    def path(self) -> str:
        return f"/{self.slug}/"


@dataclass(frozen=True)
class TextAd:
    id: str
    title: str
    text: str


@dataclass(frozen=True)
class Advert:
    """A fictional advertiser's landing page, and the ads that lead to it."""

    campaign: str  # a section's slug, or "house"
    name: str
    headline: str
    text: str
    ads: tuple[TextAd, ...]

    @property
    def path(self) -> str:
        return f"/shop/{self.campaign}"


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files("console.demo").joinpath(name).read_text(encoding="utf-8"))


def _section(slug: str) -> Section:
    table = _read(f"sections/{slug}.toml")
    written = tuple(
        Article(
            path=f"/{slug}/{entry['slug']}",
            section=slug,
            title=entry["title"],
            description=entry["description"],
            keywords=tuple(entry["keywords"]),
            paragraphs=tuple(" ".join(lines.split()) for lines in entry["body"].split("\n\n")),
        )
        for entry in table["articles"]
    )
    return Section(slug, table["title"], table["description"], written)


@cache
def sections() -> tuple[Section, ...]:
    return tuple(_section(slug) for slug in SECTION_SLUGS)


@cache
def articles() -> tuple[Article, ...]:
    return tuple(article for section in sections() for article in section.articles)


@cache
def adverts() -> tuple[Advert, ...]:
    return msgspec.convert(_read("shops.toml")["shops"], tuple[Advert, ...])


def search(query: str) -> list[Article]:
    """Articles in which every word of the query begins some word, those with the most mentions first."""
    wanted = set(_words(query))
    scores = {}
    for article in articles():
        words = _words(" ".join((article.title, article.description, *article.keywords, *article.paragraphs)))
        if wanted and all(any(word.startswith(start) for word in words) for start in wanted):
            scores[article] = sum(word.startswith(tuple(wanted)) for word in words)
    return sorted(scores, key=lambda article: -scores[article])


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
