"""A page's lines of text, without the frame that the site puts around every page."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

from lxml import etree

Element = etree._Element

_INLINE = {"a", "abbr", "b", "bdi", "big", "cite", "code", "em", "font", "i", "ins", "kbd", "mark", "ruby"}
_INLINE |= {"small", "span", "strong", "sub", "time", "tt", "u", "wbr"}  # these don't part words
_UNBROKEN = _INLINE | {"br", "img", "sup", "q", "s", "del", "dfn", "var", "samp"}  # nor these lines
_LISTS = frozenset({"ul", "ol", "dl", "div", "p", "table", "tr", "td", "section", "center"})
_FRAME_TAGS = frozenset({"nav", "aside", "footer", "dialog"})
_FRAME_ROLES = frozenset({"navigation", "banner", "contentinfo", "complementary", "search", "dialog", "menu"})
_FRAME_NAME = re.compile(
    r"(?:^|[-_])(?:(?:doc|top|main|site|sub|side|page)?(?:nav|navbar|navigation|menu|footer)|sidebar|masthead"
    r"|(?<!article[-_])(?<!entry[-_])(?<!post[-_])header|banner|breadcrumbs?|cookies?|consent|share|sharing"
    r"|social|related|newsletter|pagination|pager|toc|ads?|advert|advertisement|promo|popup|modal"
    r"|copyright|skip)(?:$|[-_])"
)
# Names that describe a wrapper's state or a post's subject, such as "has-sidebar" or "tag-cookies".
_DESCRIPTIVE_NAME = re.compile(r"(?:^|[-_])(?:has|with|without|no|is|tag|category)[-_]")
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none", re.IGNORECASE)

LINK_SHARE = 0.7  # of a block's text, above which it is a menu
LEAST_KEPT = 0.1  # of a page's prose. With less, the guesses were wrong.
NAME_CHARACTERS = 1000  # of an element's id and classes


@dataclass(slots=True)
class Size:
    """What an element holds, its descendants included."""

    prose: int = 0  # characters outside links
    linked: int = 0  # characters inside them
    links: int = 0
    has_main: bool = False
    has_headline: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Line:
    """A paragraph, a heading, a cell or an item of a list."""

    text: str
    linked: int  # characters inside links
    owner: Element  # the innermost element that holds all of it


def unframed_lines(root: Element) -> list[Line]:
    sizes = measure(root)
    top = main_of(root, sizes)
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
    lines = lines_of(top, frame | suspects)
    if length_of(lines) > LEAST_KEPT * prose:
        return lines
    unframed = lines_of(top, frame)
    return lines if length_of(lines) > LEAST_KEPT * length_of(unframed) else unframed


def main_of(root: Element, sizes: dict[Element, Size]) -> Element:
    return max(filter(_is_main, sizes), key=lambda main: sizes[main].prose, default=root)


def measure(root: Element) -> dict[Element, Size]:
    sizes = {element: Size() for element in root.iter()}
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


def _is_frame(element: Element, size: Size) -> bool:
    """The markup itself says so. A tag that was never closed swallows the headline, and is not believed."""
    if size.has_headline:
        return False
    return element.tag in _FRAME_TAGS or element.get("role") in _FRAME_ROLES


def _seems_frame(element: Element) -> bool:
    if element.tag == "header":
        return next(element.iterancestors("article", "main", "section"), None) is None
    return is_hidden(element) or _has_frame_name(names_of(element))


def is_marked_as_frame(element: Element) -> bool:
    return _is_frame(element, Size()) or _has_frame_name(names_of(element))


def is_hidden(element: Element) -> bool:
    return element.get("hidden") is not None or bool(_HIDDEN_STYLE.search(element.get("style", "")))


def names_of(element: Element) -> str:
    return f"{element.get('id', '')} {element.get('class', '')}"[:NAME_CHARACTERS]


def telling_names(names: str) -> list[str]:
    return [name for name in names.split() if not _DESCRIPTIVE_NAME.search(name.lower())]


@lru_cache(maxsize=2**12)
def _has_frame_name(names: str) -> bool:
    return any(map(_FRAME_NAME.search, telling_names(names.lower())))


def _is_menu(element: Element, size: Size) -> bool:
    mostly_links = size.links >= 3 and size.linked > LINK_SHARE * (size.linked + size.prose)
    return mostly_links and element.tag in _LISTS


def lines_of(top: Element, left_out: Collection[Element] = ()) -> list[Line]:
    lines: list[Line] = []
    parts: list[str] = []
    path: list[Element] = []
    owner, depth, linked, links = top, 0, 0, 0  # `depth` is the owner's
    shallowest = 0  # that the walk has been since the line's first words
    walk = etree.iterwalk(top, events=("start", "end"))
    for event, element in walk:
        tag = element.tag
        if tag not in _UNBROKEN or element is top:
            if depth:
                lines.append(Line(" ".join("".join(parts).split()), linked, owner))
            parts, depth, linked = [], 0, 0
        elif tag not in _INLINE or (tag == "a" and event == "start"):
            parts.append(" ")
        is_link = tag == "a" and element.get("href") is not None
        if event == "end":
            path.pop()
            links, shallowest = links - is_link, min(shallowest, len(path))
            text = None if element is top else element.tail
        else:
            path.append(element)
            links, text = links + is_link, element.text
            if element in left_out:
                walk.skip_subtree()
                continue
        if text:
            parts.append(text)
            if size := len(text.strip()):
                depth = shallowest = shallowest if depth else len(path)
                owner, linked = path[depth - 1], linked + (size if links else 0)
    return lines


def text_of(lines: Iterable[Line]) -> str:
    return " ".join(line.text for line in lines)


def length_of(lines: Iterable[Line]) -> int:
    return sum(len(line.text) for line in lines)
