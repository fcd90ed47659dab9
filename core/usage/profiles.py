"""A visitor's long-run model, from their stored events."""

from collections.abc import Iterable
from operator import attrgetter

import msgspec

from core.common.events import AdEvent, PageView
from core.common.settings.model import ModelSettings
from core.usage.visitor import NO_INTERESTS, Interests, Visitor

MAX_EVENTS = 2000  # the latest; the discounts leave next to nothing of older ones


class Profile(msgspec.Struct, frozen=True):
    history: Interests  # of the consented sessions that began before `since`
    since: float  # the start of the newest session, whose raw events the reader replays


def build_profile(
    events: Iterable[PageView | AdEvent], since: float, model: ModelSettings, gap_s: float
) -> Profile:
    """The page breaks ties in time, which are common in logs, so that the order of arrival never does."""
    earlier = sorted((event for event in events if event.at < since), key=attrgetter("at", "page"))
    if not earlier:
        return Profile(NO_INTERESTS, since)
    visitor = Visitor(model, gap_s)
    visitor.replay(earlier[-MAX_EVENTS:])
    visitor.end_session()
    return Profile(visitor.history, since)
