"""URL patterns, in which `*` stands for anything."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from urllib.parse import unquote

_SCHEME_AND_WWW = re.compile(r"^[a-z]+://(www\.)?|^www\.", re.IGNORECASE)


def _expression(pattern: str) -> str:
    text = _SCHEME_AND_WWW.sub("", unquote(pattern))
    literal = re.sub(r"[?[]", r"[\g<0>]", text)  # in a URL these are no wildcards
    return ("[^/]*" if text.startswith("/") else "") + fnmatch.translate(literal)


def compile_globs(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A test of URLs against patterns such as `/news/*` or `example.org/*.html`.

    Letter case, the scheme, `www.` and percent-encoding make no difference, and the query may be left out.
    """
    expressions = [_expression(pattern) for pattern in patterns]
    if not expressions:
        return lambda url: False
    match = re.compile("|".join(expressions), re.IGNORECASE).match

    def matches(url: str) -> bool:
        text = _SCHEME_AND_WWW.sub("", url)
        return bool(match(unquote(text)) or match(unquote(text.partition("?")[0])))

    return matches
