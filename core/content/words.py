"""From text to keywords. Any thread may call these."""

import re
import unicodedata
import zlib
from collections import Counter
from functools import lru_cache

import Stemmer

from core.content.languages import OTHER_SCRIPTS, STEMMERS, language_code, likeliest_language, stop_list

KEYWORD_IDS = 2**31 - 1

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\u3005"
_HIRAGANA = "\u3041-\u3096"
_KATAKANA = "\u30a1-\u30fa\u30fc"
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff\u0e31-\u0e4e"  # not in \w

# Words are cut at 40 letters, which bounds what documents and caches hold.
_ASCII_WORD = re.compile(r"[a-z0-9]{1,40}")
_ASCII_RUN = re.compile(r"[a-z0-9_]{1,40}")  # what `_WORD` finds in such text, sooner
_WORD = re.compile(rf"[\w{_MARKS}]{{1,40}}")
# Names such as C++, C# and .NET, which example.net is not.
_SYMBOL_NAME = re.compile(
    r"((?<![a-z0-9])(?:[cg]\+\+|[a-gj]#(?![a-z]))|(?:(?<![a-z0-9.])|(?<=\basp)|(?<=\bvb))\.net(?![a-z]))"
)
_ACCENT = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans({"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ı": "i"})
_UNSPACED = re.compile(f"([{_HAN}]+|[{_HIRAGANA}]+|[{_KATAKANA}]{{1,40}})")
_IS_UNSPACED = re.compile(f"[{_HAN}{_HIRAGANA}{_KATAKANA}]")
_IS_HAN = re.compile(f"[{_HAN}]")
_IS_HIRAGANA = re.compile(f"[{_HIRAGANA}]")
_NUMBER = re.compile(r"\d+(?:st|nd|rd|th|s)?")
_INVISIBLE = re.compile("[\u00ad\u200d\u2060\ufeff]")  # such as the soft hyphens inside long German words

_GRAMMAR_TAGS = frozenset("cdefmopqruy")  # jieba's conjunctions, adverbs, numerals, pronouns and particles
_FRENCH_ELISIONS = frozenset(("aujourd", "hui", "jusqu", "lorsqu", "puisqu", "quelqu", "qu"))
_STEMMERS = {code: name for code, name in STEMMERS.items() if name in Stemmer.algorithms()}


def keywords(text: str, language: str = "en") -> list[str]:
    """The stems of a text's words, in order, without stop words."""
    code = language_code(language)
    return [found for word in words(text, code) if (found := stem(word, code))]


def keyword_id(stem: str) -> int:
    """A 31-bit hash, the same in every process and release."""
    return zlib.crc32(stem.encode("utf-8", "surrogatepass")) % KEYWORD_IDS


def words(text: str, language: str) -> list[str]:
    """A text's words in lower case. The script says how each stretch is split, so mixed text works."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).replace("İ", "i").replace("_", " ")
    text = text.lower()
    if "++" not in text and "#" not in text and ".net" not in text:
        return _split(text, language)
    parts = enumerate(_SYMBOL_NAME.split(text))
    return [word for place, part in parts for word in ([part] if place % 2 else _split(part, language))]


def unaccented(word: str) -> str:
    """URLs, searches and rules often leave accents out."""
    if word.isascii():
        return word
    bare = _ACCENT.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def is_han(word: str) -> bool:
    return bool(_IS_HAN.match(word))


def _split(text: str, language: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text)
    if not _IS_UNSPACED.search(text):
        return _WORD.findall(text)
    japanese = language == "ja" or _is_japanese(text)
    found: list[str] = []
    for place, run in enumerate(_UNSPACED.split(text)):
        if place % 2 == 0:
            found += _WORD.findall(run)
        elif _IS_HAN.match(run):
            found += _pairs(run) if japanese else _chinese_words(run)
        elif not _IS_HIRAGANA.match(run):  # hiragana is mostly grammar, and a run of katakana is a word
            found.append(run.removesuffix("ー") if len(run) > 3 else run)  # long words are spelt both ways
    return found


@lru_cache(maxsize=2**16)
def stem(word: str, language: str) -> str:
    """The keyword for one of `words`, or "" when it says nothing about a subject."""
    if _NUMBER.fullmatch(word):
        return ""
    if is_han(word):
        return "" if word in stop_list("zh") or word in stop_list("ja") else word
    if language == "fr" and word in _FRENCH_ELISIONS:
        return ""
    if language in OTHER_SCRIPTS and word < "\u0250":
        language = "en"
    if len(word) < 2 or word.casefold() in stop_list(language):
        return ""
    if language not in _STEMMERS:
        return word
    stemmed: str = Stemmer.Stemmer(_STEMMERS[language], 0).stemWord(word)  # threads can't share a stemmer
    return stemmed


def language_of(text: str, declared: str) -> str:
    """The language of a page, from its script, its stop words and the tag that it declares."""
    sample, code = text[:2000], language_code(declared)
    if sample.isascii():
        return likeliest_language(Counter(_ASCII_RUN.findall(sample.lower())), code)
    if _is_japanese(sample):
        return "ja"
    spaced = Counter(_WORD.findall(_UNSPACED.sub(" ", sample).lower()))
    if len(_IS_HAN.findall(sample)) > spaced.total() / 2:
        return "ja" if code == "ja" else "zh"
    return likeliest_language(spaced, code)


def _is_japanese(text: str) -> bool:
    """Chinese may quote a little kana. Japanese is full of it."""
    hiragana = len(_IS_HIRAGANA.findall(text))
    return hiragana > 0 and hiragana > len(_IS_HAN.findall(text)) / 10


def _pairs(kanji: str) -> list[str]:
    """Most Japanese compounds are built of two-character words."""
    return [kanji[start : start + 2] for start in range(max(len(kanji) - 1, 1))]


def _chinese_words(run: str) -> list[str]:
    """The words that carry meaning. A lone character does so only as a noun, like 茶 or 猫."""
    import rjieba  # its dictionary is large, and most sites never need it

    return [
        word
        for word, tag in rjieba.tag(run)
        if (tag[0] not in _GRAMMAR_TAGS if len(word) > 1 else tag[0] == "n" or word == run)
    ]
