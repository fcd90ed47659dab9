"""What runs in readers' browsers. See docs/reference/tag.md."""

import json
import re
import tomllib
from importlib.resources import files

import rjsmin

# They share one scope.
_PARTS = ("network", "consent", "visibility", "words", "why", "rendering", "backfill", "views")
_MODULES = ("prebid", "native")  # each has a script and a style sheet


def _source(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def translations() -> dict[str, dict[str, str]]:
    """By language, and then by the English."""
    tables: dict[str, dict[str, str]] = {}
    for english, translated in tomllib.loads(_source("words.toml")).items():
        for language, text in translated.items():
            tables.setdefault(language, {})[english] = text
    return tables


def _style(name: str) -> str:
    style = re.sub(r"/\*.*?\*/", "", _source(name), flags=re.DOTALL)
    return re.sub(r"\s*([{}:;,<>])\s*", r"\1", style).replace(";}", "}").strip()


def modules(currency: str) -> dict[str, bytes]:
    """What the tag imports when it needs it, by file name."""
    codes = {name: f"export default {json.dumps(table)}" for name, table in translations().items()}
    for name in _MODULES:
        code = _source(f"{name}.js").replace("CURRENCY", json.dumps(currency))
        codes[name] = f"export const style = `{_style(f'{name}.css')}`;\n{code}"
    return {f"{name}.js": rjsmin.jsmin(code).encode() for name, code in codes.items()}


def script() -> bytes:
    """The tag as it is served: one script, without comments and spacing. A second copy does nothing."""
    parts = "".join(_source(f"{name}.js") for name in _PARTS)
    parts = parts.replace("LANGUAGES", json.dumps(list(translations())))
    code = f"if (!window.smarttarget?.optOut) {{\nconst STYLE = `{_style('style.css')}`;\n{parts}}}"
    short: str = rjsmin.jsmin(code)
    return re.sub(r"\bconst\b", "let", short).replace(";}", "}").encode()
