"""What is kept of a page, and the weighted words of pages and ads."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec

from core.content.markup import PageText
from core.content.sensitive import is_sensitive_page
from core.content.settings import ContentSettings
from core.content.words import keywords as keywords_of
from core.content.words import language_of, stem, words

Bag = dict[str, float]

BODY_CHARACTERS = 200_000
FIELD_CHARACTERS = 500  # of the title, the description and the meta keywords
BODY_TERMS = 400
SPELLINGS = 60


class Document(msgspec.Struct, frozen=True, kw_only=True):
    """A page as counts of stems, the commonest first."""

    title: str = ""
    language: str = "en"
    body_terms: dict[str, int] = {}
    title_terms: dict[str, int] = {}
    description_terms: dict[str, int] = {}
    keyword_terms: dict[str, int] = {}
    spellings: dict[str, str] = {}  # a readable word for each of the leading stems
    sensitive: bool = False


def analyse(page: PageText) -> Document:
    title, description = page.title[:FIELD_CHARACTERS], page.description[:FIELD_CHARACTERS]
    language = language_of(f"{title} {description} {page.body[:BODY_CHARACTERS]}", page.language)
    body_words = Counter(words(page.body[:BODY_CHARACTERS], language))
    body: dict[str, int] = {}
    spellings: dict[str, str] = {}
    for word, count in body_words.most_common():
        if term := stem(word, language):
            body[term] = body.get(term, 0) + count
            spellings.setdefault(term, word)
    leading = Counter(body).most_common(BODY_TERMS)
    named = {stem(word, language): word for word in words(f"{title} {description}", language)}
    named.pop("", None)
    return Document(
        title=title,
        language=language,
        body_terms=dict(leading),
        title_terms=_counted(title, language),
        description_terms=_counted(description, language),
        keyword_terms=_counted(page.keywords[:FIELD_CHARACTERS], language),
        spellings=named | {term: spellings[term] for term, _ in leading[:SPELLINGS]},
        sensitive=is_sensitive_page(title, body_words, language),
    )


def page_bag(document: Document, settings: ContentSettings) -> Bag:
    """The paper's term frequency: body + α title + β description + γ meta keywords."""
    bag: Bag = dict(document.body_terms)
    _add(bag, document.title_terms, settings.title_weight)
    _add(bag, document.description_terms, settings.description_weight)
    _add(bag, document.keyword_terms, settings.keywords_weight)
    return bag


def ad_bag(
    title: str,
    text: str,
    keywords: Sequence[str],
    landing: Document | None,
    language: str,
    settings: ContentSettings,
) -> Bag:
    """An ad's words, weighted like a page's. Its landing page is scaled so that length can't drown them."""
    own = Document(
        title_terms=_counted(title, language),
        description_terms=_counted(text, language),
        keyword_terms=_counted(", ".join(keywords), language),
    )
    bag = page_bag(own, settings)
    if landing and (landed := page_bag(landing, settings)):
        scale = math.hypot(*bag.values()) / math.hypot(*landed.values()) if bag else 1
        _add(bag, landed, settings.landing_weight * scale)
    return bag


def _counted(text: str, language: str) -> dict[str, int]:
    return dict(Counter(keywords_of(text, language)).most_common())


def _add(bag: Bag, terms: Mapping[str, float], weight: float) -> None:
    if weight > 0:
        for term, count in terms.items():
            bag[term] = bag.get(term, 0) + weight * count
