"""The earlier ads from which a renewal starts."""

from collections import defaultdict
from functools import cache
from itertools import islice

import numpy as np

from core.campaigns.catalogue import Catalogue
from core.campaigns.macros import without_macros
from core.common.arrays import Ints
from core.common.urls import Sites
from storage.billing import billing_terms
from storage.db.database import Database

MOST_FOREBEARS = 20


def forebears(database: Database, catalogue: Catalogue, scope: Sites) -> dict[int, Ints]:
    """By column: the ids of the ads of the advertiser's other campaigns that lead to the same page.

    A renewal usually has a `utm_campaign` of its own, so tracking parameters don't count.
    """
    landing = cache(lambda url: scope.landing_url(without_macros(url)) or url)
    by_landing: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    with database.read() as connection:
        for ad, campaign, advertiser, url in billing_terms.every_ad(connection):
            by_landing[advertiser, landing(url)][ad] = campaign
    found: dict[int, Ints] = {}
    for column, each in enumerate(catalogue.creatives):
        kin = by_landing[each.terms.advertiser, landing(each.terms.url)]
        others = (ad for ad, campaign in kin.items() if campaign != each.campaign.id)
        if ids := list(islice(others, MOST_FOREBEARS)):
            found[column] = np.array(ids, np.int64)
    return found
