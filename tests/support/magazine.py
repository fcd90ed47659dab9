"""The demo's articles as a site for tests, with an ad for each section."""

from collections import defaultdict
from html import escape

from console.demo.site import articles
from tests.support.site import FakeSite, html

SUBJECTS = {
    "music": ("Guitars, pianos and records", "Strings, chords and jazz melody for every musician"),
    "cycling": ("Bicycle parts", "Tyres, chains, brakes and saddles for your bike ride"),
    "cooking": ("Kitchen pans and knives", "Cook soup, bake bread dough in the oven with flour and butter"),
    "gardening": ("Garden seeds and compost", "Plants, soil, roses and bulbs to sow and prune"),
    "astronomy": ("Telescopes", "See the moon, stars, planets and galaxies in the night sky"),
    "photography": ("Cameras and lenses", "Aperture, shutter and exposure for the photograph"),
}

PATHS = defaultdict(list)
for _article in articles():
    PATHS[_article.path.split("/")[1]].append(_article.path)


def article(title, *paragraphs):
    text = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)
    return f"<html lang=en><head><title>{escape(title)}</title></head><body><main>{text}</main></body></html>"


def magazine():
    site = FakeSite()
    for each in articles():
        site[each.path] = article(each.title, *each.paragraphs)
    site["/"] = html("Contents", *(each.path for each in articles()))
    return site


def campaign(id, ads=1, url="https://shop.example/", ad=None, **terms):
    title, text = SUBJECTS.get(id, (f"Offer {id}", ""))
    made = [{"id": f"{id}-{n}", "title": title, "text": text, "url": url} | (ad or {}) for n in range(ads)]
    return {"id": id, "advertiser": f"{id} shop", "ads": made} | terms


def subject_campaigns(ads=1):
    return [campaign(subject, ads) for subject in SUBJECTS]


def priced(id, model, price, **terms):
    return campaign(id, pricing={"model": model, "price": price}, **terms)
