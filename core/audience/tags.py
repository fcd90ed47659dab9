"""A page's text by the HTML tags that the paper compares."""

from lxml import etree
from w3lib.encoding import html_to_unicode

from core.audience.files import PART_CHARACTERS, Parts

_PATHS = {
    "title": "//title//text()",
    "headings": "(//h1 | //h2 | //h3 | //h4 | //h5 | //h6)//text()",
    "paragraphs": "//p//text()",
    "links": "//a//text()",
    "images": "//img/@alt | //img/@title",
    "visible": "//title//text() | //body//text()",
}


def text_by_tag(body: bytes, content_type: str) -> Parts:
    html = html_to_unicode(content_type, body)[1].replace("\0", "")
    root = etree.fromstring(html.encode(errors="replace"), etree.HTMLParser(encoding="utf-8", huge_tree=True))
    if root is None:
        return {}
    etree.strip_elements(root, "script", "style", "noscript", "template", "svg", with_tail=False)
    pieces: dict[str, list[str]] = {tag: root.xpath(path) for tag, path in _PATHS.items()}  # type: ignore[misc]
    return {
        tag: text[:PART_CHARACTERS] for tag in pieces if (text := " ".join(" ".join(pieces[tag]).split()))
    }
