"""The demo's rules file: a campaign for each section, a paced booking, a house ad and an experiment."""

from datetime import date, timedelta
from typing import Any

from console.demo.content import adverts

_CAPPED = {"caps": {"per_session": 4}}

# Prices are per click and close together, so that relevance decides. A price per thousand earns the same on
# any page, and would win or lose everywhere. The simulated readers take some hours to spend a day's budget.
_TERMS: dict[str, dict[str, Any]] = {
    "music": {"pricing": {"model": "cpc", "price": 0.20}, "budget": {"daily": 60}, **_CAPPED},
    "cycling": {"pricing": {"model": "cpc", "price": 0.21}, "budget": {"daily": 50}},
    "cooking": {"pricing": {"model": "cpc", "price": 0.18}, "budget": {"daily": 100}},
    "gardening": {"pricing": {"model": "cpc", "price": 0.19}, "budget": {"daily": 40}, **_CAPPED},
    "astronomy": {"pricing": {"model": "cpc", "price": 0.22}, "budget": {"daily": 150}, **_CAPPED},
    "photography": {"pricing": {"model": "cpc", "price": 0.20}, "budget": {"daily": 75}},
    "house": {"tier": "house"},
}

_EXPERIMENT = {
    "id": "learned-or-contextual",
    "arms": [{"id": "contextual", "policy": "contextual"}, {"id": "learned", "policy": "learned"}],
}


def _booking(shop: dict[str, Any], today: date) -> dict[str, Any]:
    """It keeps to the pages that have no subject, so it displaces no relevant ad."""
    ad = {"id": "sale", "title": "Three days of offers", "text": "A fifth off every bicycle in the shop."}
    return {
        "id": "front-page-sale",
        "advertiser": shop["advertiser"],
        "pricing": {"model": "cpm", "price": 18},
        "goal": {"impressions": 15_000},
        "end": str(today + timedelta(2)),
        "target": {"urls": ["/", "/search*"]},
        "ads": [shop["ads"][0] | ad],
    }


def rules(site_url: str, today: date) -> dict[str, Any]:
    """A rules file whose ads lead to the shops on the demo site at `site_url`."""
    campaigns = {
        advert.campaign: {
            "id": advert.campaign,
            "advertiser": advert.name,
            **_TERMS[advert.campaign],
            "ads": [
                {"id": ad.id, "title": ad.title, "text": ad.text, "url": site_url.rstrip("/") + advert.path}
                for ad in advert.ads
            ],
        }
        for advert in adverts()
    }
    return {
        "experiment": _EXPERIMENT,
        "campaigns": [_booking(campaigns["cycling"], today), *campaigns.values()],
    }
