"""Where each booking will end, and the cause of any shortfall with its remedy."""

from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from core.billing.accounts import Account
from core.campaigns.dimensions import DIMENSIONS
from core.campaigns.rules import Campaign, Caps
from core.campaigns.sequels import make_good_id
from core.common.arrays import Floats
from core.common.forms import choices
from core.planning.allocation import Allocation
from core.planning.book import Book
from core.planning.demand import IMPRESSIONS
from core.planning.timeline import flight_of
from core.ranking.plan import DeliveryPlan
from core.targeting.eligibility import Slot

SHORTFALL = 0.01  # of a goal; less is within the planner's own error

State = Literal["on_track", "delivered", "short", "ended_short", "made_good", "unknown"]

_MISSED = 0.4  # of a day; one that lost more is not expected to catch up
_NAMED_RIVALS = 3


class Outlook(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    advertiser: str  # the name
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


def booking_warnings(book: Book, bookings: Iterable[Outlook], changed: Collection[str]) -> Iterator[str]:
    """Which of the changed campaigns can't be met, and which other bookings they push out."""
    for each in bookings:
        if each.id in changed and each.state == "short" and book.active[book.catalogue.places[each.id]]:
            yield (
                f"{each.id}: it is expected to get {each.expected:,} of its {each.goal:,} impressions. "
                f"{each.cause} {each.remedy}"
            )
    others = book.active & ~book.catalogue.marked([book.catalogue.places[id] for id in changed])
    if any(book.traffic.hourly.values()) and (others & book.catalogue.booked).any():
        for id, lost in map(msgspec.structs.astuple, displaced(book, book.allocate(others), book.guaranteed)):
            yield f"{id}: this change takes about {lost:,} impressions from its goal."


class _Verdict(NamedTuple):
    state: State
    cause: str | None = None
    remedy: str | None = None


def outlooks(book: Book, plan: DeliveryPlan) -> list[Outlook]:
    """Of all bookings, those that have ended among them."""
    catalogue, demand, lines = book.catalogue, book.demand, plan.lines
    columns, due = {id: n for n, id in enumerate(plan.campaigns)}, lines.at(book.now)
    allotted, matching = book.guaranteed.impressions.sum(axis=0), book.matching.sum(axis=0)
    found = []
    for place in np.flatnonzero(catalogue.booked).tolist():
        campaign, coming = catalogue.campaigns[place], allotted.item(place)
        goal, delivered = (
            campaign.goal.impressions or 0,
            book.accounts.get(campaign.id, Account()).impressions,
        )
        planned, missed = delivered, 0.0
        if (
            (column := columns.get(campaign.id)) is not None
            and catalogue.paced[place]
            and not book.by_mail[place]
        ):
            lag = (due[column] - demand.used[place]) / max(
                lines.dailies[column], 4 * lines.tolerances[column]
            )
            missed = min(1.0, max(lines.missed.item(column), float(lag)))
            planned = (
                min(goal, round(due.item(column))) if demand.measures[place] == IMPRESSIONS else delivered
            )
        if _runs_past_horizon(book, place):  # the rest is taken to go as the part before it does
            share = coming / book.wanted[place] if book.wanted[place] and catalogue.paced[place] else 1
            coming = share * _allowed(book, place)
        expected = min(goal, delivered + round(coming))
        verdict = _standing(book, place, goal - delivered) or _prospect(
            book, place, goal - delivered, goal - expected, matching.item(place), missed
        )
        if verdict.state in ("on_track", "unknown", "delivered"):
            expected = goal
        elif missed > _MISSED:
            expected = min(expected, delivered + round((goal - delivered) * (1 - missed)))
        found.append(
            Outlook(
                id=campaign.id,
                advertiser=catalogue.advertisers.title(campaign.advertiser),
                goal=goal,
                delivered=delivered,
                planned=goal if verdict.state in ("ended_short", "made_good") else planned,
                expected=expected,
                **verdict._asdict(),
            )
        )
    return found


def _runs_past_horizon(book: Book, place: int) -> bool:
    return flight_of(book.catalogue.flights[place])[1] > book.timeline.edges.item(-1)


def _allowed(book: Book, place: int) -> float:
    """The impressions that its goals and budgets leave."""
    if _runs_past_horizon(book, place):
        return book.demand.left.item(place) / book.demand.per_impression.item(place)
    return book.wanted.item(place)


def _made_good_by(book: Book, id: str, missing: int) -> str | None:
    """A make-good that is booked, or that has delivered and was archived."""
    if book.accounts.get(make_good_id(id), Account()).impressions >= missing:
        return make_good_id(id)
    return next((each.id for each in book.catalogue.campaigns if each.make_good_for == id), None)


def _standing(book: Book, place: int, left: int) -> _Verdict | None:
    """What can be said without counting the traffic."""
    catalogue, campaign = book.catalogue, book.catalogue.campaigns[place]
    was_ended = campaign.id in catalogue.rules.ended
    is_over = was_ended or catalogue.schedules[place].next_run(book.now) is None
    if left <= 0 or (
        is_over and campaign.roadblock and left < book.sample.most_slots
    ):  # no page takes so few
        return _Verdict("delivered")
    if is_over:
        owed = f"{left:,} impression{'s' * (left > 1)}"
        if made_good := _made_good_by(book, campaign.id, left):
            return _Verdict(
                "made_good", f"It ended {owed} short of its goal.", f"{made_good} makes that good."
            )
        remedy = f"Book a make-good of {owed}" + ("." if was_ended else ", or give it a later `end`.")
        return _Verdict("ended_short", f"It ended {owed} short of its goal.", remedy)
    if not book.active[place]:
        return _Verdict("short", "It is paused.", f"Run: smarttarget rules resume {campaign.id}")
    if catalogue.flights[place].next_run(book.now) is None:
        return _Verdict("short", "None of its ads has a day left to run.", "Give an ad a later `end`.")
    if unmatched := unmatched_rule(book, place):
        return _Verdict(
            "short", unmatched, "Check its targeting against the pages and slots that the site has."
        )
    if (allowed := _allowed(book, place)) < left - SHORTFALL * (campaign.goal.impressions or 0):
        cause = f"Its budget or its click goal allows only about {round(allowed):,} more impressions."
        return _Verdict("short", cause, "Raise that limit, or lower the goal.")
    return None


def _prospect(book: Book, place: int, left: int, short: int, matching: float, missed: float) -> _Verdict:
    """`short` is what the allocation leaves of its goal, and `missed` the share of a day that it has lost."""
    catalogue, campaign = book.catalogue, book.catalogue.campaigns[place]
    if not any(book.traffic.hourly.values()) or not book.sample.pages_seen[place]:  # or no page is stored
        return _Verdict("unknown")
    if short <= SHORTFALL * (campaign.goal.impressions or 0):
        if missed <= _MISSED:
            return _Verdict("on_track")
        cause = "It has fallen behind although there seemed to be traffic for it"
        if unseen := " and ".join(_unsampled_rules(campaign)):
            remedy = "Loosen those rules, or give it a later `end`."
            return _Verdict("short", f"{cause}, most likely through its {unseen}.", remedy)
        return _Verdict(
            "short", f"{cause}.", "Check that its slots are still asked for, and that readers see them."
        )
    taken = rivals_of(book, book.guaranteed.taken_from(place))
    rivals = [rival.campaign for rival in taken if rival.campaign != campaign.id]
    if not rivals or matching < min(left, book.wanted[place]):
        if campaign.roadblock and campaign.caps != Caps() and not matching:
            return _Verdict(
                "short", "Its caps are below the slots that it must fill on a page.", "Raise them."
            )
        cause = (
            f"Only about {round(matching):,} more impressions match it before it ends, and it needs {left:,}."
        )
        if unaffordable := too_dear(book, place):
            return _Verdict("short", f"{cause} {unaffordable}", "Raise its price, or lower the goal.")
        remedy = "Widen its targeting, add ads of other sizes, give it a later `end`, or lower the goal."
        return _Verdict("short", cause, remedy)
    others = f" and {len(rivals) - _NAMED_RIVALS} more" * (len(rivals) > _NAMED_RIVALS)
    cause = f"Overbooked: its slots are also promised to {', '.join(rivals[:_NAMED_RIVALS])}{others}."
    if unsure := [id for id in rivals if book.is_unsure[catalogue.places[id]]]:
        cause += f" That is the worst case: the rules of {unsure[0]} may let it take far fewer."
    return _Verdict("short", cause, "Raise its `priority`, widen its targeting, or lower one of the goals.")


def too_dear(book: Book, place: int) -> str | None:
    """Which bought space a campaign matches and does without, if any."""
    if book.market.losing is None:
        return None
    names, places = book.sample.placements
    dear = ", ".join(names[each] for each in np.unique(places[book.market.losing[:, place]])[:_NAMED_RIVALS])
    return f"It does without the impressions on {dear} that would cost more than it earns." if dear else None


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
    own = {c for each in book.catalogue.creatives if each.campaign is campaign for c in each.content.channels}
    if own.isdisjoint({slot.channel for kind in book.traffic.kinds for slot in kind.slots} or {"web"}):
        return f"No {' or '.join(sorted(own))} slot has asked for an ad lately."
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
