"""Telling a reader why they see an ad. A reason must be true of the ad, and must have decided."""

import math
from collections.abc import Mapping

from core.campaigns.rules import Campaign
from core.content.ads import SUITS
from core.ranking.clicks import OF_EACH_AD
from core.ranking.predictor import ClickPrediction

# Slacks that no signal can make up.
BY_PRICE, UNOPPOSED, BY_CHANCE = 1e6, 1e7, 1e8

_MOST_REASONS = 3
_MINOR = 0.25  # of the strongest reason
_ENOUGH_CLICKS = 10  # that were expected of an ad, before its own record is named

# The least value at which a term says something. Below it, unrelated texts often do as well.
_LEAST = {
    "page_subject": SUITS**2,
    "page_meaning": 0.25,
    "page_words": 0.06,
    "reading": SUITS**2,
    "topic": 0.5,
    "search": 0.3,
    "search_meaning": SUITS**2,
    "pattern": 0.5,
    "ad": 0.2,
    "ad_by_subject": 0.2,
    "chance": 0.0,
}
_REASONS = {
    "It suits the subject of this page.": ("page_meaning", "page_subject"),
    "It shares words with this page.": ("page_words",),
    "It suits the pages that you have read on this site.": ("topic", "reading"),
    "It suits the page that you came from.": ("referrer",),
    "It matches what you searched for.": ("search", "search_meaning"),
    "Readers whose visits were like yours have clicked it.": ("pattern",),
    "Readers' clicks suggest that it suits this subject.": ("ad_by_subject",),
    "Readers of this site often click it.": ("ad",),
    "It takes its turn with the other ads on this site.": ("chance",),
    "It is the ad that was available for this space.": ("unopposed",),
    "The advertiser bid the most for this space.": ("price",),
}
_BY_SIGNAL = {signal: reason for reason, signals in _REASONS.items() for signal in signals}
_OF_SUBJECTS = ("page_subject", "reading", "search_meaning")
_OF_STRANGERS = {"reading": "referrer", "topic": "page_meaning", "pattern": None}


def _tells(ad: ClickPrediction, name: str) -> bool:
    return ad.values.get(name, 0.0) > _LEAST.get(name, math.inf) * ad.wholes.get(name, 1.0)


def of_click_model(
    ad: ClickPrediction, weights: Mapping[str, float], information: float, is_at_home: bool
) -> dict[str, float]:
    """The terms that can be named, with what each added to the log-odds. See `AdVectors.at_home`."""
    unproven = (OF_EACH_AD if information < _ENOUGH_CLICKS else ()) + (() if is_at_home else _OF_SUBJECTS)
    return {
        name: weights[name] * value
        for name, value in ad.values.items()
        if name not in unproven and weights[name] > 0 and _tells(ad, name)
    }


def of_scores(
    added: Mapping[str, float], ad: ClickPrediction, is_at_home: bool, knows_reader: bool
) -> dict[str, float]:
    """The same for a score that is a sum. Its terms tell which ad is the nearest, and not whether it is near:
    the paper's give full marks to the best of a bad lot. So the click model's fits must bear them out."""
    suits_page = is_at_home and _tells(ad, "page_subject")
    suits_reading = is_at_home and knows_reader and _tells(ad, "reading")
    is_true = {"page_meaning": suits_page, "topic": suits_page or suits_reading}
    left = sum(max(each, 0.0) for each in added.values())
    least, signals = 0.01 * left, {}
    for name in sorted(added, key=added.__getitem__):  # taken away in turn, so that the logarithms add up
        if added[name] > _LEAST[name] and is_true.get(name, True):
            before, left = left, max(left - added[name], least)
            signals[name] = math.log(before / left)
    return signals


def of_stranger(signals: Mapping[str, float]) -> dict[str, float]:
    """Nothing is known of their reading, so those terms came from this page or the one before."""
    return {new: added for name, added in signals.items() if (new := _OF_STRANGERS.get(name, name))}


def deciding(signals: Mapping[str, float], slack: float) -> dict[str, float]:
    """Those without which the ad would have lost. If it needed no one of them, the fewest that it needed."""
    if slack >= UNOPPOSED:
        return {"unopposed" if slack == UNOPPOSED else "chance": 1.0}
    needed: dict[str, float] = {}
    for name in sorted(signals, key=signals.__getitem__, reverse=True):
        if signals[name] > slack or sum(needed.values()) <= slack:
            needed[name] = signals[name]
    return needed if sum(needed.values()) > slack else {"price": 1.0}


def _main_reasons(signals: Mapping[str, float]) -> list[str]:
    if len(signals) == 1:
        return [_BY_SIGNAL[signal] for signal in signals]
    added: dict[str, float] = {}
    for signal, amount in signals.items():
        reason = _BY_SIGNAL[signal]
        added[reason] = added.get(reason, 0.0) + amount
    main = sorted(added, key=added.__getitem__, reverse=True)[:_MOST_REASONS]
    return [reason for reason in main if added[reason] > _MINOR * added[main[0]]]


def _reasons(campaign: Campaign, signals: Mapping[str, float]) -> list[str]:
    if campaign.tier == "sponsorship":
        return ["The advertiser sponsors this space."]
    if campaign.is_booking:  # it is shown to meet its goal. Its click rate says where only if that is its aim
        is_matched = campaign.optimise in ("clicks", "conversions") and signals.keys() <= {
            *_LEAST,
            "referrer",
        } - {"chance"}
        return [
            "The advertiser has booked space on this site.",
            *(_main_reasons(signals) if is_matched else ()),
        ]
    is_free = not (campaign.pricing and campaign.pricing.price)
    return [_BY_SIGNAL["chance"]] if is_free and "price" in signals else _main_reasons(signals)


def why(campaign: Campaign, signals: Mapping[str, float]) -> str:
    reason = " ".join(_reasons(campaign, signals))
    if not (demographics := campaign.target.audience):
        return reason
    guessed = " and ".join(demographics).replace("_", " ")
    return f"The advertiser chose readers by {guessed}, which this site guesses from what you read. {reason}"
