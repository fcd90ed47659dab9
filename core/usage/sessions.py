"""Sessions: runs of one visitor's events with no long pause.

Joining sessions is associative and commutative, so the order and batching of events never matter.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter
from typing import Protocol, Self, TypeVar

import msgspec

from core.common.events import AdEvent, Kind


class Event(Protocol):
    @property
    def at(self) -> float: ...
    @property
    def page(self) -> int: ...
    @property
    def visitor(self) -> int | None: ...
    @property
    def visit(self) -> int: ...
    @property
    def consented(self) -> bool: ...


E = TypeVar("E", bound=Event)
S = TypeVar("S", bound="Session")

Lane = tuple[int, int, bool]  # visitor, visit and consent: only events that agree in these share a session

MAX_PAGES = 256  # in one session. Ids are hashes, so the smallest are a fair sample, in any order of arrival.


def _distinct(pages: Iterable[int]) -> tuple[int, ...]:
    return tuple(sorted(set(pages))[:MAX_PAGES])


class Session(msgspec.Struct, frozen=True, array_like=True):
    visitor: int
    visit: int
    consented: bool
    began: float
    ended: float
    pages: tuple[int, ...]  # ascending: the paper's 0/1 vector over pages

    @property
    def lane(self) -> Lane:
        return self.visitor, self.visit, self.consented

    def joined(self, other: Self) -> Self:
        return msgspec.structs.replace(
            self,
            began=min(self.began, other.began),
            ended=max(self.ended, other.ended),
            pages=_distinct(chain(self.pages, other.pages)),
        )


class AdSession(Session, frozen=True):
    """A session as the ad events tell it. Its `pages` are those on which they happened."""

    shown: dict[int, int]  # by ad
    clicked: dict[int, int]

    def joined(self, other: Self) -> Self:
        return msgspec.structs.replace(
            super().joined(other),
            shown=dict(Counter(self.shown) + Counter(other.shown)),
            clicked=dict(Counter(self.clicked) + Counter(other.clicked)),
        )


def _runs(events: Iterable[E], gap_s: float) -> Iterator[tuple[Lane, list[E]]]:
    lanes: dict[Lane, list[E]] = defaultdict(list)
    for event in sorted(events, key=attrgetter("at")):
        if event.visitor is not None:
            lanes[event.visitor, event.visit, event.consented].append(event)
    for lane, timeline in lanes.items():
        start = 0
        if timeline[-1].at - timeline[0].at > gap_s:
            for i in range(1, len(timeline)):
                if timeline[i].at - timeline[i - 1].at > gap_s:
                    yield lane, timeline[start:i]
                    start = i
        yield lane, timeline[start:]


def page_sessions_of(views: Iterable[Event], gap_s: float) -> list[Session]:
    return [
        Session(*lane, run[0].at, run[-1].at, _distinct([view.page for view in run]))
        for lane, run in _runs(views, gap_s)
    ]


def ad_sessions_of(events: Iterable[AdEvent], gap_s: float) -> list[AdSession]:
    """Only impressions and clicks count: an order may come days later, and from the advertiser."""

    impression, click = Kind.IMPRESSION, Kind.CLICK

    def session(lane: Lane, run: list[AdEvent]) -> AdSession:
        shown: dict[int, int] = {}
        clicked: dict[int, int] = {}
        for event in run:
            counts = shown if event.kind is impression else clicked
            counts[event.ad] = counts.get(event.ad, 0) + 1
        pages = _distinct([event.page for event in run if event.page])
        return AdSession(*lane, run[0].at, run[-1].at, pages, shown, clicked)

    met = [event for event in events if event.kind is impression or event.kind is click]
    return [session(lane, run) for lane, run in _runs(met, gap_s)]


def merge(sessions: Iterable[S], gap_s: float) -> list[S]:
    """Join the sessions that no pause over `gap_s` keeps apart."""
    merged: list[S] = []
    for session in sorted(sessions, key=attrgetter("visitor", "visit", "consented", "began")):
        if merged and session.began - merged[-1].ended <= gap_s and merged[-1].lane == session.lane:
            merged[-1] = merged[-1].joined(session)
        else:
            merged.append(session)
    return merged
