"""Small made-up sites with known subjects."""

import random
import zlib

from core.common.ids import page_id
from storage.content.fetches import Fetch

SUBJECTS = {
    "music": "guitar album melody concert piano singer chord rhythm drummer violin orchestra lyric",
    "cooking": "recipe oven flour butter sauce garlic dough pepper roast kitchen noodle dessert",
    "space": "planet orbit telescope galaxy comet rocket nebula asteroid lunar eclipse cosmos satellite",
    "cycling": "bicycle pedal saddle helmet tyre gear sprint peloton brake chain spoke handlebar",
    "garden": "compost seedling tulip hedge mulch shovel blossom orchard pruning lawn weed greenhouse",
    "sailing": "yacht anchor harbour mast keel regatta rudder tide buoy deck mooring spinnaker",
}
SHARED = "guide week people great start simple time year friend story idea place".split()  # noqa: SIM905
FIVE = tuple(SUBJECTS)[:5]


def article(subject, number):
    chance = random.Random(f"{subject}{number}")
    own = SUBJECTS[subject].split()
    body = chance.choices(own, k=25) + chance.choices(SHARED, k=20) + [f"only{subject}{number}x"] * 2
    return f"<title>{chance.choice(own)} | Example</title><p>{' '.join(body)}</p>"


def site(pages, subjects=FIVE, first=0):
    """URL to HTML, with the subjects in turn. A URL's folder is its subject."""
    chosen = ((subjects[n % len(subjects)], n) for n in range(first, first + pages))
    return {f"https://example.org/{subject}/{n}": article(subject, n) for subject, n in chosen}


def fetch(url, html=None, **fields):
    body = html.encode() if isinstance(html, str) else html
    fields = {"on_site": True, "content_type": "text/html"} | fields
    return Fetch(page=page_id(url), url=url, deflated=None if body is None else zlib.compress(body), **fields)
