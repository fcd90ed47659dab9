"""Telling a reader why they see an ad."""

from core.delivery.rules import Tier

_BY_SIGNAL = {
    "page_meaning": "It suits the subject of this page.",
    "page_words": "It shares words with this page.",
    "topic": "It suits the topic that you are reading about on this site.",
    "search": "It matches what you searched for.",
    "pattern": "Readers whose visits were like yours have clicked it.",
    "chance": "It takes its turn with the other ads on this site.",
}


def why(tier: Tier, signal: str) -> str:
    return "The advertiser sponsors this space." if tier == "sponsorship" else _BY_SIGNAL[signal]
