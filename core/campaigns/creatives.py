"""What an ad shows. The rules give an ad flat keys, and `content_of` alone decides its kind from them."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, NamedTuple

import msgspec

from core.campaigns.placements import Channel
from core.campaigns.rules import UPLOADED_IMAGE, Ad, Campaign
from core.campaigns.sizes import STANDARD, Banner, Size, size_of_image
from core.campaigns.terms import BillingTerms

Pixels = Mapping[str, Size | None]  # of uploaded images and zips, by name. None is a damaged file


class _Content(msgspec.Struct, frozen=True):
    kind: ClassVar[str]
    channels: ClassVar[tuple[Channel, ...]] = ("web",)  # of the slots that can show it
    banner: Banner | None  # None fits any slot


class TextAd(_Content, frozen=True):
    kind = "text"


class ImageAd(_Content, frozen=True):
    kind = "image"
    channels = ("web", "email")
    source: str
    is_uploaded: bool  # or else the source is a web address


class HtmlAd(_Content, frozen=True):
    kind = "html"
    markup: str


class BundleAd(_Content, frozen=True):
    kind = "bundle"
    name: str  # of an uploaded HTML5 zip


class VideoAd(_Content, frozen=True):
    kind = "video"
    channels = ("video",)
    name: str


class AudioAd(_Content, frozen=True):
    kind = "audio"
    channels = ("audio",)
    name: str


Content = TextAd | ImageAd | HtmlAd | BundleAd | VideoAd | AudioAd


def content_of(ad: Ad, pixels: Pixels | None = None) -> Content:
    """An uploaded image has the size that its file gives it. One that is damaged leaves a text ad."""
    if ad.video:
        return VideoAd(None, ad.video)
    if ad.audio:
        return AudioAd(None, ad.audio)
    image, stated = ad.image, Size.parse(ad.size) if ad.size else None
    banner = Banner(stated) if stated else None
    if ad.html:
        return HtmlAd(banner, ad.html)
    if ad.bundle:
        own = pixels.get(ad.bundle) if pixels else None
        return BundleAd(banner or (Banner(own) if own else None), ad.bundle)
    if not image:
        return TextAd(banner)
    if pixels and image in pixels:
        if (file := pixels[image]) is None:
            return TextAd(None)
        true = size_of_image(file, stated)
        banner = Banner(true, true == stated or true in STANDARD)
    return ImageAd(banner, image, bool(UPLOADED_IMAGE.fullmatch(image)))


class Creative(NamedTuple):
    """An ad, with all that serving it needs."""

    campaign: Campaign
    ad: Ad
    content: Content
    terms: BillingTerms
    terms_id: int
    ad_id: int
    advertiser: str  # the name that readers see

    @classmethod
    def of(cls, campaign: Campaign, ad: Ad, pixels: Pixels | None, advertiser: str) -> "Creative":
        terms = campaign.terms(ad)
        return cls(
            campaign,
            ad,
            content_of(ad, pixels),
            terms,
            terms.id,
            terms.ad,
            advertiser,
        )


def image_cautions(campaign: Campaign, pixels: Pixels) -> Iterator[str]:
    for ad in campaign.ads:
        match content_of(ad, pixels):
            case TextAd() if ad.image:
                yield f"the image of ad {ad.id} is damaged, so the ad is shown as text. Upload it again"
            case ImageAd(Banner(size)) if ad.size and ad.size != str(size):
                yield f"ad {ad.id} says {ad.size}, but its image is {size}, and is served as that"
            case BundleAd(Banner(size), name) if (own := pixels.get(name)) and own != size:
                yield f"ad {ad.id} is shown at {size}, as it says, but its zip was made for {own}"
