"""Choosing among the ads of one tier. An ad's bid is its value less its shadow price.

Of the ads that have no price, the highest bid stands for all. Between that and the priced ones the choice is
a softmax: the highest bid alone would be all or nothing on identical page views.
"""

import math
from typing import NamedTuple

import numpy as np

from core.common.arrays import Floats, Ints, Mask
from core.ranking.pacer import Steering
from core.ranking.ranker import EVERY_AD, ClickRates, Ranker
from core.ranking.values import Values
from core.targeting.eligibility import Slot

SHORTLIST = 64


class Drawn(NamedTuple):
    ad: int
    propensity: float
    is_trial: bool = False


def bids(values: Values, steering: Steering | None, rates: Floats, ads: Ints | slice) -> Floats:
    offered = values.worth.at(rates, ads)
    if steering:
        offered -= steering.prices[ads]
        if steering.tolls is not None:
            offered -= steering.tolls[ads] / values.merit.at(rates, ads)
    return offered


def _highest(values: Floats, among: Mask, count: int) -> Ints:
    places = among.nonzero()[0]
    return places if len(places) <= count else places[values.take(places).argpartition(-count)[-count:]]


def _shortlist(ranker: Ranker, slot: Slot, among: Mask, values: Values, steering: Steering | None) -> Ints:
    """Rough bids are fit to compare like with like, so priced ads have places of their own."""
    if not ranker.shortlists or np.count_nonzero(among) <= SHORTLIST:
        return among.nonzero()[0]
    rough = bids(values, steering, ranker.rough_rates(slot), EVERY_AD)
    if steering is None:
        return _highest(rough, among, SHORTLIST)
    priced = _highest(rough, among & steering.drawn, SHORTLIST * 3 // 4)
    return np.concatenate([priced, _highest(rough, among & ~steering.drawn, SHORTLIST - len(priced) // 2)])


def draw(
    ranker: Ranker,
    slot: Slot,
    among: Mask,
    values: Values,
    steering: Steering | None,
    booked: Mask,
    floor: float,
    exploration: float,
    rng: np.random.Generator,
) -> Drawn | None:
    """None leaves the slot to other demand, which pays `floor`. At minus infinity, some ad must have it."""
    ads = _shortlist(ranker, slot, among, values, steering)
    rates = ranker.rates(slot, ads)
    offered = bids(values, steering, rates.hoped, ads)
    if floor > 0:
        offered[:, (values.revenue.at(rates.expected, ads) <= floor) & ~booked[ads]] = -np.inf
    chance = 1.0
    if steering and np.count_nonzero(is_priced := steering.drawn[ads]):
        priced = np.where(is_priced, offered[0], -np.inf)
        offered[:, is_priced] = -np.inf
        otherwise = max(float(offered[0].max()), floor)
        top = max(float(priced.max()), otherwise)
        weights = np.exp((priced - top) / steering.temperature)
        edges, rest = weights.cumsum(), math.exp((otherwise - top) / steering.temperature)
        total = edges.item(-1) + rest
        if (place := int(edges.searchsorted(rng.random() * total, "right"))) < len(ads):
            return Drawn(ads.item(place), weights.item(place) / total)
        chance = rest / total
    best = int(offered[0].argmax())
    if offered.item(0, best) == -np.inf:
        return None
    place, share, is_trial = _or_trial(best, offered, rates, ranker.uncertainty[ads], exploration, rng)
    return Drawn(ads.item(place), chance * share, is_trial)


def _or_trial(
    best: int, offered: Floats, rates: ClickRates, uncertainty: Floats, share: float, rng: np.random.Generator
) -> tuple[int, float, bool]:
    """`share` of slots are trials, wherever some ad could still turn out best."""
    rivals = offered[1] > offered.item(0, best)
    rivals[best] = False
    if not np.count_nonzero(rivals):
        return best, 1.0, False
    if rng.random() >= share:
        return best, 1 - share, False
    worth = (
        rivals * uncertainty**4 * np.sqrt(rates.expected, dtype=float)
    )  # the least known and the likeliest
    worth /= worth.sum()
    drawn = int(rng.choice(len(worth), p=worth))
    return drawn, share * worth.item(drawn), True
