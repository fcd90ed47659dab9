"""Where readers are. Regions and cities are counted apart from the kinds of page view, which would otherwise
be very many, and so narrow that one could describe one person. Within a country, a reader's place is taken to
be independent of their kind."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from core.campaigns.dimensions import OF_PLACES, Facts
from core.campaigns.rules import Campaign
from core.planning.traffic import ViewKind


def located(
    kinds: Mapping[ViewKind, int], places: Mapping[Facts, int], campaigns: Sequence[Campaign]
) -> Mapping[ViewKind, int]:
    """Each kind's views, shared out among those places in its country that the campaigns tell apart."""
    sides = [side for campaign in campaigns for side in (campaign.target, campaign.target.exclude)]
    named = {
        each.spelling(value)
        for key, each in OF_PLACES.items()
        for side in sides
        for value in getattr(side, key)
    }
    if not named:
        return kinds
    examples: dict[tuple[str, frozenset[str]], Facts] = {}
    by_country = defaultdict[str, Counter[Facts]](Counter)
    for place, views in places.items():
        known = dict(place)
        country = known.pop("country", "")
        matched = frozenset(v for each in OF_PLACES.values() for v in each.matched_by(dict(place))) & named
        by_country[country][examples.setdefault((country, matched), tuple(known.items()))] += views

    rng = np.random.default_rng(0)  # the same question, the same answer
    found: dict[ViewKind, int] = {}
    for kind, views in kinds.items():
        counts = by_country.get(dict(kind.facts).get("country", "")) or Counter({(): 1})
        edges = np.cumsum([0, *counts.values()]) / counts.total() * views
        shares = np.diff(np.floor(edges + rng.random())).astype(int).tolist()  # whole, and right on average
        for place, share in zip(counts, shares, strict=True):
            if share:
                found[kind._replace(facts=kind.facts + place)] = share
    return found
