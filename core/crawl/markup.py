"""What a page tells a crawler: its links, its canonical URL, and whether it wants to be left out."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lxml import etree
from w3lib.encoding import html_to_unicode
from yarl import URL

from core.common.urls import resolve
from core.crawl.gist import gist_of
from core.crawl.robots import PRODUCT_TOKEN

MAX_LINKS = 20_000  # distinct, on one page
GIST_LENGTH = 4000  # characters of text
SHELL_LENGTH = 100  # characters of text, below which a page with scripts and no links is an empty shell

_REFRESH = re.compile(r"""\s*0\s*[;,]\s*url\s*=\s*['"]?([^'"]+)""", re.IGNORECASE)
_ADDRESSED = re.compile(r"\s*(?!max-|unavailable_after)([\w-]+)\s*:(.*)")  # as in "otherbot: noindex"
_LINK_ATTRIBUTES = {"a": "href", "area": "href", "link": "href", "frame": "src", "iframe": "src"}
_FURNITURE = ("head", "script", "style", "noscript", "svg", "a", "nav", "header", "footer", "aside")
_TEXT = etree.XPath("//body//text()[not(parent::script or parent::style or ancestor::noscript)]")


@dataclass(frozen=True)
class Markup:
    base: URL
    gist: bytes
    links: tuple[str, ...] = ()  # as written, less their fragments
    canonical: URL | None = None  # or where the page refreshes to at once
    noindex: bool = False
    needs_script: bool = False


def read_markup(body: bytes, content_type: str, url: URL, robots_headers: Iterable[str] = ()) -> Markup:
    """`robots_headers` are the values of X-Robots-Tag."""
    text = html_to_unicode(content_type, body)[1]
    root = etree.fromstring(text.encode(errors="replace"), etree.HTMLParser(encoding="utf-8", huge_tree=True))
    if root is None:
        return Markup(url, gist_of("", "", url.path))
    declared = root.find(".//base[@href]")
    base = (None if declared is None else resolve(url, declared.get("href", ""))) or url
    directives = _directives(root, robots_headers)
    links = tuple(dict.fromkeys(href.partition("#")[0] for href in _links(root)))[:MAX_LINKS]
    canonical = _canonical(root)
    needs_script = not links and _is_shell(root)
    return Markup(
        base,
        gist=_take_gist(root, url),
        links=() if directives & {"nofollow", "none"} else links,
        canonical=resolve(base, canonical) if canonical else None,
        noindex=bool(directives & {"noindex", "none"}),
        needs_script=needs_script,
    )


def _take_gist(root: etree._Element, url: URL) -> bytes:
    """This strips the tree of what all of a site's pages share."""
    title = root.findtext(".//title") or ""
    etree.strip_elements(root, *_FURNITURE, with_tail=False)
    main = root.find(".//main")
    pieces, length = [], 0
    for piece in (root if main is None else main).itertext():
        pieces.append(text := str(piece).strip())
        if (length := length + len(text)) >= GIST_LENGTH:
            break
    return gist_of(title, " ".join(filter(None, pieces))[:GIST_LENGTH], url.path)


def _links(root: etree._Element) -> Iterator[str]:
    """An XPath union of these would take quadratic time."""
    for element in root.iter(*_LINK_ATTRIBUTES):
        href = element.get(_LINK_ATTRIBUTES[element.tag])
        if href is not None and (element.tag != "link" or element.get("rel") in ("next", "prev")):
            yield href


def _directives(root: etree._Element, headers: Iterable[str]) -> set[str]:
    ours = ("robots", PRODUCT_TOKEN.lower())
    values = [meta.get("content", "") for meta in root.iter("meta") if meta.get("name", "").lower() in ours]
    for header in headers:
        addressed = _ADDRESSED.match(header.lower())
        if not addressed or addressed[1] in ours:
            values.append(addressed[2] if addressed else header)
    # A value such as "max-image-preview: none" is no directive "none".
    parts = (part for value in values for part in value.lower().split(",") if ":" not in part)
    return {word for part in parts for word in part.split()}


def _canonical(root: etree._Element) -> str | None:
    for meta in root.iterfind("head/meta[@http-equiv]"):
        if meta.get("http-equiv", "").lower() == "refresh" and (
            to := _REFRESH.match(meta.get("content", ""))
        ):
            return to[1]
    named = (link for link in root.iter("link") if "canonical" in link.get("rel", "").lower().split())
    return next((link.get("href") for link in named), None)


def _is_shell(root: etree._Element) -> bool:
    pieces: list[str] = _TEXT(root)  # type: ignore[assignment]
    return root.find(".//script") is not None and sum(len(piece.strip()) for piece in pieces) < SHELL_LENGTH
