"""Telling the article from its margins: comments, bylines, captions, teasers and forms."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from core.content.frame import Element, Line, length_of, names_of, telling_names

_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_PASSAGES = frozenset({"p", "ul", "ol", "li", "table", "tbody", "blockquote", "pre", "span"})
_MARGIN_TAGS = frozenset({"figcaption", "form", "label", "address", "time", "nav", "aside", "footer"})
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_COMMENT_NAME = re.compile(r"[ck]omment(?!ary|ed)|\b(?:respond|reply|replies|disqus)\b")
_MARGIN_NAME = re.compile(
    r"author|byline|caption|credit|copyright|related|recommend|newsletter|subscri|signup|paywall|sidebar"
    r"|footer|breadcrumb|cookie|disclaimer|disclosure|affiliate|upsell|donat|metadata|shar(?:e|ing|iff)"
    r"|social|\b(?:meta|bio|tags|taglist|date|rating|cta|widget|login|print|prev|previous|next|back|button"
    r"|btn|contact|more|similar|popular|trending|alert|overlay|aside|nav|menu|promo|ads?)\b"
)

LEAST_ARTICLE = 200  # characters. No step may leave fewer, so a short page is read whole.
PARAGRAPH = 100  # characters outside links
LINE_COST = 30  # characters of a line that are no sign of prose
LINK_LINE = 0.8  # of a line's text, above which it only leads elsewhere
CORE_SHARE = 0.85  # of the prose, which the article's element holds
MARGIN_SHARE = 0.6  # of the text. What takes more is the page itself: a list, a shop or a front page.


def split_article(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """The article's lines, and the others."""
    outline, kept = _Outline(lines), lines
    for step in (_without_comments, _without_margins, _core, _without_links, _without_last_headings):
        if kept and length_of(fewer := step(outline, kept)) >= LEAST_ARTICLE:
            kept = fewer
    chosen = {*kept, *[line for line in lines if line.owner.tag == "h1"][:1]}
    return [line for line in lines if line in chosen], [line for line in lines if line not in chosen]


class _Outline:
    """The elements that hold some lines."""

    def __init__(self, lines: list[Line]) -> None:
        self._parents: dict[Element, Element | None] = {}  # each after its own parent
        for line in lines:
            unseen: list[tuple[Element, Element | None]] = []
            element: Element | None = line.owner
            while element is not None and element not in self._parents:
                unseen.append((element, element := element.getparent()))
            self._parents.update(reversed(unseen))

    def shares(self, lines: Iterable[Line], weigh: Callable[[Line], float]) -> dict[Element, float]:
        """Each element's share of the lines' weight, parents first. Those with none are left out."""
        weights = dict.fromkeys(self._parents, 0.0)
        for line in lines:
            weights[line.owner] += weigh(line)
        for element, parent in reversed(self._parents.items()):
            if parent is not None:
                weights[parent] += weights[element]
        whole = max(weights.values())
        return {element: weight / whole for element, weight in weights.items() if weight}

    def within(self, tops: Iterable[Element]) -> set[Element]:
        if inside := set(tops):
            for element, parent in self._parents.items():
                if parent in inside:
                    inside.add(element)
        return inside

    def without(self, tops: Iterable[Element], lines: list[Line]) -> list[Line]:
        inside = self.within(tops)
        return [line for line in lines if line.owner not in inside]


def _prose(line: Line) -> float:
    return max(len(line.text) - line.linked - LINE_COST, len(line.text) / 5)


def _is_paragraph(line: Line) -> bool:
    return len(line.text) - line.linked >= PARAGRAPH


@lru_cache(maxsize=2**12)
def _kind(names: str) -> str:
    """What an element's id and classes say that it is."""
    words = " ".join(_NAME_WORD.findall(" ".join(telling_names(names)))).lower()
    if _COMMENT_NAME.search(words):
        return "comment"
    return "margin" if _MARGIN_NAME.search(words) else "teaser" if "teaser" in words else ""


def _without_comments(outline: _Outline, lines: list[Line]) -> list[Line]:
    """Comments may outweigh their article. With no article above them, they are a forum's posts."""
    headlines = outline.shares(lines, lambda line: line.owner.tag == "h1")
    named = [each for each in outline.shares(lines, _prose) if _kind(names_of(each)) == "comment"]
    kept = outline.without(
        (each for each in named if each not in headlines and each.tag not in ("html", "body", "main")), lines
    )
    return kept if length_of(filter(_is_paragraph, kept)) >= LEAST_ARTICLE else _unless_most(kept, lines)


def _without_margins(outline: _Outline, lines: list[Line]) -> list[Line]:
    linking = outline.shares(lines, lambda line: line.linked)

    def is_margin(element: Element) -> bool:
        kind = _kind(names_of(element))  # a teaser with no link is the article's own first paragraph
        return element.tag in _MARGIN_TAGS or kind == "margin" or (kind == "teaser" and element in linking)

    margins = (
        each for each, share in outline.shares(lines, _prose).items() if share < 0.5 and is_margin(each)
    )
    return _unless_most(outline.without(margins, lines), lines)


def _core(outline: _Outline, lines: list[Line]) -> list[Line]:
    """The innermost element with nearly all of the prose, and the paragraphs that lead up to it."""
    holders = [each for each, share in outline.shares(lines, _prose).items() if share >= CORE_SHARE]
    inside = outline.within([each for each in holders if each.tag not in _PASSAGES][-1:])
    first = next((n for n, line in enumerate(lines) if line.owner in inside), 0)
    headline = max((n for n in range(first) if lines[n].owner.tag == "h1"), default=max(first - 2, 0))
    lead = [line for line in lines[headline:first] if _is_paragraph(line) or line.owner.tag == "h1"]
    return lead + [line for line in lines if line.owner in inside]


def _without_links(_: _Outline, lines: list[Line]) -> list[Line]:
    return _unless_most([line for line in lines if line.linked <= LINK_LINE * len(line.text)], lines)


def _without_last_headings(_: _Outline, lines: list[Line]) -> list[Line]:
    """What they stood over is gone."""
    end = len(lines)
    while end and (lines[end - 1].owner.tag in _HEADINGS or lines[end - 1].text.endswith(":")):
        end -= 1
    return _unless_most(lines[:end], lines)


def _unless_most(kept: list[Line], lines: list[Line]) -> list[Line]:
    return kept if length_of(kept) >= (1 - MARGIN_SHARE) * length_of(lines) else lines
