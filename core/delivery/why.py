"""Telling a reader why they see an ad."""

from collections.abc import Collection

from core.delivery.rules import Tier

_REASONS = {
    "It suits the subject of this page.": ("page_meaning", "page_subject", "page_topics"),
    "It shares words with this page.": ("page_words",),
    "It suits the topic that you are reading about on this site.": (
        "topic",
        "topic_long",
        "reading",
        "reading_long",
    ),
    "It matches what you searched for.": ("search", "search_long", "search_meaning"),
    "Readers whose visits were like yours have clicked it.": ("pattern", "pattern_long", "ad_by_pattern"),
    "Readers' clicks suggest that it suits this subject.": ("ad_by_subject",),
    "Readers of this site often click it.": ("ad",),
    "You have seen or clicked it before.": ("times_shown", "just_shown", "clicked"),
    "It takes its turn with the other ads on this site.": ("chance",),
}
_BY_SIGNAL = {signal: reason for reason, signals in _REASONS.items() for signal in signals}


def why(tier: Tier, signal: str, demographics: Collection[str] = ()) -> str:
    reason = "The advertiser sponsors this space." if tier == "sponsorship" else _BY_SIGNAL[signal]
    if not demographics:
        return reason
    guessed = " and ".join(demographics).replace("_", " ")
    return f"The advertiser chose readers by {guessed}, which this site guesses from what you read. {reason}"
