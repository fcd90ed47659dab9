"""The `explain` command: the very decision that a request would get, with nothing recorded or reserved."""

import asyncio
import copy
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from agents.monitor.requests import MAX_FLOOR, ChannelSlot, Client
from agents.monitor.serving.ad_server import AdServer
from agents.monitor.serving.call import DecideCall
from agents.monitor.serving.causes import in_words, room_of, why_excluded
from agents.monitor.serving.rehearsal import Contest, Rehearsal, per_thousand
from agents.runtime.calls import Explain
from core.campaigns.creatives import Creative
from core.campaigns.dimensions import facts_of
from core.campaigns.placements import Channel, Placement
from core.campaigns.records import SIZE
from core.campaigns.rules import Policy, Rules, Tier
from core.common.errors import UserError
from core.content.document import Coverage
from core.planning.traffic import SlotKind
from core.ranking.decision import AdRequest
from core.targeting.caps import FrequencyCounts
from core.targeting.eligibility import Slot
from core.targeting.page_context import PageContext
from storage.db.database import Connection, Database
from storage.reporting import layouts, traffic
from storage.reporting.layouts import Layout

Source = Literal["given", "page", "site", "none"]  # of the slots

_FLUSH_S = 2
_PRIVATE = {
    "url": "its address is among privacy.sensitive_urls",
    "page": "the page is about a sensitive subject",
    "title": "its title or address names a sensitive subject",
    "search": "the search names a sensitive subject",
    "language": "its language has no list of sensitive words, so it can't be judged",
}
_UNREAD = {
    None: "has not been crawled",
    Coverage.NONE: "has next to no text without JavaScript",
    Coverage.PART: "was stored with only its commonest words",
    Coverage.OUTDATED: "is waiting for Agent W2",
}


class ExplainedAd(Struct):
    id: str
    campaign: str
    tier: Tier
    score: float
    base: float | None
    signals: dict[str, float]
    factors: dict[str, float]
    click_rate: float
    priority: float
    bid_per_thousand: float
    excluded_by: list[str]
    cause: str
    slot: int  # the one in which it does best, counted from 1. The other fields are for that slot
    chance: float  # that it takes the slot
    is_behind: bool


class ExplainedSlot(Struct):
    number: int
    placement: str
    sizes: list[str]
    width: int | None
    height: int | None
    room: str  # the last three, in words
    floor: float
    winner: str | None  # campaign/ad, on the likeliest page view


class Explanation(Struct, frozen=True):
    url: str
    crawled: bool
    read: bool
    sensitive: bool
    sensitive_by: str | None
    notes: list[str]
    mode: str
    arm: str | None
    policy: Policy
    model_version: int
    horizon: str
    page_topic: int | None
    topic: int | None
    topic_keywords: list[str]
    pattern: int | None
    slots_from: Source
    slots_note: str
    slots: list[ExplainedSlot]
    ads: list[ExplainedAd]


def _notes(context: PageContext) -> Iterator[str]:
    if context.private_by:
        yield f"This view stays out of profiles, because {_PRIVATE[context.private_by]}."
    if cause := _UNREAD.get(context.note.coverage if context.note else None):
        yield f"The page {cause}. Campaigns whose exclusions can't be checked wait until it has been read."


def _channel(connection: Connection, placement: str, listed: Mapping[str, Placement]) -> Channel:
    """An unlisted placement is of the channel through which it is most often asked for."""
    if placement in listed:
        return listed[placement].channel
    asked = Counter[Channel]()
    for kind, views in traffic.kinds(connection).items() if placement else ():
        asked.update({slot.channel: views for slot in kind.slots if slot.placement == placement})
    return max(asked, key=asked.__getitem__, default="web")


def _layout(
    database: Database, call: Explain, page: int, listed: Mapping[str, Placement]
) -> tuple[Source, str, Layout]:
    """With where it comes from, as a key and in words."""
    size = call.size.strip().lower().replace("×", "x")
    if size and not SIZE.fullmatch(size):
        raise UserError(f"{call.size!r} is not a size. Write it like 300x250.")
    with database.read() as connection:
        channel = _channel(connection, call.placement.lower(), listed)
        given = Layout((SlotKind(call.placement, (size,) if size else (), channel=channel),))
        if not size and (found := layouts.of_page(connection, page, call.device)):
            device, own = found
            if not call.placement or any(_is_named(slot.placement, call) for slot in own.slots):
                where = f", on a {device} device" if device and device != call.device else ""
                return "page", f"The slots are those that this page last asked for{where}.", own
        if size or call.placement:
            return "given", "The slot is the one that you described.", given
        if usual := layouts.commonest(connection, call.device):
            return "site", "No slots are known for this page, so these are the site's commonest.", usual
    return "none", "No page has asked for a slot yet, so this is one that takes any size.", given


def _is_named(placement: str, call: Explain) -> bool:
    return not call.placement or placement.lower() == call.placement.lower()


def _slots(layout: Layout, call: Explain) -> list[Slot]:
    if call.floor is not None and not 0 <= call.floor <= MAX_FLOOR:
        raise UserError(f"The floor is a price for a thousand, between 0 and {MAX_FLOOR:,}.")
    if call.slot is not None and not 1 <= call.slot <= len(layout.slots):
        raise UserError(f"There is no slot {call.slot}. The page has {len(layout.slots)}, counted from 1.")
    floors = chain(layout.floors, repeat(0.0)) if call.floor is None else repeat(call.floor)
    return [
        ChannelSlot("explain", **kind._asdict(), floor=next(floors)).slot(dict(call.values), position)
        for position, kind in enumerate(layout.slots)
    ]


