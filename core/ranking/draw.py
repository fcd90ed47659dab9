"""Choosing among the ads of one tier. An ad's bid is its value less its shadow price.

Of the ads that have no price, the highest bid stands for all. Between that and the priced ones the choice is
a softmax: the highest bid alone would be all or nothing on identical page views.
"""

import math
from typing import NamedTuple

import numpy as np

from core.common.arrays import Floats, Ints, Mask
from core.ranking.pacer import Steering
from core.ranking.ranker import EVERY_AD, Ranker
from core.ranking.reasons import BY_CHANCE, BY_PRICE, UNOPPOSED
from core.ranking.values import LEAST_MERIT, Values
from core.targeting.eligibility import Slot

SHORTLIST = 64


class Drawn(NamedTuple):
    ad: int
    propensity: float
    slack: float = 0.0  # the log-odds that it could lose and still win. See `deciding`


def bids(values: Values, steering: Steering | None, rates: Floats, ads: Ints | slice) -> Floats:
    offered = values.worth.at(rates, ads)
    if steering:
        offered -= steering.prices[ads]
        if steering.tolls is not None:
            offered -= steering.tolls[ads] / values.merit.at(rates, ads).clip(LEAST_MERIT)
    return offered


def _highest(values: Floats, among: Mask, count: int) -> Ints:
    """Partitioning the values is three times as quick as partitioning their places."""
    places = among.nonzero()[0]
    if len(places) <= count:
        return places
    some = values if len(places) == len(values) else values.take(places)
    ordered = some.copy()
    ordered.partition(-count)
    best = (some >= ordered.item(-count)).nonzero()[0]
    if len(best) > count:  # some are tied
        best = best.take(some.take(best).argpartition(-count)[-count:])
    return places.take(best)


def _shortlist(ranker: Ranker, slot: Slot, among: Mask, values: Values, steering: Steering | None) -> Ints:
    """Rough bids are fit to compare like with like, so priced ads have places of their own."""
    if not ranker.shortlists or np.count_nonzero(among) <= SHORTLIST:
        return among.nonzero()[0]
    rough = bids(values, steering, ranker.rough_rates(slot), EVERY_AD)
    if steering is None:
        return _highest(rough, among, SHORTLIST)
    priced = _highest(rough, is_priced := among & steering.drawn, SHORTLIST * 3 // 4)
    return np.concatenate([priced, _highest(rough, among ^ is_priced, SHORTLIST - len(priced) // 2)])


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
    usual, boldest, chance = offered[0], offered[1], 1.0
    if steering and len(places := steering.drawn.take(ads).nonzero()[0]):
        weights = usual.take(places)
        usual.put(places, -np.inf)
        # `argmax` costs a fifth of what `max` does on so few.
        otherwise = max(usual.item(usual.argmax()), floor if floor < 0 else slot.reserve)
        top = max(weights.item(weights.argmax()), otherwise)
        weights = np.exp((weights - top) / steering.temperature)
        edges, rest = weights.cumsum(), math.exp((otherwise - top) / steering.temperature)
        total = edges.item(-1) + rest
        if (place := int(edges.searchsorted(rng.random() * total, "right"))) < len(places):
            return Drawn(ads.item(places.item(place)), weights.item(place) / total)
        boldest.put(places, -np.inf)
        chance = rest / total
    best = int(usual.argmax())
    if (highest := usual.item(best)) == -np.inf:
        return None

    # `exploration` of the slots are trials, wherever some ad could still turn out best.
    rivals = boldest > highest
    rivals[best] = False
    if not (has_rivals := np.count_nonzero(rivals)) or rng.random() >= exploration:
        usual[best] = -np.inf
        slack = _slack(highest, usual.item(usual.argmax()), values.worth.fixed.item(ad := ads.item(best)))
        return Drawn(ad, chance * (1 - exploration) if has_rivals else chance, slack)
    place, share = _trial(rivals, rates.expected, ranker.uncertainty[ads], rng)
    return Drawn(ads.item(place), chance * exploration * share, BY_CHANCE)


def _slack(bid: float, next_best: float, fixed: float) -> float:
    """The `fixed` part of a bid doesn't follow its click rate."""
    if next_best == -math.inf:
        return UNOPPOSED
    return math.log(max(bid - fixed, 1e-30) / (next_best - fixed)) if next_best > fixed else BY_PRICE


def _trial(rivals: Mask, rates: Floats, uncertainty: Floats, rng: np.random.Generator) -> tuple[int, float]:
    """One of the rivals, and its chance. The least known and the likeliest have the most."""
    worth = rivals * uncertainty**4 * np.sqrt(rates, dtype=float)
    worth /= worth.sum()
    drawn = int(rng.choice(len(worth), p=worth))
    return drawn, worth.item(drawn)
