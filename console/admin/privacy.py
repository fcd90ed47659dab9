"""A visitor's rights: to see what is held about them, and to have it erased."""

import asyncio
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
from msgspec import Struct

from agents.runtime.calls import Forget
from console.admin.operation import Backend, Params, operation
from core.audience.prediction import NO_PREDICTION
from core.common.errors import UserError
from core.common.events import AdEvent
from core.common.ids import visitor_key
from core.common.money import MILLION
from core.learning import decision_log
from core.learning.model import FEATURES
from core.learning.upgrade import RELEASED
from storage.campaigns import ad_names
from storage.content import pages
from storage.db import keys
from storage.db.database import Connection
from storage.db.home_copies import ErasureCopier
from storage.events import ad_events, page_views
from storage.models.concepts import CONTENT
from storage.reporting import experiments
from storage.visitors import forgetting, panel, predictions, profiles, sessions, visitors

Record = dict[str, Any]


class OneVisitor(Params, frozen=True):
    visitor: str


class VisitorData(Struct, frozen=True):
    visitor: str
    page_views: list[Record]
    ad_events: list[Record]
    sessions: list[Record]
    experiments: list[Record]
    profile: Record | None
    demographics: Record | None
    panel: Record | None


class Erasure(Struct, frozen=True):
    forgotten: bool
    was_known: bool


def _time(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")


def _audience(connection: Connection, visitor: str) -> Record:
    surrogate = visitors.find(connection, visitor_key(keys.hashing_key(connection), visitor)) or 0
    prediction, member = predictions.load(connection, surrogate), panel.member(connection, surrogate)
    return {
        "demographics": prediction.described(()) if prediction != NO_PREDICTION else None,
        "panel": member
        and {**member.answers.values, "years": member.answers.years, "visits": member.history},
    }


def _choice(data: bytes) -> Record:
    """How the ad was chosen, and the numbers that the click model learns from."""
    seen = decision_log.decode(data)
    rate, *numbers = np.frombuffer(seen.features, "<f2").astype(float).round(5).tolist() or [None]
    names = FEATURES if len(numbers) == len(FEATURES) else RELEASED
    return {
        "policy": seen.policy,
        "click_model": seen.model,
        "chance": None if math.isnan(seen.propensity) else seen.propensity,
        "position": seen.position,
        "predicted_click_rate": rate,
        "features": dict(zip(names, numbers, strict=True)),
        "subject": (np.frombuffer(seen.subject, np.int8) / decision_log.SUBJECT_SCALE).round(3).tolist(),
    }


def _ad_event(event: AdEvent, topics: Mapping[int, Sequence[str]]) -> Record:
    return {
        "site": event.site,
        "placement": event.placement,
        "country": event.country,
        "device": event.device,
        "topic": event.topic,
        "topic_keywords": [] if event.topic is None else topics.get(event.topic, []),
        "pattern": event.pattern,
        "cost": event.cost / MILLION,
        "order_value": event.value / MILLION,
        "consented": event.consented,
        "source": "log" if event.imported else "tag",
        **(_choice(event.evidence) if event.evidence else {"features": {}}),
    }


def _held(connection: Connection, visitor: str, topics: Mapping[int, Sequence[str]]) -> Record:
    surrogate = visitors.find(connection, visitor_key(keys.hashing_key(connection), visitor))
    if surrogate is None:
        return {"page_views": [], "ad_events": [], "sessions": [], "experiments": [], "profile": None}
    views, events = page_views.of_visitor(connection, surrogate), ad_events.of_visitor(connection, surrogate)
    profile = profiles.load(connection, surrogate)
    read = profile.history.pages if profile else {}
    urls = pages.urls_of(
        connection, {*(view.page for view in views), *(event.page for event in events), *read}
    )
    ads = ad_names.labels(connection)
    return {
        "page_views": [
            {
                "at": _time(view.at),
                "url": urls.get(view.page),
                "search": view.search,
                "previous_dwell_s": view.previous_dwell_s,
                "consented": view.consented,
                "source": "log" if view.imported else "tag",
            }
            for view in views
        ],
        "ad_events": [
            {"at": _time(e.at), "kind": e.kind.name.lower(), "ad": ads.get(e.ad), "url": urls.get(e.page)}
            | _ad_event(e, topics)
            for e in events
        ],
        "sessions": [
            {"began": _time(session.began), "ended": _time(session.ended), "page_views": len(session.views)}
            for session in sessions.of_visitor(connection, surrogate)
        ],
        "experiments": experiments.of_visitor(connection, surrogate),
        "profile": profile
        and {
            "pages": [
                {"url": urls.get(page), "weight": weight, "dwell_s": profile.history.dwell_s.get(page)}
                for page, weight in read.items()
            ],
            "searches": profile.history.searches,
            "clicks": [
                {"ad": ads.get(ad), "weight": weight} for ad, weight in profile.history.clicks.items()
            ],
        },
    }


@operation("POST", "visitor/export")
async def export(backend: Backend, params: OneVisitor) -> VisitorData:
    """All that is stored about a visitor. It is a POST to keep the id out of proxies' logs."""
    await backend.freshen("M", "P2", "D3")
    content = await asyncio.to_thread(CONTENT.load, backend.database)
    topics = {topic.id: topic.keywords for topic in content.value.space.topics} if content else {}
    held = await backend.read(lambda connection: _held(connection, params.visitor, topics))
    return VisitorData(params.visitor, **held, **await backend.read(lambda c: _audience(c, params.visitor)))


@operation("POST", "visitor/forget")
async def forget(backend: Backend, params: OneVisitor) -> Erasure:
    """Erase a visitor from tables, memory and pending work. Totals stay."""
    key = visitor_key(await backend.read(keys.hashing_key), params.visitor)
    known = []
    with suppress(UserError):
        known = [answer["was_known"] for answer in await backend.ask_each("M", Forget(key=key))]
    if not known:  # no M is working, and one that starts knows only what is stored
        known = [await backend.write(lambda connection: forgetting.forget(connection, key, time.time()))]
        await backend.copy_to_home(ErasureCopier().keep)
    return Erasure(True, any(known))
