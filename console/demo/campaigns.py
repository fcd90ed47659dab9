"""The demo's rules file: bookings, sponsors, open-ended campaigns, a house ad and an experiment."""

from datetime import date, timedelta
from typing import Any, NamedTuple

from console.demo.content import adverts

_SOLD_SLOTS = {"exclude": {"placements": ["unsold"]}}  # that one shows backfill
_CAPPED = {"caps": {"per_session": 50}}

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


class _Booking(NamedTuple):
    id: str
    shop: str
    cpm: float
    goal: int
    title: str
    text: str
    days: int = 7
    urls: tuple[str, ...] = ()


# The simulated readers open a page a second. That gives each section about 24,000 slots a day, so the first
# three can be met on the pages that suit them. The last asks for more than its section has, and `plan` says
# that it is oversold.
_BOOKINGS = (
    _Booking(
        "music-week",
        "music",
        9,
        60_000,
        "Guitar and piano week",
        "Free strings, and a book of chords and melodies.",
    ),
    _Booking(
        "cooking-week",
        "cooking",
        5,
        90_000,
        "A week for cooks",
        "Pans and knives, with recipes for sauce, soup and bread.",
    ),
    _Booking(
        "astronomy-week",
        "astronomy",
        12,
        35_000,
        "Night sky week",
        "Try a telescope on the Moon, the planets and the stars.",
    ),
    _Booking(
        "cycling-sale",
        "cycling",
        18,
        100_000,
        "Three days of offers",
        "A fifth off every bicycle, wheel and saddle in the shop.",
        days=3,
        urls=("/cycling/*",),
    ),
)

# Both arms follow a reader's interest, as the magazine promises.
_EXPERIMENT = {"id": "do-trials-pay", "arms": [{"id": "no-trials", "exploration": 0}, {"id": "trials"}]}


def _booked(booking: _Booking, shop: dict[str, Any], today: date) -> dict[str, Any]:
    return {
        "id": booking.id,
        "advertiser": shop["advertiser"],
        "pricing": {"model": "cpm", "price": booking.cpm},
        "goal": {"impressions": booking.goal},
        "end": str(today + timedelta(booking.days - 1)),
        "target": {"urls": list(booking.urls), **_SOLD_SLOTS},
        "ads": [shop["ads"][0] | {"id": "sale", "title": booking.title, "text": booking.text}],
    }


def _sponsor(shop: dict[str, Any], placement: str, **creative: str) -> dict[str, Any]:
    return {
        "id": f"{shop['id']}-{placement}",
        "advertiser": shop["advertiser"],
        "tier": "sponsorship",
        "pricing": {"model": "cpm", "price": 15},
        "target": {"placements": [placement]},
        "ads": [shop["ads"][0] | creative],
    }


def rules(site_url: str, today: date, *, image: str, bundle: str) -> dict[str, Any]:
    """A rules file whose ads lead to the shops on the demo site. `image` and `bundle` name stored files."""
    campaigns = {
        advert.campaign: {
            "id": advert.campaign,
            "advertiser": advert.name,
            **_TERMS[advert.campaign],
            "target": _SOLD_SLOTS,
            "ads": [
                {"id": ad.id, "title": ad.title, "text": ad.text, "url": site_url.rstrip("/") + advert.path}
                for ad in advert.ads
            ],
        }
        for advert in adverts()
    }
    return {
        "experiment": _EXPERIMENT,
        "campaigns": [
            *(_booked(each, campaigns[each.shop], today) for each in _BOOKINGS),
            _sponsor(campaigns["music"], "banner", image=image, size="728x90"),
            _sponsor(campaigns["astronomy"], "html5", bundle=bundle, size="300x250"),
            *campaigns.values(),
        ],
    }
