"""A chosen ad as the browser gets it."""

from typing import Any

from core.billing.tokens import Signer, TrackingToken
from core.campaigns.creatives import Creative, HtmlAd, ImageAd
from core.ranking.decision import Choice
from core.ranking.reasons import why


def present(
    creative: Creative, choice: Choice, token: TrackingToken, signer: Signer, public_url: str
) -> dict[str, Any]:
    base, campaign, ad = f"{public_url}/v1", creative.campaign, creative.ad
    impression, click = signer.sign(token, "impression", "click")
    image = frame_url = None
    match content := creative.content:
        case ImageAd():
            image = f"{base}/images/{content.source}" if content.is_uploaded else content.source
        case HtmlAd():
            frame_url = f"{base}/frame/{click}"
    return {
        "id": ad.id,
        "campaign": campaign.id,
        "advertiser": campaign.advertiser,
        "title": ad.title,
        "text": ad.text,
        "image": image,
        "frame_url": frame_url,
        "size": content.banner and str(content.banner.size),
        "impression_url": f"{base}/impression/{impression}",
        "click_url": f"{base}/click/{click}",
        "why": why(campaign, choice.signals),
    }
