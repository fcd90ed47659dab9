"""Whether a text is about health, religion, politics, ethnicity or sexuality. Profiles leave those out."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import pairwise

from core.content.languages import language_code
from core.content.sensitive_words import AMBIGUOUS, SUBJECTS
from core.content.words import words

# Shares of a body's words, stop words included.
ABOUT_SHARE = 0.02
CONFIRMING_SHARE = 0.004  # when the title names such a subject; it may only be someone called Christian
LEAST_MENTIONS = 3
SHORT_BODY = 100  # words; too few to overrule a title


def is_sensitive_text(text: str, language: str) -> bool:
    """For a search, a title or the words of a URL, where one mention is enough."""
    code = language_code(language)
    found = words(text, code)
    return any(_is_listed(word, code) for word in found) or _has_phrase(found)


def is_sensitive_page(heading: str, body: Mapping[str, int], language: str) -> bool:
    """Whether a page is about such a subject, and doesn't merely mention it. `body` counts its words."""
    length = sum(body.values())
    mentions = sum(count for word, count in body.items() if _is_listed(word, language))
    if _has_phrase(words(heading, language)):
        return True
    if is_sensitive_text(heading, language):
        return length < SHORT_BODY or mentions >= CONFIRMING_SHARE * length
    return mentions >= max(LEAST_MENTIONS, ABOUT_SHARE * length)


def _has_phrase(found: list[str]) -> bool:
    return any(f"{first}_{second.removesuffix('s')}" in _phrases() for first, second in pairwise(found))


def _entries() -> list[str]:
    return [entry for subject in SUBJECTS for listed in subject.values() for entry in listed.split()]


def _unaccented(word: str) -> str:
    """URLs and hurried searches leave accents out."""
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))


@cache
def _phrases() -> frozenset[str]:
    return frozenset(entry for entry in _entries() if "_" in entry)


@cache
def _matchers(language: str) -> tuple[frozenset[str], tuple[str, ...], tuple[str, ...], re.Pattern[str]]:
    """Whole words, beginnings, endings and inner parts."""
    entries = _unaccented(" ".join([*_entries(), AMBIGUOUS.get(language, "")])).split()

    def shaped(open_start: bool, open_end: bool) -> tuple[str, ...]:
        return tuple(e.strip("*") for e in entries if (e[0] == "*", e[-1] == "*") == (open_start, open_end))

    whole = frozenset(word + ending for word in shaped(False, False) for ending in ("", "s"))
    return whole, shaped(False, True), shaped(True, False), re.compile("|".join(shaped(True, True)))


@lru_cache(maxsize=2**16)
def _is_listed(word: str, language: str) -> bool:
    whole, beginnings, endings, parts = _matchers(language)
    word = word if word.isascii() else _unaccented(word)
    return word in whole or word.startswith(beginnings) or word.endswith(endings) or bool(parts.search(word))
