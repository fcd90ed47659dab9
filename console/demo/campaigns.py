"""The demo's rules file: a paying campaign for each section, and the magazine's own ad to fill the rest."""

from typing import Any

from console.demo.content import adverts

_CAPPED = {"caps": {"per_session": 4}}

# Prices are per click and close together, so that relevance decides. A price per thousand earns the same on
# any page, and would win or lose everywhere.
_TERMS: dict[str, dict[str, Any]] = {
    "music": {"pricing": {"model": "cpc", "price": 0.20}, "budget": {"daily": 2000}, **_CAPPED},
    "cycling": {"pricing": {"model": "cpc", "price": 0.21}, "budget": {"daily": 2000}},
    "cooking": {"pricing": {"model": "cpc", "price": 0.18}, "budget": {"daily": 2000}},
    "gardening": {"pricing": {"model": "cpc", "price": 0.19}, "budget": {"daily": 2000}, **_CAPPED},
    "astronomy": {"pricing": {"model": "cpc", "price": 0.22}, "budget": {"daily": 2000}, **_CAPPED},
    "photography": {"pricing": {"model": "cpc", "price": 0.20}, "budget": {"daily": 2000}},
    "house": {"tier": "house"},
}


def rules(site_url: str) -> dict[str, Any]:
    """A rules file whose ads lead to the shops on the demo site at `site_url`."""
    return {
        "campaigns": [
            {
                "id": advert.campaign,
                "advertiser": advert.name,
                **_TERMS[advert.campaign],
                "ads": [
                    {
                        "id": ad.id,
                        "title": ad.title,
                        "text": ad.text,
                        "url": site_url.rstrip("/") + advert.path,
                    }
                    for ad in advert.ads
                ],
            }
            for advert in adverts()
        ]
    }
