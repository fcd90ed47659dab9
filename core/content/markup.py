"""The words that a reader came for: a page's HTML without its navigation and boilerplate."""

from dataclasses import dataclass

from lxml import etree

from core.content.article import split_article
from core.content.concealed import declared_articles, reveal
from core.content.frame import Element, lines_of, text_of, unframed_lines

_UNREAD = ("script", "style", "svg", "iframe", "select", "button", "textarea", "rt")
_ROOT_IDS = frozenset({"root", "app", "__next", "__nuxt", "___gatsby", "svelte"})

SHOWN_SHARE = 0.7  # of a declared article's words. With fewer on the page, the page doesn't show it.


@dataclass(frozen=True)
class PageText:
    title: str = ""
    description: str = ""
    keywords: str = ""
    body: str = ""
    language: str = ""  # as declared
    has_scripts: bool = False
    has_empty_root: bool = False  # the element that a JavaScript framework fills in
    margins: str = ""  # comments, captions and the like: not the subject, but an ad stands beside them


def read_html(html: str) -> PageText:
    root = _parse(html)
    if root is None:
        return PageText()
    has_scripts = root.find(".//script") is not None
    declared = _plain(_parse(" ".join(declared_articles(root))))
    etree.strip_elements(root, *_UNREAD, with_tail=False)
    meta = {
        (tag.get("name") or tag.get("property") or "").lower(): tag.get("content", "")
        for tag in root.iter("meta")
    }
    title = _plain(root.find(".//title")) or meta.get("og:title")
    etree.strip_elements(root, "title", with_tail=False)
    reveal(root)
    body, margins = map(text_of, split_article(unframed_lines(root)))
    return PageText(
        title=" ".join((title or _plain(root.find(".//h1"))).split()),
        description=meta.get("description") or meta.get("og:description", ""),
        keywords=meta.get("keywords", ""),
        body=body if _shows(body, declared) else f"{declared} {body}".strip(),
        margins=margins,
        language=root.get("lang") or root.get("xml:lang") or meta.get("og:locale", ""),
        has_scripts=has_scripts,
        has_empty_root=has_scripts and any(map(_is_empty_root, root.iter("div", "main", "app-root"))),
    )


def _parse(html: str) -> Element | None:
    # As bytes, because lxml refuses text that has an XML declaration.
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    return etree.fromstring(html.replace("\0", "").encode("utf-8", "replace"), parser) if html else None


def _shows(body: str, article: str) -> bool:
    wanted = set(article.split())
    return not wanted or len(wanted.intersection(body.split())) >= SHOWN_SHARE * len(wanted)


def _is_empty_root(element: Element) -> bool:
    is_root = element.tag == "app-root" or element.get("id") in _ROOT_IDS
    return is_root and len(_plain(element)) < 20  # room for "Loading..."


def _plain(element: Element | None) -> str:
    return "" if element is None else text_of(lines_of(element))
