"""The words that a reader came for: a page's HTML without its navigation and boilerplate."""

import re
from dataclasses import dataclass

from lxml import etree

Element = etree._Element

_UNREAD = ("script", "style", "noscript", "template", "svg", "iframe", "select", "button", "textarea", "rt")
_INLINE = re.compile("a|abbr|b|bdi|big|cite|code|em|font|i|ins|kbd|mark|ruby|small|span|strong|sub|tt|u|wbr")
_LISTS = frozenset({"ul", "ol", "dl", "div", "p", "table", "tr", "td", "section", "center"})
_FRAME_TAGS = frozenset({"nav", "aside", "footer", "dialog"})
_FRAME_ROLES = frozenset({"navigation", "banner", "contentinfo", "complementary", "search", "dialog", "menu"})
_FRAME_NAME = re.compile(
    r"(?:^|[-_])(?:(?:doc|top|main|site|sub|side|page)?(?:nav|navbar|navigation|menu|footer)|sidebar|header"
    r"|masthead|banner|breadcrumbs?|cookies?|consent|share|sharing|social|related|newsletter|pagination|pager"
    r"|toc|ads?|advert|advertisement|promo|popup|modal|copyright|skip)(?:$|[-_])"
)
# Names that describe a wrapper's state or a post's subject, such as "has-sidebar" or "tag-cookies".
_DESCRIPTIVE_NAME = re.compile(r"(?:^|[-_])(?:has|with|without|no|is|tag|category)[-_]")
_ROOT_IDS = frozenset({"root", "app", "__next", "__nuxt", "___gatsby", "svelte"})
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none", re.IGNORECASE)

LINK_SHARE = 0.7  # of a block's text, above which it is a menu
LEAST_KEPT = 0.1  # of a page's prose. With less, the guesses were wrong.


@dataclass(frozen=True)
class PageText:
    title: str = ""
    description: str = ""
    keywords: str = ""
    body: str = ""
    language: str = ""  # as declared
    has_scripts: bool = False
    has_empty_root: bool = False  # the element that a JavaScript framework fills in


@dataclass(slots=True)
class _Size:
    """What an element holds, its descendants included."""

    prose: int = 0  # characters outside links
    linked: int = 0  # characters inside them
    links: int = 0
    has_main: bool = False
    has_headline: bool = False


def read_html(html: str) -> PageText:
    # As bytes, because lxml refuses text that has an XML declaration.
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(html.replace("\0", "").encode("utf-8", "replace"), parser)
    if root is None:
        return PageText()
    has_scripts = root.find(".//script") is not None
    etree.strip_elements(root, *_UNREAD, with_tail=False)
    meta = {
        (tag.get("name") or tag.get("property") or "").lower(): tag.get("content", "")
        for tag in root.iter("meta")
    }
    title = _text_of(root.find(".//title")) or meta.get("og:title") or _text_of(root.find(".//h1"))
    etree.strip_elements(root, "title", with_tail=False)
    return PageText(
        title=" ".join(title.split()),
        description=meta.get("description") or meta.get("og:description", ""),
        keywords=meta.get("keywords", ""),
        body=_main_text(root),
        language=root.get("lang") or root.get("xml:lang") or meta.get("og:locale", ""),
        has_scripts=has_scripts,
        has_empty_root=has_scripts and any(map(_is_empty_root, root.iter("div", "main", "app-root"))),
    )


def _is_empty_root(element: Element) -> bool:
    is_root = element.tag == "app-root" or element.get("id") in _ROOT_IDS
    return is_root and len(_text_of(element)) < 20  # room for "Loading..."


def _text_of(element: Element | None) -> str:
    return "" if element is None else _text_without(element, set())


def _main_text(root: Element) -> str:
    sizes = _measure(root)
    top = max(filter(_is_main, sizes), key=lambda main: sizes[main].prose, default=root)
    if sizes[top].prose <= LEAST_KEPT * sizes[root].prose:
        top = root
    prose = sizes[top].prose
    inner = [element for element in top.iterdescendants() if not sizes[element].has_main]
    frame = {element for element in inner if _is_frame(element, sizes[element])}
    # A wrapper may be named for what stands beside the text, so a guess can't condemn most of the prose.
    suspects = {
        element
        for element in inner
        if sizes[element].prose <= prose / 2
        and not sizes[element].has_headline
        and (_is_menu(element, sizes[element]) or _seems_frame(element))
    }
    text = _text_without(top, frame | suspects)
    if len(text) > LEAST_KEPT * prose:
        return text
    unframed = _text_without(top, frame)
    return text if len(text) > LEAST_KEPT * len(unframed) else unframed


def _measure(root: Element) -> dict[Element, _Size]:
    sizes = {element: _Size() for element in root.iter()}
    for element, size in reversed(sizes.items()):  # children before their parents
        size.prose += len((element.text or "").strip())
        size.has_main |= _is_main(element)
        size.has_headline |= element.tag == "h1"
        if element.tag == "a" and element.get("href") is not None:
            size.prose, size.linked, size.links = 0, size.linked + size.prose, size.links + 1
        if (parent := element.getparent()) is not None:
            total = sizes[parent]
            total.prose += size.prose + len((element.tail or "").strip())
            total.linked += size.linked
            total.links += size.links
            total.has_main |= size.has_main
            total.has_headline |= size.has_headline
    return sizes


def _is_main(element: Element) -> bool:
    return element.tag == "main" or element.get("role") == "main"


def _is_frame(element: Element, size: _Size) -> bool:
    """The markup itself says so. A tag that was never closed swallows the headline, and is not believed."""
    if size.has_headline:
        return False
    return element.tag in _FRAME_TAGS or element.get("role") in _FRAME_ROLES


def _seems_frame(element: Element) -> bool:
    if element.tag == "header":
        return next(element.iterancestors("article", "main", "section"), None) is None
    if element.get("hidden") is not None or _HIDDEN_STYLE.search(element.get("style", "")):
        return True
    names = f"{element.get('id', '')} {element.get('class', '')}".lower().split()
    return any(_FRAME_NAME.search(name) and not _DESCRIPTIVE_NAME.search(name) for name in names)


def _is_menu(element: Element, size: _Size) -> bool:
    mostly_links = size.links >= 3 and size.linked > LINK_SHARE * (size.linked + size.prose)
    return mostly_links and element.tag in _LISTS


def _text_without(top: Element, left_out: set[Element]) -> str:
    parts: list[str] = []
    walk = etree.iterwalk(top, events=("start", "end"))
    for event, element in walk:
        if not _INLINE.fullmatch(element.tag) or (element.tag == "a" and event == "start"):
            parts.append(" ")
        if event == "end":
            parts.append("" if element is top else element.tail or "")
        elif element in left_out:
            walk.skip_subtree()
        else:
            parts.append(element.text or "")
    return " ".join("".join(parts).split())
