"""A chosen ad as the browser gets it."""

import random
import time
from typing import Any

from msgspec.structs import replace

from agents.monitor.serving.call import DecideCall
from core.billing.tokens import ClickId, Signer, TrackingToken
from core.campaigns.clicks import Landing
from core.campaigns.creatives import BundleAd, Creative, HtmlAd, ImageAd
from core.campaigns.macros import MacroValues, Reader, asks_of_reader, expand, needed
from core.campaigns.terms import BillingTerms
from core.campaigns.trackers import Trackers
from core.ranking.decision import Choice
from core.ranking.reasons import why

_NO_TRACKERS = Trackers()


def macro_values(token: TrackingToken, terms: BillingTerms, signer: Signer) -> MacroValues:
    now = time.time()
    [click_id] = signer.sign(ClickId(token.serial, token.terms_id, now), "conversion")
    return MacroValues(
        now=now,
        random=random.getrandbits(32),
        click_id=click_id,
        campaign=terms.campaign,
        ad=terms.name,
        site=token.site,
        placement=token.placement,
        reader=token.reader or Reader(),
    )


def trial_values(campaign: str, ad: str) -> MacroValues:
    """For a preview. No order can be reported under its click's id."""
    return MacroValues(
        now=time.time(), random=random.getrandbits(32), click_id="preview", campaign=campaign, ad=ad
    )


def present(
    creative: Creative,
    choice: Choice,
    token: TrackingToken,
    signer: Signer,
    public_url: str,
    call: DecideCall,
) -> dict[str, Any]:
    ad = creative.ad
    if asks_of_reader(ad.url, ad.html):
        token = replace(token, reader=needed(call.privacy, call.shared_page, ad.url, ad.html or ""))
    base, (impression, click) = f"{public_url}/v1", signer.sign(token, "impression", "click")
    links = f"{base}/impression/{impression}", f"{base}/click/{click}", f"{base}/frame/{click}"
    shown = with_links(creative, base, *links, why(creative.campaign, choice.signals))
    if call.consents and ad.trackers != _NO_TRACKERS and call.may_be_tracked:
        reader, size = replace(call.privacy, page=call.shared_page), shown["size"] or ""
        values = replace(macro_values(token, creative.terms, signer), reader=reader, size=size)
        shown["trackers"] = _trackers(creative, values)
    return shown


def _trackers(creative: Creative, values: MacroValues) -> dict[str, list[str]]:
    ad, values = creative.ad, Landing(creative.terms.url, creative.terms.tracks_conversions).filled(values)
    return {
        event: [expand(address, values, for_player=bool(ad.video or ad.audio)) for address in addresses]
        for event, addresses in ad.trackers.by_event().items()
    }


def with_links(
    creative: Creative, base: str, impression: str, click: str, frame: str, reason: str
) -> dict[str, Any]:
    campaign, ad = creative.campaign, creative.ad
    image = frame_url = None
    match content := creative.content:
        case ImageAd():
            image = f"{base}/images/{content.source}" if content.is_uploaded else content.source
        case HtmlAd() | BundleAd():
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
