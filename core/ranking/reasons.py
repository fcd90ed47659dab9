"""Telling a reader why they see an ad."""

from collections.abc import Mapping

from core.campaigns.rules import Campaign

_MOST_REASONS = 3
_MINOR = 0.25  # of the strongest reason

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


def _main_reasons(signals: Mapping[str, float]) -> list[str]:
    added: dict[str, float] = {}
    for signal, amount in signals.items():
        reason = _BY_SIGNAL[signal]
        added[reason] = added.get(reason, 0.0) + amount
    main = sorted(added, key=added.__getitem__, reverse=True)[:_MOST_REASONS]
    while main and not added[main[-1]] > max(_MINOR * added[main[0]], 0):
        main.pop()
    return main


def _reasons(campaign: Campaign, signals: Mapping[str, float]) -> list[str]:
    if campaign.tier == "sponsorship":
        return ["The advertiser sponsors this space."]
    if not campaign.is_booking:
        return _main_reasons(signals) or [_BY_SIGNAL["chance"]]
    # A booking is shown to meet its goal. Its click rate has a say in where only if that is its aim.
    is_matched = campaign.optimise in ("clicks", "conversions")
    return ["The advertiser has booked space on this site.", *(_main_reasons(signals) if is_matched else ())]


def why(campaign: Campaign, signals: Mapping[str, float]) -> str:
    reason = " ".join(_reasons(campaign, signals))
    if not (demographics := campaign.target.audience):
        return reason
    guessed = " and ".join(demographics).replace("_", " ")
    return f"The advertiser chose readers by {guessed}, which this site guesses from what you read. {reason}"
