"""Why an ad has a slot or not, in plain words. The `explain` command and the explorer both print these."""

from collections.abc import Sequence

from core.campaigns.creatives import Creative
from core.campaigns.dimensions import DIMENSIONS
from core.targeting.eligibility import NOT_READ, Slot

AGENT_PAUSED, NO_PLAN = "agent_m_paused", "no_plan"

EXCLUSIONS = {
    "draft": "The campaign is a draft",
    "paused": "The campaign is paused",
    "start": "The campaign has not started",
    "end": "The campaign has ended",
    "ad.paused": "The ad is paused",
    "ad.start": "The ad's own start date has not come",
    "ad.end": "The ad's own end date has passed",
    "target.days": "It doesn't run on this day of the week",
    "target.hours": "It doesn't run at this time of day",
    "budget": "Its budget can't pay for more",
    "goal": "It has reached its goal",
    "pacing": "It is ahead of plan",
    NO_PLAN: "It is waiting for Agent R to plan it",
    "caps.per_session": "This reader has reached its cap for a visit",
    "caps.per_day": "This reader has reached its cap for a day",
    "caps.per_week": "This reader has reached its cap for a week",
    "caps.total": "This reader has reached its cap for the whole campaign",
    "channel": "It is not an ad for this slot's channel (web, e-mail, video or audio)",
    "size": "It doesn't fit the slot",
    "space.cost": "It would not earn more than this bought space costs",
    "space.dates": "This space is not bought for today",
    "already_on_page": "It is already in another slot of the page",
    "separation": "A rival that it must be kept apart from is on the page",
    "roadblock": "It is a roadblock, and can't have all its slots on this page",
    NOT_READ: "The page has not been read, so its exclusions can't be checked",
    "database_down": "The database can't be written, so it can't be counted",
    AGENT_PAUSED: "Agent M is paused, so no ad is served",
}


def in_words(rule: str) -> str:
    """For any key that `excluded_by` may hold."""
    if rule in EXCLUSIONS:
        return EXCLUSIONS[rule]
    key = rule.removeprefix("target.")
    verb = "excludes" if key.startswith("exclude.") else "doesn't target"
    kind, _, name = key.removeprefix("exclude.").partition(".")
    if kind == "values":
        return f"It {verb} this slot's value of “{name}”"
    if kind in ("gender", "age", "attributes"):
        return f"This reader is not likely enough to be of the {name or kind} that it targets"
    return f"It {verb} {DIMENSIONS[kind].subject if kind in DIMENSIONS else f'these {kind}'}"


def room_of(slot: Slot) -> str:
    """Such as "300×250 or 300×600 in a space 320 px wide"."""
    if slot.channel != "web" and not slot.sizes:
        return slot.channel or "nothing: its placement is listed for another channel"
    sizes = " or ".join(sorted(slot.sizes)).replace("x", "×")
    sides = (f"{px} px {way}" for px, way in ((slot.width, "wide"), (slot.height, "high")) if px is not None)
    space = " and ".join(sides)
    return " in ".join(filter(None, (sizes, space and f"a space {space}"))) or "any size"


def why_excluded(rules: Sequence[str], creative: Creative, misfits: Sequence[Slot]) -> str:
    """`misfits` are the page's slots that the ad doesn't fit."""

    def sentence(rule: str) -> str:
        if rule != "size" or not (banner := creative.content.banner):
            return f"{in_words(rule)}."
        rooms = ", nor ".join(dict.fromkeys(map(room_of, misfits)))
        return f"It is {banner.size.width}×{banner.size.height}, and doesn't fit {rooms}."

    return " ".join(map(sentence, rules))
