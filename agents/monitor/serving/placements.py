"""The placements that reports tell apart, and the layouts that the planner counts. Anyone can invent both,
so each address may add only a few."""

from collections.abc import Set

from agents.monitor.requests import Client
from core.common.clock import apart
from core.common.sketch import Sketch
from core.planning.traffic import ViewKind
from storage.db.prepared import storable

OTHER = "(other)"
MAX_PLACEMENTS = 500  # that have been asked for, and as many again on which an ad has been shown
NEW_PER_ADDRESS = 50  # of each kind, in a day or two
UNUSED_S = 86_400
NEW_KINDS_PER_ADDRESS = 200  # of page view, in a day or two. A week of them is a small part of the table
MAX_KINDS = 50_000  # that are remembered


class Placements:
    """Those that the rules name always have a row. A name that has gone unused makes room for another."""

    def __init__(self, counts: Sketch) -> None:
        self._counts = counts
        self._asked: dict[str, float] = {}  # when each was last used
        self._shown: dict[str, float] = {}
        self.named: Set[str] = frozenset()

    def known(self, name: str) -> str:
        return storable(name) if name in self._shown or name in self._asked or name in self.named else OTHER

    def asked(self, name: str, client: Client, now: float) -> str:
        self._use(self._shown if name in self._shown else self._asked, name, client, now)
        return self.known(name)

    def shown(self, name: str, client: Client, now: float) -> str:
        self._use(self._shown, name, client, now)
        return self.known(name)

    def _use(self, names: dict[str, float], name: str, client: Client, now: float) -> None:
        if name in self.named:
            return
        if name not in names:
            source = f"placements {names is self._shown} {client.address}".encode(errors="replace")
            if len(names) >= MAX_PLACEMENTS or not self._counts.of(source).take(NEW_PER_ADDRESS):
                return
        names[name] = now

    def drop_unused(self, now: float) -> None:
        for names in (self._asked, self._shown):
            for name in [name for name, at in names.items() if apart(at, now) > UNUSED_S]:
                del names[name]


class Kinds:
    """The kinds of page view that have been counted this week."""

    def __init__(self, counts: Sketch) -> None:
        self._counts, self._week = counts, 0.0
        self._hashes: set[int] = set()

    def admits(self, kind: ViewKind, client: Client, now: float) -> bool:
        if (week := now // (7 * 86_400)) != self._week or len(self._hashes) >= MAX_KINDS:
            self._week, self._hashes = week, set()
        if (key := hash(kind)) not in self._hashes:
            source = f"kinds {client.address}".encode(errors="replace")
            if not self._counts.of(source).take(NEW_KINDS_PER_ADDRESS):
                return False
            self._hashes.add(key)
        return True