def _explained_slot(contest: Contest, creatives: Sequence[Creative]) -> ExplainedSlot:
    slot, winner = contest.slot, None if contest.winner is None else creatives[contest.winner]
    return ExplainedSlot(
        number=slot.position + 1,
        placement=slot.placement,
        sizes=sorted(slot.sizes),
        width=slot.width,
        height=slot.height,
        room=room_of(slot),
        floor=round(per_thousand(slot.floor), 6),
        winner=f"{winner.campaign.id}/{winner.ad.id}" if winner else None,
    )


def _explained_ad(
    place: int, creative: Creative, contests: Sequence[Contest]
) -> tuple[tuple[float, ...], ExplainedAd]:
    """With its place in the order."""
    best = min(contests, key=lambda contest: contest.standing(place))
    appraisal, scores, rules = best.appraisal, best.appraisal.scores, best.excluded_by[place]
    misfits = [each.slot for each in contests if "size" in each.excluded_by[place]]
    return best.order(place), ExplainedAd(
        id=creative.ad.id,
        campaign=creative.campaign.id,
        tier=creative.campaign.tier,
        score=float(scores.total[place]),
        base=None if appraisal.base is None else float(appraisal.base[place]),
        signals={name: float(signal[place]) for name, signal in scores.signals.items()},
        factors={name: float(factor[place]) for name, factor in scores.factors.items()},
        click_rate=float(appraisal.click_rates[place]),
        priority=creative.campaign.priority,
        bid_per_thousand=per_thousand(best.bids[place]),
        excluded_by=rules,
        cause=why_excluded(rules, creative, misfits) if rules else best.cause(place),
        slot=best.slot.position + 1,
        chance=float(best.chances[place]),
        is_behind=bool(appraisal.is_behind[place]),
    )


def _drafted_ads(rules: Rules, slot: int) -> Iterator[ExplainedAd]:
    """They take no part in a decision, so they have no scores."""
    for draft in (campaign for campaign in rules.campaigns if campaign.draft):
        for ad in draft.ads:
            yield ExplainedAd(
                id=ad.id,
                campaign=draft.id,
                tier=draft.tier,
                score=0.0,
                base=None,
                signals={},
                factors={},
                click_rate=0.0,
                priority=draft.priority,
                bid_per_thousand=0.0,
                excluded_by=["draft"],
                cause=f"{in_words('draft')}.",
                slot=slot,
                chance=0.0,
                is_behind=False,
            )


async def explain(server: AdServer, call: Explain) -> Explanation:
    """The rules can't change meanwhile, since the thread that adopts them is waiting for this."""
    # The latest layouts may still be in memory. A database that is stuck must not hold up the answer.
    await asyncio.wait([asyncio.ensure_future(server.recorder.flush())], timeout=_FLUSH_S)
    live = await server.visitors.get(server.key_of(call.visitor)) if call.visitor else None
    live = None if live and live.prediction.minor else live
    now, snapshot = time.time(), server.loaded.snapshot
    context = server.contexts.read(snapshot.models.pages, call.url, call.title, call.search)
    source, slots_note, layout = await asyncio.to_thread(
        _layout, server.agent.database, call, context.page.id, snapshot.spaces.listed
    )
    visitor = copy.deepcopy(live.model) if live and not context.sensitive else None
    if visitor:
        visitor.view(context.page.id, now, context.searched)
    client = Client(facts=facts_of(**asdict(call)))
    ad_request = AdRequest(
        at=now,
        page=context.page,
        targeting_context=DecideCall(now, context, client, live).targeting_context(),
        searched=context.searched,
        visitor=visitor,
        frequency=live.frequency if live else FrequencyCounts(),
        session_began=live.model.session_began(now) if live else 0.0,
        placed=set(),
    )
    assignment = server.split.of_visitor(server.key_of(call.visitor)) if call.visitor else None
    snapshot, arm = server.split.treatment(assignment)
    policy, creatives = arm or snapshot.catalogue.rules.targeting, snapshot.catalogue.creatives
    rehearsal = Rehearsal(snapshot, server.pacer, ad_request, policy, _slots(layout, call))
    contests, (decision, _) = await rehearsal.contests(), rehearsal.begin()
    named = [each for each in contests if _is_named(each.slot.placement, call)]
    asked = [contests[call.slot - 1]] if call.slot else named
    ads = [_explained_ad(place, creative, asked) for place, creative in enumerate(creatives)]
    labels = {topic.id: list(topic.keywords) for topic in snapshot.models.pages.space.topics}
    return Explanation(
        url=context.address.url,
        crawled=context.crawled,
        read=bool(context.note and context.note.coverage is Coverage.WHOLE),
        sensitive=context.sensitive,
        sensitive_by=context.private_by,
        notes=list(_notes(context)),
        mode="personalised" if visitor else "contextual",
        arm=arm.id if arm else None,
        policy=decision.targeting.policy,
        model_version=snapshot.models.clicks.version,
        horizon=decision.targeting.horizon,
        page_topic=decision.page_topic,
        topic=decision.topic,
        topic_keywords=labels.get(decision.topic or 0, []),
        pattern=decision.pattern,
        slots_from=source,
        slots_note=slots_note,
        slots=[_explained_slot(contest, creatives) for contest in contests],
        ads=[
            *(ad for _, ad in sorted(ads, key=lambda pair: pair[0])),
            *_drafted_ads(snapshot.catalogue.rules, call.slot or 1),
        ],
    )
