"""Sitemaps and sitemap indexes, in XML or plain text, and RSS and Atom feeds, gzipped or not."""

import codecs
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import islice

from lxml import etree

from core.common.errors import UserError

MAX_SITEMAP_BYTES = 50 * 1024 * 1024  # the protocol's own limit
MAX_ENTRIES = 200_000  # the protocol allows 50,000, which generators overstep
MAX_ELEMENTS = 2_000_000

_QUERIED_LOCATION = re.compile(rb"<(?:loc|link)>[^<&]*+&[^<]{0,2048}+")
_BARE_AMPERSAND = re.compile(rb"&(?!#?\w+;)")


@dataclass(frozen=True)
class Sitemap:
    pages: list[str]
    sitemaps: list[str]


def read_sitemap(body: bytes) -> Sitemap:
    """What a sitemap lists. An error's message completes the sentence "The sitemap ..."."""
    body = _unzip(_unzip(body)).removeprefix(codecs.BOM_UTF8).lstrip()  # servers gzip .gz files again
    entries = list(islice(_lines(body) if body.startswith(b"http") else _elements(body), MAX_ENTRIES))
    if not entries:
        raise UserError("lists no page")
    return Sitemap(*([url for kind, url in entries if kind == wanted] for wanted in ("url", "sitemap")))


def _unzip(body: bytes) -> bytes:
    if body.startswith(b"\x1f\x8b"):
        try:
            body = zlib.decompressobj(wbits=31).decompress(body, MAX_SITEMAP_BYTES + 1)
        except zlib.error:
            raise UserError("is a damaged gzip file") from None
    if len(body) > MAX_SITEMAP_BYTES:
        raise UserError(f"is larger than {MAX_SITEMAP_BYTES >> 20} MiB")
    return body


def _lines(body: bytes) -> Iterator[tuple[str, str]]:
    return (("url", url) for line in BytesIO(body) if (url := line.decode(errors="replace").strip()))


def _elements(body: bytes) -> Iterator[tuple[str, str]]:
    if b"<!ENTITY" in body:
        raise UserError("declares XML entities")
    # Two usual faults of generators: a warning before the declaration, and an unescaped query.
    body = body[max(body.find(b"<?xml ", 0, 4096), 0) :]
    body = _QUERIED_LOCATION.sub(lambda loc: _BARE_AMPERSAND.sub(b"&amp;", loc[0]), body, MAX_ENTRIES)
    try:
        parsed = etree.iterparse(BytesIO(body), resolve_entities=False, recover=True, remove_comments=True)
        for _, element in islice(parsed, MAX_ELEMENTS):
            parent = element.getparent()
            if parent is None:
                continue
            if entry := _entry(element, _name(parent)):
                yield entry
            del parent[: parent.index(element)]  # so that memory stays flat
    except etree.XMLSyntaxError:
        return  # what came before the damage stands


def _entry(element: etree._Element, within: str) -> tuple[str, str] | None:
    name, address = _name(element), element.text
    if name == "link" and within == "entry" and element.get("rel", "alternate") == "alternate":
        address = element.get("href")
    elif (within, name) not in (("url", "loc"), ("sitemap", "loc"), ("item", "link")):
        return None
    return ("sitemap" if within == "sitemap" else "url", address.strip()) if address else None


def _name(element: etree._Element) -> str:
    return element.tag.rpartition("}")[2]
