"""Text that is in a page's HTML, but that only a script or a click would show."""

import json
import re
from contextlib import suppress
from typing import Any

from lxml import etree

from core.content.frame import Element, is_hidden, is_marked_as_frame, main_of, measure, names_of

_INERT = ("template", "noscript")
_SEGMENT = re.compile(r"(.*)S:([0-9a-f]+)")  # React's id for a streamed part, whose slot is B: or P:
_PANEL_NAME = re.compile(r"\btab(?:s|pane|panel|content)?(?:\b|_)|accordion|collaps|spoiler", re.IGNORECASE)

LEAST_PASSAGE = 200  # characters of prose. Less is a message or a control, unless the page shows still less.
LONGEST_NOTICE = 500  # that asks for JavaScript
MOST_STREAMED = 200  # parts that are put in their slots. Any others count as hidden blocks.


def reveal(root: Element) -> None:
    """Show streamed parts, tabs and passages of prose, and remove the other templates."""
    if concealed := list(filter(_is_concealed, root.iter())):
        _place_streamed(root, concealed)
        _show_passages(root, set(filter(_is_concealed, concealed)))
        etree.strip_elements(root, *_INERT, with_tail=False)


def declared_articles(root: Element) -> list[str]:
    """Each `articleBody` in the page's JSON-LD. It may be HTML."""
    bodies = []

    def note(record: dict[str, Any]) -> None:
        if isinstance(body := record.get("articleBody"), str):
            bodies.append(body)

    for script in root.iter("script"):
        if "ld+json" in script.get("type", "").lower() and "articleBody" in (text := script.text or ""):
            with suppress(ValueError, RecursionError):
                json.loads(text, object_hook=note, strict=False)
    return bodies


def _is_concealed(element: Element) -> bool:
    return element.tag in _INERT or is_hidden(element)


def _place_streamed(root: Element, concealed: list[Element]) -> None:
    slots = {slot.get("id"): slot for slot in root.iter("template") if len(slot) == 0}
    parts = [(each, named) for each in concealed if (named := _SEGMENT.fullmatch(each.get("id", "")))]
    for part, named in parts[:MOST_STREAMED]:
        _show(part)
        slot = slots.pop(f"{named[1]}B:{named[2]}", slots.pop(f"{named[1]}P:{named[2]}", None))
        if slot is not None and part not in slot.iterancestors():
            _show(slot)
            _move(part, slot)


def _show_passages(root: Element, concealed: set[Element]) -> None:
    outermost: list[Element] = []
    walk = etree.iterwalk(root, events=("start",))
    for _, element in walk:
        if element in concealed:
            walk.skip_subtree()
            if _text(element).strip():
                outermost.append(element)
    if not outermost:
        return
    sizes = measure(root)
    main = main_of(root, sizes)
    in_main = set(main.iter())
    shown = sizes[main].prose - sum(sizes[each].prose for each in outermost if each in in_main)
    for element in outermost:
        prose = sizes[element].prose
        if not prose or is_marked_as_frame(element) or _is_notice(element, prose):
            continue
        if prose > shown or _is_passage(element, prose):
            for part in element.iter():
                if part is element or (part in concealed and _is_passage(part, sizes[part].prose)):
                    _show(part)
            if element not in in_main and prose > shown and not sizes[element].has_main:
                _move(element, main)


def _is_passage(element: Element, prose: int) -> bool:
    return prose >= LEAST_PASSAGE or _is_panel(element)


def _is_panel(element: Element) -> bool:
    is_marked = element.get("role") == "tabpanel" or element.get("hidden") == "until-found"
    return is_marked or "shadowrootmode" in element.attrib or bool(_PANEL_NAME.search(names_of(element)))


def _is_notice(element: Element, prose: int) -> bool:
    return prose < LONGEST_NOTICE and "javascript" in _text(element).lower()


def _text(element: Element) -> str:
    return etree.tostring(element, method="text", encoding="unicode", with_tail=False)


def _show(element: Element) -> None:
    if element.tag in _INERT:
        element.tag = "div"
    element.attrib.pop("hidden", "")
    element.attrib.pop("style", "")


def _move(element: Element, parent: Element) -> None:
    """Its tail stays where it was, on an empty element that is stripped with the templates."""
    stand_in = element.makeelement("template")
    stand_in.tail, element.tail = element.tail, None
    element.addprevious(stand_in)
    parent.append(element)
