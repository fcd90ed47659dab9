"""VAST 4.2 documents, with their elements in the order that the IAB's schema asks for."""

import re
from collections.abc import Mapping, Sequence

import msgspec
from lxml import etree

from core.campaigns.sizes import Size
from core.common.events import Kind

_NAMESPACE = "http://www.iab.com/VAST"
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

EVENTS = {
    Kind.START: "start",
    Kind.FIRST_QUARTILE: "firstQuartile",
    Kind.MIDPOINT: "midpoint",
    Kind.THIRD_QUARTILE: "thirdQuartile",
    Kind.COMPLETE: "complete",
}


class LinearAd(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    serving_id: str
    kind: str  # video or audio
    title: str
    text: str
    advertiser: str
    expires_s: float
    file_url: str
    file_id: str
    content_type: str
    bytes: int
    duration: float
    frame: Size
    click_url: str
    tracking: Mapping[Kind, Sequence[str]]  # what the player calls at each event


def _add(parent: etree._Element, tag: str, text: str | None = None, **attributes: object) -> etree._Element:
    element = etree.SubElement(parent, f"{{{_NAMESPACE}}}{tag}", {k: str(v) for k, v in attributes.items()})
    element.text = text and _NOT_XML.sub("", text)
    return element


def _link(parent: etree._Element, tag: str, url: str, **attributes: object) -> None:
    _add(parent, tag, None, **attributes).text = etree.CDATA(_NOT_XML.sub("", url).replace(">", "%3E"))


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}".removesuffix(".000")


def _linear(linear: etree._Element, ad: LinearAd) -> None:
    events = _add(linear, "TrackingEvents")
    for kind, event in EVENTS.items():
        for url in ad.tracking[kind]:
            _link(events, "Tracking", url, event=event)
    _add(linear, "Duration", _clock(ad.duration))
    _link(
        _add(linear, "MediaFiles"),
        "MediaFile",
        ad.file_url,
        delivery="progressive",
        type=ad.content_type,
        width=ad.frame.width,
        height=ad.frame.height,
        bitrate=max(1, round(ad.bytes * 8 / 1000 / ad.duration)),
        fileSize=ad.bytes,
    )
    clicks = _add(linear, "VideoClicks")
    for url in ad.tracking[Kind.CLICK]:
        _link(clicks, "ClickTracking", url)
    _link(clicks, "ClickThrough", ad.click_url)


def document(ad: LinearAd | None) -> bytes:
    root = etree.Element(f"{{{_NAMESPACE}}}VAST", version="4.2", nsmap={None: _NAMESPACE})  # type: ignore[dict-item]
    if ad:
        inline = _add(_add(root, "Ad", id=ad.id, adType=ad.kind), "InLine")
        _add(inline, "AdSystem", "Smart Targeting")
        for url in ad.tracking[Kind.IMPRESSION]:
            _link(inline, "Impression", url)
        _add(inline, "AdServingId", ad.serving_id)
        _add(inline, "AdTitle", ad.title)
        _add(inline, "Advertiser", ad.advertiser)
        creative = _add(_add(inline, "Creatives"), "Creative", id=ad.file_id, adId=ad.id)
        _linear(_add(creative, "Linear"), ad)
        _add(creative, "UniversalAdId", "unknown", idRegistry="unknown")
        if ad.text:
            _add(inline, "Description", ad.text)
        _add(inline, "Expires", str(int(ad.expires_s)))
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8")
