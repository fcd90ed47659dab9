"""A chosen ad as the browser gets it."""

from typing import Any

from core.delivery.catalogue import Listing
from core.delivery.decision import Choice
from core.delivery.rules import UPLOADED_IMAGE
from core.delivery.tokens import Signer, Ticket
from core.delivery.why import why


def present(
    listing: Listing, choice: Choice, ticket: Ticket, signer: Signer, public_url: str
) -> dict[str, Any]:
    base, campaign, ad = f"{public_url}/v1", listing.campaign, listing.ad
    impression, click = signer.sign(ticket, "impression", "click")
    image = listing.image
    uploaded = image and UPLOADED_IMAGE.fullmatch(image)
    return {
        "id": ad.id,
        "campaign": campaign.id,
        "advertiser": campaign.advertiser,
        "title": ad.title,
        "text": ad.text,
        "image": f"{base}/images/{image}" if uploaded else image,
        "frame_url": f"{base}/frame/{click}" if ad.html else None,
        "size": listing.banner and str(listing.banner.size),
        "impression_url": f"{base}/impression/{impression}",
        "click_url": f"{base}/click/{click}",
        "why": why(campaign.tier, choice.signals, campaign.target.audience),
    }
