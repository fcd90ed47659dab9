"""A banner as an ad."""

import re
from collections.abc import Callable
from html import unescape
from typing import Any

from core.campaigns.image_files import read_image
from core.campaigns.rules import Ad
from core.campaigns.sizes import Size, size_of_image
from core.common.errors import UserError
from core.common.forms import Mistakes, fill
from core.revive.account import Banner, NoEquivalent

_PLAIN_TYPES = ("", "bannerTypeHtml:oxHtml:genericHtml", "bannerTypeText:oxText:genericText")
_AFTER_CLICK = re.compile(r"\{clickurl}(https?://[^\s\"'<>]+)", re.IGNORECASE)
_LINK = re.compile(r"<a\s[^<>]*?href=[\"']?(https?://[^\s\"'<>]+)", re.IGNORECASE)
_ANY_HOST = re.compile(r"//(?!www\.w3\.org)([\w-]+(?:\.[\w-]+)+)")  # but for a namespace's
_MARKUP = re.compile(r"</?[a-zA-Z!][^<>]*>")
_BREAK = re.compile(r"<(?:br|/p|/div)\b[^<>]*>", re.IGNORECASE)

ReadImage = Callable[[Banner], bytes]  # these two raise `UserError`
StoreImage = Callable[[str, bytes], str]


def size_of(width: int, height: int) -> Size | None:
    return Size(width, height) if width > 0 and height > 0 else None


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()


def _address(text: str) -> str:
    """As a browser takes it."""
    return re.sub("^//", "https://", text.strip()).replace(" ", "%20")


def _landing(banner: Banner) -> str:
    """An agency's tag has its own link. It still needs an address for a click that leads nowhere."""
    if banner.url.strip() not in ("", "http://", "https://"):
        return _address(banner.url)
    if link := _AFTER_CLICK.search(banner.htmltemplate) or _LINK.search(banner.htmltemplate):
        return unescape(link[1])
    if host := _ANY_HOST.search(banner.htmltemplate):
        return f"https://{host[1]}/"
    raise NoEquivalent("a banner with no destination")


def _uploaded(banner: Banner, size: Size | None, read: ReadImage, store: StoreImage) -> str:
    try:
        pixels = read_image(banner.filename, data := read(banner)).pixels
    except UserError as error:
        raise NoEquivalent(f"its image: {str(error).rstrip('.')}") from None
    if size and size_of_image(pixels, size) != size:
        raise NoEquivalent(f"an image of {pixels} that is stretched to {size}")
    return store(banner.filename, data)


def _content(banner: Banner, read: ReadImage, store: StoreImage) -> dict[str, Any]:
    size = size_of(banner.width, banner.height)
    if banner.ext_bannertype not in _PLAIN_TYPES:
        raise NoEquivalent(f"a banner of the type {banner.ext_bannertype}")
    match banner.storagetype:
        case "txt":
            return {"title": one_line(unescape(_MARKUP.sub("", _BREAK.sub(" ", banner.bannertext))))}
        case "html" | "url" if not (banner.htmltemplate + banner.imageurl).strip():
            raise NoEquivalent("a banner with nothing to show")
        case "html":
            return {"html": banner.htmltemplate, "size": size and str(size)}
        case "url":
            return {"image": _address(banner.imageurl), "size": size and str(size)}
        case "web" | "sql":
            return {"image": _uploaded(banner, size, read, store), "size": size and str(size)}
    raise NoEquivalent(f"a banner that is stored as {banner.storagetype!r}")


def ad_of(banner: Banner, advertiser: str, read: ReadImage, store: StoreImage) -> Ad:
    """A title may be shown to readers, so the banner's name goes only into the id."""
    written = {
        "id": "-".join([str(banner.bannerid), *re.findall(r"\w+", banner.description.lower())])[:60],
        "title": one_line(banner.alt) or advertiser,
        "url": _landing(banner),
        "weight": banner.weight if banner.weight > 0 else None,
        "paused": banner.status != 0 or banner.weight <= 0,
    }
    try:
        return fill(Ad, written | _content(banner, read, store))
    except Mistakes as mistakes:
        raise NoEquivalent(f"its {str(mistakes.found[0]).rstrip('.')}") from None
