"""What is known about each language: its stemmer and its stop words."""

from collections.abc import Mapping
from functools import cache

import stop_words

STEMMERS = {
    "ar": "arabic",
    "ca": "catalan",
    "cs": "czech",
    "da": "danish",
    "de": "german",
    "el": "greek",
    "en": "english",
    "es": "spanish",
    "fi": "finnish",
    "fr": "french",
    "hi": "hindi",
    "hu": "hungarian",
    "id": "indonesian",
    "it": "italian",
    "nb": "norwegian",
    "nl": "dutch",
    "pl": "polish",
    "pt": "portuguese",
    "ro": "romanian",
    "ru": "russian",
    "sv": "swedish",
    "tr": "turkish",
}

# In these, a word in Latin letters is read as English.
OTHER_SCRIPTS = frozenset({"ar", "bg", "el", "fa", "gu", "he", "hi", "ja", "ko", "ru", "uk", "zh"})

# These join words without a space, as in "Verkehrsunfall".
COMPOUNDING = frozenset({"da", "de", "fi", "hu", "nb", "nl", "sv"})

_KNOWN = frozenset(stop_words.LANGUAGE_MAPPING)
_GUESSED = ("en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "pl", "ru")
_ALSO_GUESSED = ("ar", "bg", "ca", "cs", "el", "fa", "fi", "hi", "hu", "id", "ro", "sk", "tr", "uk", "vi")

# The packaged English list drops subjects such as "computer", "home" and "web", so this one replaces it.
_ENGLISH = """
    about above according across actually after again against ago all almost along already also although
    always am among an and another any anyone anything are aren around as at away be became because become
    becomes been before being below best better between both but by called came can cannot come comes could
    couldn did didn do does doesn doing don done down due during each either else enough especially etc even
    ever every everyone everything few first five for four from further get gets getting give given gives go
    goes going got had hadn has hasn have haven having he her here hers herself him himself his how however
    http https if in include included includes including instead into is isn it its itself just known last
    later least less let like ll made make makes making many may me might more most mostly much must my myself
    near nearly need needs neither never new next no none nor not nothing now of off often on once one only
    onto or other others otherwise our ours ourselves out over own per perhaps please quite rather re really
    said same say says see seem seems seen several shall she should shouldn since so some someone something
    sometimes still such take taken takes than that the their theirs them themselves then there therefore
    these they this those though three through throughout thus to together too took toward towards two under
    unless until up upon us use used uses using usually various ve very via want was wasn way we well went
    were weren what whatever when where whereas whether which while who whom whose why will with within
    without would wouldn www yes yet you your yours yourself
"""

_ADDED = {
    "fr": "afin ainsi après aussi celle celui cette dont entre puis très",
    "zh": """
        一个 一些 一种 不同 不是 不能 不会 以及 使用 例如 其他 包括 可以 可能 应该 成为 所有 提供 方式 时候
        没有 用于 能够 进行 通常 通过 需要 非常 就是 具有 情况
    """,
}

# Packaged stop words that are also things to read about or to sell.
_SUBJECTS = {
    "es": "cuenta estado estados general horas poder red sistema tiempo trabajo valor verdad",
    "fr": "droite essai état été force mot nom parole personnes pièce voie valeur",
    "it": "consiglio gente lavoro persone",
    "pt": "estado pessoas povo tempo trabalho valor",
    "ru": "время год жизнь люди мира человек",
}


def language_code(tag: str) -> str:
    """The code for a tag such as `pt-BR`. A language that we know nothing of is read as English."""
    code = _primary(tag)
    return code if code in _KNOWN else "en"


def is_foreign_tag(tag: str) -> bool:
    """Whether it names a language that we know nothing of."""
    code = _primary(tag)
    return code not in _KNOWN and (code == "fil" or (len(code) == 2 and code.isalpha()))


def _primary(tag: str) -> str:
    code = tag.strip()[:12].lower().replace("_", "-").partition("-")[0]
    return "nb" if code in ("no", "nn") else code


@cache
def stop_list(language: str) -> frozenset[str]:
    listed = _ENGLISH.split() if language == "en" else stop_words.get_stop_words(language)
    words = {word.rstrip("'").casefold() for word in (*listed, *_ADDED.get(language, "").split())}
    return frozenset(words.difference(_SUBJECTS.get(language, "").split()))


def likeliest_language(counts: Mapping[str, int], declared: str) -> str:
    """The declared language, unless the stop words plainly say otherwise: templates often claim English."""

    def evidence(language: str) -> int:
        found = [counts[word] for word in stop_list(language).intersection(counts) if word.isalpha()]
        return sum(found) if len(found) >= 4 else 0

    claimed = evidence(declared)
    if claimed > 0.3 * sum(counts.values()):
        return declared
    likely = [language for language in _ALSO_GUESSED if evidence(language) > 0.12 * sum(counts.values())]
    best = max(*_GUESSED, *likely, key=evidence)
    return best if evidence(best) > 2 * claimed else declared
