"""The paper's two user models: the short run (this session) and the long run (the sessions before it).

Vectors over pages, ads and keywords are held as small dictionaries, keyed by stable ids.
"""

import heapq
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import msgspec

from core.common.clock import apart
from core.common.events import AdEvent, Kind, PageView
from core.common.settings.model import ModelSettings

K = TypeVar("K")

Horizon = Literal["current", "long_run", "history"]

MAX_ENTRIES = 64  # in each vector; with the default decays, those dropped weigh next to nothing


def _heaviest(vector: dict[K, float]) -> dict[K, float]:
    if len(vector) <= MAX_ENTRIES:
        return vector
    return {key: vector[key] for key in heapq.nlargest(MAX_ENTRIES, vector, key=vector.__getitem__)}


def _decayed(vector: Mapping[K, float], factor: float, renewed: Iterable[K]) -> dict[K, float]:
    decayed = {key: weight * factor for key, weight in vector.items()} if vector else {}
    for key in renewed:
        decayed[key] = 1.0
    return _heaviest(decayed)


def _sum(newer: dict[K, float], older: dict[K, float], discount: float) -> dict[K, float]:
    if not older:
        return newer
    total = older.copy() if discount == 1 else {key: weight * discount for key, weight in older.items()}
    for key, weight in newer.items():
        total[key] = total.get(key, 0.0) + weight
    return total


class Interests(msgspec.Struct, frozen=True):
    """What a visitor cares about, over some horizon."""

    pages: dict[int, float] = {}  # asp, or sp
    dwell_s: dict[int, float] = {}  # aspt, or spt
    searches: dict[str, float] = {}  # q
    clicks: dict[int, float] = {}  # sa


NO_INTERESTS = Interests()


@dataclass(slots=True)
class LiveSession:
    pages: dict[int, float] = field(default_factory=dict)  # asp
    dwell_s: dict[int, float] = field(default_factory=dict)  # aspt
    searches: dict[str, float] = field(default_factory=dict)  # q
    fatigue: dict[int, float] = field(default_factory=dict)  # asa
    clicks: dict[int, float] = field(default_factory=dict)  # sa
    times_shown: dict[int, int] = field(default_factory=dict)
    just_shown: set[int] = field(default_factory=set)
    open_page: int | None = None
    opened_at: float = 0.0
    began_at: float = 0.0


class Visitor:
    """One person's model. Live traffic and stored events go through the same three methods."""

    __slots__ = ("_gap_s", "_model", "history", "session")

    def __init__(self, model: ModelSettings, session_gap_s: float, history: Interests | None = None) -> None:
        self._model = model
        self._gap_s = session_gap_s
        self.history = history or NO_INTERESTS  # the newest finished session has weight 1
        self.session = LiveSession()

    def view(
        self, page: int, at: float, searched: Iterable[str] = (), previous_dwell_s: float | None = None
    ) -> None:
        model = self._model
        if self.session.open_page is not None and apart(self.session.opened_at, at) > self._gap_s:
            self.end_session()
        session = self.session
        if session.open_page is None:
            session.began_at = at
        else:
            dwell = at - session.opened_at if previous_dwell_s is None else previous_dwell_s
            earlier = session.dwell_s.get(session.open_page, 0.0)
            session.dwell_s[session.open_page] = earlier + min(max(dwell, 0.0), model.max_dwell_s)
        session.pages = _decayed(session.pages, model.page_decay, [page])
        session.searches = _decayed(session.searches, model.search_decay, searched)
        session.fatigue = _decayed(session.fatigue, model.shown_decay, session.just_shown)
        if len(session.dwell_s) > MAX_ENTRIES:
            session.dwell_s = {id: s for id, s in session.dwell_s.items() if id in session.pages}
        session.just_shown = set()
        session.open_page, session.opened_at = page, at

    def session_began(self, now: float) -> float:
        """When the session that `now` belongs to began."""
        return (
            self.session.began_at if apart(self.session.opened_at, now) <= self._gap_s else now - self._gap_s
        )

    def saw(self, ad: int) -> None:
        self.session.just_shown.add(ad)
        self.session.times_shown[ad] = self.session.times_shown.get(ad, 0) + 1

    def clicked(self, ad: int) -> None:
        self.session.clicks[ad] = 1.0

    def meet(self, kind: int, ad: int) -> None:
        """Take in an ad event of any kind."""
        if kind == Kind.IMPRESSION:
            self.saw(ad)
        elif kind == Kind.CLICK:
            self.clicked(ad)

    def replay(self, events: Iterable[PageView | AdEvent]) -> None:
        for event in sorted(events, key=lambda event: (event.at, isinstance(event, AdEvent))):
            if isinstance(event, PageView):
                self.view(event.page, event.at, event.search.split(), event.previous_dwell_s)
            else:
                self.meet(event.kind, event.ad)

    def end_session(self) -> None:
        """Move the session into the history. Its last page keeps the provisional dwell."""
        if self.session.open_page is not None:
            whole = self.interests("long_run")
            pages = _heaviest(whole.pages)
            dwell_s = {page: s for page, s in whole.dwell_s.items() if page in pages}
            self.history = Interests(pages, dwell_s, _heaviest(whole.searches), _heaviest(whole.clicks))
        self.session = LiveSession()

    def interests(self, horizon: Horizon) -> Interests:
        if horizon == "history":
            return self.history
        model, session, history = self._model, self.session, self.history
        provisional = {} if session.open_page is None else {session.open_page: model.provisional_dwell_s}
        dwell_s = _sum(provisional, session.dwell_s, 1.0)
        if horizon == "current":
            return Interests(session.pages, dwell_s, session.searches, session.clicks)
        return Interests(
            _sum(dict.fromkeys(session.pages, 1.0), history.pages, model.page_discount),
            _sum(dwell_s, history.dwell_s, 1.0),
            _sum(session.searches, history.searches, model.search_discount),
            _sum(session.clicks, history.clicks, model.click_discount),
        )
