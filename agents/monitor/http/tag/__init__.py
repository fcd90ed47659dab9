"""What runs in readers' browsers: the tag, and the page around an HTML ad. See docs/reference/tag.md."""

import re
from functools import cache
from importlib.resources import files
from string import ascii_letters

import rjsmin

_PARTS = ("network.js", "consent.js", "visibility.js", "rendering.js", "views.js")  # they share one scope


def _source(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _shortened(code: str) -> str:
    """With short names for its constants.

    Only names with a capital are replaced, which no sentence holds, and only if they are nowhere a property.
    """
    names = [name for name in re.findall(r"\bconst (\w+[A-Z]\w*) =", code) if f".{name}" not in code]
    for name, letter in zip(names, ascii_letters, strict=False):
        code = re.sub(rf"\b{name}\b", f"${letter}", code)
    return re.sub(r"\bconst\b", "let", code)


def script() -> bytes:
    """The tag as it is served: one script, without comments and spacing. A second copy does nothing."""
    style = re.sub(r"/\*.*?\*/", "", _source("style.css"), flags=re.DOTALL)
    style = re.sub(r"\s*([{}:;,<>])\s*", r"\1", style).strip()
    parts = "".join(map(_source, _PARTS))
    code = f"if (!window.smarttarget?.optOut) {{\nconst STYLE = `{style}`;\n{parts}}}"
    return re.sub(r"[;,](?=[})])", "", rjsmin.jsmin(_shortened(code))).encode()


@cache
def _frame_script() -> str:
    return str(rjsmin.jsmin(_source("frame.js")))


def frame_page(html: str) -> str:
    head = f'<!doctype html><base target="_blank"><script>{_frame_script()}</script>'
    return f"{head}<style>body{{margin:0}}</style><body>{html}"
