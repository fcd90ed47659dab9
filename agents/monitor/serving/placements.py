"""The placements that reports tell apart. Anyone can invent names, so a name must earn its row."""

from collections.abc import Set

from agents.monitor.requests import Client
from core.common.clock import apart
from core.common.sketch import Sketch
from storage.db.prepared import storable

OTHER = "(other)"
MAX_PLACEMENTS = 500  # that have been asked for, and as many again on which an ad has been shown
NEW_PER_ADDRESS = 50  # of each kind, in a day or two
UNUSED_S = 86_400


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
        if name not in names:
            source = f"placements {names is self._shown} {client.address}".encode(errors="replace")
            if len(names) >= MAX_PLACEMENTS or self._counts.count(source) >= NEW_PER_ADDRESS:
                return
            self._counts.add(source)
        names[name] = now

    def drop_unused(self, now: float) -> None:
        for names in (self._asked, self._shown):
            for name in [name for name, at in names.items() if apart(at, now) > UNUSED_S]:
                del names[name]
