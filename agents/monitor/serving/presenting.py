"""A chosen ad as the browser gets it."""

from typing import Any

from core.billing.tokens import Signer, TrackingToken
from core.campaigns.creatives import Creative, HtmlAd, ImageAd
from core.ranking.decision import Choice
from core.ranking.reasons import why


def present(
    creative: Creative, choice: Choice, token: TrackingToken, signer: Signer, public_url: str
) -> dict[str, Any]:
    base, (impression, click) = f"{public_url}/v1", signer.sign(token, "impression", "click")
    links = f"{base}/impression/{impression}", f"{base}/click/{click}", f"{base}/frame/{click}"
    return with_links(creative, base, *links, why(creative.campaign, choice.signals))


def with_links(
    creative: Creative, base: str, impression: str, click: str, frame: str, reason: str
) -> dict[str, Any]:
    campaign, ad = creative.campaign, creative.ad
    image = frame_url = None
    match content := creative.content:
        case ImageAd():
            image = f"{base}/images/{content.source}" if content.is_uploaded else content.source
        case HtmlAd():
            frame_url = frame
    return {
        "id": ad.id,
        "campaign": campaign.id,
        "advertiser": creative.advertiser,
        "title": ad.title,
        "text": ad.text,
        "image": image,
        "frame_url": frame_url,
        "size": content.banner and str(content.banner.size),
        "impression_url": impression,
        "click_url": click,
        "why": reason,
    }
