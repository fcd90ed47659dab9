"""What is kept of a page, and the weighted words of pages and ads."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum

import msgspec

from core.common.settings.content import ContentSettings
from core.content.markup import PageText
from core.content.sensitive import can_judge_page, can_judge_text, is_listed, is_sensitive_page
from core.content.word_index import WordIndex
from core.content.words import keywords as keywords_of
from core.content.words import language_of, stem, words

Bag = dict[str, float]

BODY_CHARACTERS = 200_000
FIELD_CHARACTERS = 500  # of the title, the description and the meta keywords
BODY_TERMS = 400
SPELLINGS = 60
# Below this many words and characters, a page with scripts is taken to get its text from them.
SHELL_WORDS, SHELL_LENGTH = 15, 100
NOTICE_WORDS = 60  # the most that a shell says when it asks for JavaScript, or has a frame


class Coverage(StrEnum):
    """How many of a page's words are known."""

    WHOLE = "whole"
    PART = "part"  # only the commonest were kept
    NONE = "none"  # there is no page, or only a shell
    OUTDATED = "outdated"  # stored by an earlier release, and waiting for `revise`


class Document(msgspec.Struct, frozen=True, kw_only=True):
    """A page as counts of stems, the commonest first."""

    title: str = ""
    language: str = "en"
    body_terms: dict[str, int] = {}
    title_terms: dict[str, int] = {}
    description_terms: dict[str, int] = {}
    keyword_terms: dict[str, int] = {}
    spellings: dict[str, str] = {}  # a readable word for each of the leading stems
    sensitive: bool = False  # it stays out of profiles
    judged: bool = True  # the word lists cover its language. If not, it counts as sensitive
    coverage: Coverage = Coverage.WHOLE


def analyse(page: PageText) -> Document:
    title, description = page.title[:FIELD_CHARACTERS], page.description[:FIELD_CHARACTERS]
    language = language_of(f"{title} {description} {page.body[:BODY_CHARACTERS]}", page.language)
    body_words = Counter(words(page.body[:BODY_CHARACTERS], language))
    all_words = body_words + Counter(words(page.margins[:BODY_CHARACTERS], language))
    judged = can_judge_page(all_words + Counter(words(title, language)), language, page.language)
    # Comments can make a page sensitive, but can't water a sensitive article down.
    readings = (body_words, all_words) if page.margins else (body_words,)
    sensitive = not judged or any(is_sensitive_page(title, each, language, each.total()) for each in readings)
    length = all_words.total()
    if _is_notice(all_words, length) or (page.has_empty_root and length < NOTICE_WORDS):
        body_words.clear()
    is_shell = not body_words or (page.has_scripts and length < SHELL_WORDS and len(page.body) < SHELL_LENGTH)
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
        sensitive=sensitive,
        judged=judged,
        coverage=Coverage.NONE if is_shell else Coverage.WHOLE,
    )


def _is_notice(body: Mapping[str, int], length: int) -> bool:
    """Whether a body only says that the page is loading, or needs JavaScript."""
    return (length < NOTICE_WORDS and 0 < body.get("javascript", 0) <= 3) or (
        length < 5 and "loading" in body
    )


def index_page(page: PageText, language: str) -> WordIndex:
    text = f"{page.title} {page.description} {page.keywords} {page.body} {page.margins}"
    return WordIndex.of(set(words(text, language)), language)


def index_document(document: Document) -> WordIndex:
    """For a page whose text is not at hand."""
    fields = document.body_terms, document.title_terms, document.description_terms, document.keyword_terms
    spelt = [*words(document.title, document.language), *document.spellings.values()]
    return WordIndex.of(spelt, document.language, [term for field in fields for term in field])


def revise(old: Document) -> Document:
    """Judge a document that an earlier release stored, as well as its stems allow."""
    language, title = old.language, Counter(words(old.title, old.language))
    body = {old.spellings.get(term, term): count for term, count in old.body_terms.items()}
    length = sum(body.values()) * 3 // 2  # with its stop words
    judged = can_judge_text(" ".join([*title, *body]), language)
    # Stems match fewer listed words than the text did, so a flag stays while any word bears it out.
    stays = old.sensitive and any(is_listed(word, language, True) for word in (*title, *body))
    sensitive = not judged or stays or is_sensitive_page(old.title, body, language, length)
    if length < SHELL_WORDS // 2 or _is_notice(body, length):
        coverage = Coverage.NONE
    else:
        coverage = Coverage.WHOLE if len(old.body_terms) < BODY_TERMS else Coverage.PART
    return msgspec.structs.replace(old, sensitive=sensitive, judged=judged, coverage=coverage)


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
