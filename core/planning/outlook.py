"""Where each booking will end, and the cause of any shortfall with its remedy."""

from collections.abc import Collection, Iterator
from typing import Literal

import msgspec
import numpy as np

from core.billing.accounts import Account
from core.campaigns.dimensions import DIMENSIONS
from core.campaigns.rules import Campaign
from core.common.arrays import Floats
from core.common.forms import choices
from core.planning.allocation import Allocation
from core.planning.book import Book
from core.planning.demand import IMPRESSIONS
from core.planning.timeline import flight_of
from core.ranking.pacer import BEHIND
from core.ranking.plan import DeliveryPlan
from core.targeting.eligibility import Slot

SHORTFALL = 0.01  # of a goal; less is within the planner's own error

State = Literal["on_track", "delivered", "short", "ended_short", "unknown"]

_FAR_BEHIND = 3 * BEHIND
_NAMED_RIVALS = 3


class Outlook(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    advertiser: str
    state: State
    goal: int
    delivered: int
    planned: int  # by now
    expected: int  # by its end
    cause: str | None = None
    remedy: str | None = None


class Outlooks(msgspec.Struct, frozen=True):
    made_at: float
    campaigns: list[Outlook] = []


class Rival(msgspec.Struct, frozen=True):
    campaign: str
    impressions: int


def rivals_of(book: Book, impressions: Floats) -> list[Rival]:
    """The largest first."""
    places = [place for place in (-impressions).argsort(kind="stable").tolist() if impressions[place] >= 0.5]
    return [Rival(book.catalogue.campaigns[place].id, round(impressions.item(place))) for place in places]


def displaced(book: Book, without: Allocation, beside: Allocation) -> list[Rival]:
    """What bookings lose from one allocation to the other."""
    had = without.impressions.sum(axis=0)
    lost = had - beside.impressions.sum(axis=0)
    return rivals_of(book, lost * (book.catalogue.booked & (lost > SHORTFALL * had)))


def booking_warnings(book: Book, plan: DeliveryPlan, changed: Collection[str]) -> Iterator[str]:
    """Which of the changed campaigns can't be met, and which other bookings they push out."""
    for each in outlooks(book, plan):
        if each.id in changed and each.state == "short" and book.active[book.catalogue.places[each.id]]:
            yield (
                f"{each.id}: it is expected to get {each.expected:,} of its {each.goal:,} impressions. "
                f"{each.cause} {each.remedy}"
            )
    others = book.active & ~book.catalogue.marked([book.catalogue.places[id] for id in changed])
    if any(book.traffic.hourly.values()) and (others & book.catalogue.booked).any():
        for id, lost in map(msgspec.structs.astuple, displaced(book, book.allocate(others), book.guaranteed)):
            yield f"{id}: this change takes about {lost:,} impressions from its goal."


def outlooks(book: Book, plan: DeliveryPlan) -> list[Outlook]:
    """Of all bookings, those that have ended among them."""
    catalogue, columns, due = (
        book.catalogue,
        {id: n for n, id in enumerate(plan.campaigns)},
        plan.lines.at(book.now),
    )
    tolerances = plan.lines.tolerance_at(book.now)
    allotted, matching = book.guaranteed.impressions.sum(axis=0), book.guaranteed.matching().sum(axis=0)
    found = []
    for place in np.flatnonzero(catalogue.booked).tolist():
        campaign, wanted = catalogue.campaigns[place], book.wanted[place]
        goal, delivered = (
            campaign.goal.impressions or 0,
            book.accounts.get(campaign.id, Account()).impressions,
        )
        column = columns.get(campaign.id)
        lag = 0.0 if column is None else (due[column] - book.demand.used[place]) / tolerances[column]
        # What lies beyond the horizon is taken to go as the part before it does.
        in_all = book.demand.left[place] / book.demand.per_impression[place]
        is_cut = flight_of(catalogue.schedules[place])[1] > book.timeline.edges[-1] and catalogue.paced[place]
        coming = in_all * (allotted[place] / wanted if wanted else 1) if is_cut else allotted[place]
        expected = min(goal, delivered + round(coming))
        state, cause, remedy = _verdict(book, place, goal, delivered, expected, matching[place], lag)
        is_counted = column is not None and book.demand.measures[place] == IMPRESSIONS
        found.append(
            Outlook(
                id=campaign.id,
                advertiser=campaign.advertiser,
                state=state,
                goal=goal,
                delivered=delivered,
                planned=goal
                if state == "ended_short"
                else min(goal, round(due.item(column or 0)))
                if is_counted
                else delivered,
                expected=goal if state in ("on_track", "unknown") else expected,
                cause=cause,
                remedy=remedy,
            )
        )
    return found


def _verdict(
    book: Book, place: int, goal: int, delivered: int, expected: int, matching: float, lag: float
) -> tuple[State, str | None, str | None]:
    campaign, left = book.catalogue.campaigns[place], goal - delivered
    if left <= 0:
        return "delivered", None, None
    if book.catalogue.schedules[place].next_run(book.now) is None:
        remedy = f"Book a make-good of {left:,} impressions, or give it a later `end`."
        return "ended_short", f"It ended {left:,} impressions short of its goal.", remedy
    if not book.active[place]:
        return "short", "It is paused.", f"Run: smarttarget rules resume {campaign.id}"
    if unmatched := unmatched_rule(book, place):
        return "short", unmatched, "Check its targeting against the pages and slots that the site has."
    has_horizon = flight_of(book.catalogue.schedules[place])[1] <= book.timeline.edges[-1]
    if has_horizon and book.wanted[place] < left - SHORTFALL * goal:
        cause = (
            f"Its budget or its click goal allows only about {round(book.wanted[place]):,} more impressions."
        )
        return "short", cause, "Raise that limit, or lower the goal."
    if not any(book.traffic.hourly.values()):
        return "unknown", None, None
    if expected >= (1 - SHORTFALL) * goal:
        unseen = " and ".join(_unsampled_rules(campaign))
        if lag > -_FAR_BEHIND and unseen:
            cause = (
                f"It has fallen behind although there is traffic for it, most likely through its {unseen}."
            )
            return "short", cause, "Loosen those rules, or give it a later `end`."
        return "on_track", None, None
    if matching < min(left, book.wanted[place]):
        cause = (
            f"Only about {round(matching):,} more impressions match it before it ends, and it needs {left:,}."
        )
        return (
            "short",
            cause,
            "Widen its targeting, add ads of other sizes, give it a later `end`, or lower the goal.",
        )
    taken = rivals_of(book, book.guaranteed.taken_from(place))
    rivals = [rival.campaign for rival in taken if rival.campaign != campaign.id]
    others = f" and {len(rivals) - _NAMED_RIVALS} more" * (len(rivals) > _NAMED_RIVALS)
    cause = f"Overbooked: its slots are also promised to {', '.join(rivals[:_NAMED_RIVALS])}{others}."
    return "short", cause, "Raise its `priority`, widen its targeting, or lower one of the goals."


def _unsampled_rules(campaign: Campaign) -> Iterator[str]:
    target = campaign.target
    if any(msgspec.structs.astuple(campaign.caps)):
        yield "frequency caps"
    if target.values or target.exclude.values:
        yield "key-values"
    if target.audience:
        yield "demographics"
    if campaign.separation or campaign.roadblock:
        yield "separation" if campaign.separation else "roadblock"


def unmatched_rule(book: Book, place: int) -> str | None:
    """Why no recent page view admits a campaign, if none does."""
    sample, rules, campaign = book.sample, book.sample.snapshot.eligibility, book.catalogue.campaigns[place]
    if all(ad.paused for ad in campaign.ads):
        return "All its ads are paused."
    keys: list[set[str]] = []
    if not sample.pages_seen[place] and any(page.context.url for page in book.traffic.pages):
        for each in book.traffic.pages[:200]:
            exclusions = rules.of_page(each.context, sample.snapshot.topic_of(each.page), each.page.terms)
            keys.append({key for key, campaigns in exclusions if campaigns[place]})
    elif not sample.kinds_seen[place]:
        for kind in list(book.traffic.kinds)[:200]:
            for slot in kind.slots:
                exclusions = [
                    *rules.of_reader(kind.facts),
                    *rules.of_slot(Slot(placement=slot.placement.lower(), values=None)),
                ]
                keys.append({key for key, campaigns in exclusions if campaigns[place]} or {"size"})
    if not keys:
        return None
    key = min(set.intersection(*keys) or set.union(*keys))
    if key == "size":
        return "None of its ads fits a slot that it targets."
    name = key.rpartition(".")[2]
    if name not in DIMENSIONS:
        return "The pages that it could run on have not been read, so its exclusions can't be checked."
    values = ", ".join(getattr(campaign.target.exclude if "exclude" in key else campaign.target, name))
    hint = " A pattern needs `*` to match more than one address." * (name == "urls" and "*" not in values)
    if key == "target.placements":
        asked = sorted({slot.placement.lower() for kind in book.traffic.kinds for slot in kind.slots} - {""})
        hint = f" {choices(campaign.target.placements[0], asked[:20])}" if asked else ""
    verb = "is ruled out by" if "exclude" in key else "misses"
    return f"Every recent page view {verb} its `{key}`: {values}.{hint}"
