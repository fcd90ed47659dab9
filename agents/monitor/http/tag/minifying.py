"""Making the tag small. It is written for the tag's own plain JavaScript, and its tests run the result."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from string import ascii_letters

import rjsmin

_NAME = r"[A-Za-z_$][\w$]*"
_LITERAL = r""""(?:\\.|[^"\\])*"|`[^`]*`|(?<=[(,=!&|?:])/(?:\\.|\[[^]]*]|[^/\\])+/\w*"""
_DECLARING = ("const", "let")
_TOKEN = re.compile(rf"{_LITERAL}|\.\.\.|\.?[\w$]+|.", re.DOTALL)
_DECLARED = re.compile(rf"\b(?:const|let) ({_NAME})|\(([\w,.]+)\)=>")


def _tokens(code: str) -> Iterator[str]:
    """A property comes with its dot. A template is opened, so that the names in it are found."""
    for token in _TOKEN.findall(code):
        if token[0] != "`":
            yield token
            continue
        for place, part in enumerate(re.split(r"(?<=\$\{)([^}]*)", token)):
            yield from _tokens(rjsmin.jsmin(part)) if place % 2 else [part]


def _keys(tokens: list[str]) -> set[str]:
    """The names that may be an object's keys, as in `{slot}` or `{slot: 1}`."""
    keys, brackets = set(), []
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if token in ("(", "[", "{"):
            brackets.append(token)
        elif token in (")", "]", "}") and brackets:
            brackets.pop()
        elif brackets[-1:] == ["{"] and before in ("{", ",") and after in (":", ",", "}"):
            keys.add(token)
    return keys


def _joined(tokens: list[str]) -> Iterator[str]:
    """`const a=1;const b=2` becomes `let a=1,b=2`."""
    declaring, joining = [False], False  # within each open bracket
    for token, after in zip(tokens, [*tokens[1:], ""], strict=True):
        if joining:
            joining = token in _DECLARING and after == " "
        elif token in _DECLARING:
            declaring[-1] = True
            yield "let"
        elif token == ";":
            joining = declaring[-1] = declaring[-1] and after in _DECLARING
            yield "," if joining else token
        else:
            if token in ("(", "[", "{"):
                declaring.append(False)
            elif token in (")", "]", "}"):
                declaring.pop()
            yield token


def minified(source: str) -> str:
    """Without comments and spacing, and with short names. No variable may share a used global's name."""
    code = rjsmin.jsmin(source)
    tokens = list(_tokens(code))
    declared = set(re.findall(_NAME, " ".join(chain(*_DECLARED.findall(code))))) - _keys(tokens)
    uses = Counter(token for token in tokens if token in declared)
    names = chain(ascii_letters, (mark + letter for mark in "$_" for letter in ascii_letters))
    free = (name for name in names if name not in tokens)
    short = dict(zip((name for name, _ in uses.most_common()), free, strict=False))
    code = "".join(short.get(token, token) for token in _joined(tokens))
    return re.sub(r"[;,](?=[})])", "", re.sub(rf"(?<![\w$])\(({_NAME})\)=>", r"\1=>", code))
