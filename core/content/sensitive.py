"""Whether a text is about health, religion, politics, ethnicity or sexuality. Profiles leave those out."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from itertools import pairwise

from core.content.languages import is_foreign_tag, language_code, stop_list
from core.content.other_languages import is_other_language
from core.content.sensitive_words import HARMLESS, HARMLESS_AS_SPELT, WORDS
from core.content.words import unaccented, words

# Shares of a body's words, stop words included.
ABOUT_SHARE = 0.02
VARIED_SHARE, VARIED_WORDS = 0.015, 5  # less is enough when that many different words make it up
CONFIRMING_SHARE = 0.004  # when the title names such a subject; it may only be someone called Christian
LEAST_MENTIONS = 3
SHORT_BODY = 100  # words; too few to overrule a title

# Latin, Greek, Cyrillic, Arabic, Devanagari, kana and Han.
_LISTED_SCRIPT = re.compile("[\0-\u052f\u0600-\u06ff\u0900-\u097f\u1e00-\u1fff\u3005-\u30ff\u3400-\u9fff]")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})  # as German addresses spell them
_EVERYWHERE = "en", "zh", "ja"  # pages borrow English words, and a run of Han may be Chinese or Japanese


def is_sensitive_text(text: str, language: str) -> bool:
    """For a search, a title or the words of a URL. One mention is enough, and it may be in any language."""
    code = language_code(language)
    found = words(text, code)
    return any(is_listed(word, code, True) for word in found) or _has_phrase(found)


def is_sensitive_page(heading: str, body: Mapping[str, int], language: str, length: int) -> bool:
    """Whether a page is about such a subject, and doesn't merely mention it. `body` counts its words."""
    named = is_sensitive_text(heading, language)
    if named and (length < SHORT_BODY or _has_phrase(words(heading, language))):
        return True
    # A short page says too little to be sure of its language.
    counts = [count for word, count in body.items() if is_listed(word, language, length < SHORT_BODY)]
    if named:
        return sum(counts) >= CONFIRMING_SHARE * length
    share = VARIED_SHARE if len(counts) >= VARIED_WORDS else ABOUT_SHARE
    return sum(counts) >= max(LEAST_MENTIONS, share * length)


def can_judge_text(text: str, language: str) -> bool:
    """Whether the word lists cover a search or a title."""
    counts = Counter(words(text, language))
    if language not in WORDS or not (text.isascii() or _is_in_listed_scripts(counts)):
        return False
    return not is_other_language(counts, WORDS, least_words=2)


def can_judge_page(counts: Mapping[str, int], language: str, declared: str) -> bool:
    """Whether they cover a page. One in a language that we know nothing of has been read as another."""
    if language not in WORDS or not _is_in_listed_scripts(counts):
        return False
    if language in ("zh", "ja"):
        return True
    if is_other_language(counts, WORDS, least_words=3):
        return False
    length = sum(counts.values())
    common = sum(counts[word] for word in stop_list(language).intersection(counts) if len(word) > 1)
    if is_foreign_tag(declared):
        return common >= 0.2 * length
    accented = sum(count for word, count in counts.items() if not word.isascii())
    return length < 30 or common >= 0.05 * length or accented < 0.1 * length


def _is_in_listed_scripts(counts: Mapping[str, int]) -> bool:
    """By letters, since Thai has no spaces."""
    unlisted = sum(len(word) * n for word, n in counts.items() if not _LISTED_SCRIPT.match(word))
    return not unlisted or unlisted < 0.3 * sum(len(word) * n for word, n in counts.items())


class _WordList:
    def __init__(self, entries: Iterable[str]) -> None:
        spelt = {unaccented(entry) for entry in entries}

        def shaped(open_start: bool, open_end: bool) -> list[str]:
            return [e.strip("*") for e in spelt if (e[0] == "*", e[-1] == "*") == (open_start, open_end)]

        self._whole = frozenset(word + ending for word in shaped(False, False) for ending in ("", "s"))
        self._beginnings = frozenset(shaped(False, True))
        self._endings = tuple(shaped(True, False))
        self._parts = re.compile("|".join(shaped(True, True)) or "(?!)")

    def __contains__(self, word: str) -> bool:
        return (
            word in self._whole
            or not self._beginnings.isdisjoint([word[:end] for end in range(2, len(word) + 1)])
            or word.endswith(self._endings)
            or bool(self._parts.search(word))
        )


@cache
def _entries(language: str) -> list[str]:
    listed = " ".join(WORDS.get(language, {}).values()).split()
    return listed + [entry.translate(_UMLAUTS) for entry in listed] if language == "de" else listed


@cache
def _own(language: str) -> _WordList:
    return _WordList(entry.removeprefix("~") for entry in _entries(language))


@cache
def _borrowed(from_any: bool) -> _WordList:
    languages = WORDS if from_any else _EVERYWHERE
    return _WordList(entry for language in languages for entry in _entries(language) if entry[0] != "~")


@cache
def _phrases() -> frozenset[str]:
    return frozenset(unaccented(entry) for language in WORDS for entry in _entries(language) if "_" in entry)


_HARMLESS = _WordList(HARMLESS.split())


def _has_phrase(found: list[str]) -> bool:
    pairs = map("_".join, pairwise(map(unaccented, found)))
    return any(pair in _phrases() or pair.removesuffix("s") in _phrases() for pair in pairs)


@lru_cache(maxsize=2**16)
def is_listed(word: str, language: str, in_any_language: bool = False) -> bool:
    if word in HARMLESS_AS_SPELT:
        return False
    word = unaccented(word)
    return (word in _own(language) or word in _borrowed(in_any_language)) and word not in _HARMLESS
