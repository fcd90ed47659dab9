"""A chosen ad as the browser gets it."""

from typing import Any

from core.billing.tokens import Signer, TrackingToken
from core.campaigns.catalogue import Creative
from core.campaigns.rules import UPLOADED_IMAGE
from core.ranking.decision import Choice
from core.ranking.reasons import why


def present(
    creative: Creative, choice: Choice, token: TrackingToken, signer: Signer, public_url: str
) -> dict[str, Any]:
    base, campaign, ad = f"{public_url}/v1", creative.campaign, creative.ad
    impression, click = signer.sign(token, "impression", "click")
    image = creative.image
    uploaded = image and UPLOADED_IMAGE.fullmatch(image)
    return {
        "id": ad.id,
        "campaign": campaign.id,
        "advertiser": campaign.advertiser,
        "title": ad.title,
        "text": ad.text,
        "image": f"{base}/images/{image}" if uploaded else image,
        "frame_url": f"{base}/frame/{click}" if ad.html else None,
        "size": creative.banner and str(creative.banner.size),
        "impression_url": f"{base}/impression/{impression}",
        "click_url": f"{base}/click/{click}",
        "why": why(campaign.tier, choice.signals, campaign.target.audience),
    }
