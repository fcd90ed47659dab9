"""The `explain` command: the very decision that a request would get, with nothing recorded or reserved."""

import copy
import time
from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from agents.monitor.requests import Client, SlotRequest
from agents.monitor.serving.ad_server import AdServer
from agents.monitor.serving.call import DecideCall
from agents.runtime.calls import Explain
from core.campaigns.catalogue import TIERS
from core.campaigns.dimensions import facts_of
from core.campaigns.rules import Policy, Tier
from core.common.money import MILLION
from core.content.document import Coverage
from core.ranking.decision import AdRequest, Decision
from core.targeting.caps import FrequencyCounts
from core.targeting.page_context import PageContext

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


class ExplainedAd(Struct, frozen=True):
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
    ads: list[ExplainedAd]


def _notes(context: PageContext) -> Iterator[str]:
    if context.private_by:
        yield f"This view stays out of profiles, because {_PRIVATE[context.private_by]}."
    if cause := _UNREAD.get(context.note.coverage if context.note else None):
        yield f"The page {cause}. Campaigns whose exclusions can't be checked wait until it has been read."


async def explain(server: AdServer, call: Explain) -> Explanation:
    live = await server.visitors.get(server.key_of(call.visitor)) if call.visitor else None
    live = None if live and live.prediction.minor else live
    now, snapshot = time.time(), server.loaded.snapshot
    context = server.contexts.read(snapshot.models.pages, call.url, call.title, call.search)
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
    decision = Decision(snapshot, server.pacer, ad_request, server.rng, arm)
    slot = SlotRequest("explain", call.placement, (call.size,) if call.size else ()).slot(dict(call.values))
    excluded_by: list[list[str]] = [[] for _ in snapshot.catalogue.creatives]
    for rule, mask in decision.exclusions(slot):
        for place in np.flatnonzero(mask):
            if rule not in excluded_by[place]:
                excluded_by[place].append(rule)
    scores, click_rates, _, _, bids, _, base = decision.appraise(slot)
    signals = {name: signal.tolist() for name, signal in scores.signals.items()}
    ads = [
        ExplainedAd(
            id=creative.ad.id,
            campaign=creative.campaign.id,
            tier=creative.campaign.tier,
            score=float(scores.total[place]),
            base=None if base is None else float(base[place]),
            signals={name: signal[place] for name, signal in signals.items()},
            factors={name: float(factor[place]) for name, factor in scores.factors.items()},
            click_rate=float(click_rates[place]),
            priority=creative.campaign.priority,
            bid_per_thousand=float(bids[place]) * 1000 / MILLION,
            excluded_by=excluded_by[place],
        )
        for place, creative in enumerate(snapshot.catalogue.creatives)
    ]
    ads.sort(key=lambda ad: (bool(ad.excluded_by), TIERS.index(ad.tier), -ad.bid_per_thousand))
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
        ads=ads,
    )
