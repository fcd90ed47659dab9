"""Frequency caps for readers who have no visitor id. They are told apart by address and user agent."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from core.campaigns.catalogue import Catalogue
from core.campaigns.rules import Caps
from core.campaigns.schedule import day_at
from core.common.arrays import Ints
from core.common.sketch import Offsets, SessionStarts, Sketch, offsets_of
from core.targeting.caps import Seen

_HAD_NO_ID = b"any "  # one count over all campaigns, which spares most readers with an id the others


class _Capped(NamedTuple):
    """The campaigns that have one kind of cap."""

    ids: list[str]
    offsets: dict[str, Offsets]
    columns: Ints  # the same, side by side


def _capped(names: Mapping[str, str]) -> _Capped:
    offsets = {id: offsets_of(id, name) for id, name in names.items()}
    return _Capped(list(names), offsets, np.array([*offsets.values()]).T.copy())


def _is_daily(caps: Caps) -> bool:
    return bool(caps.per_day or caps.per_week or caps.total)


@lru_cache(maxsize=1)
def _by_kind(catalogue: Catalogue, minute: int) -> tuple[_Capped, _Capped]:
    zoned = zip(catalogue.campaigns, catalogue.schedules, strict=True)
    return (
        _capped({c.id: "session" for c in catalogue.campaigns if c.caps.per_session}),
        _capped({c.id: str(day_at(minute * 60, when.zone)) for c, when in zoned if _is_daily(c.caps)}),
    )


class AnonymousCaps:
    """Each ad is counted for the reader, and once more, apart, if they had no id then.

    A reader with no id is held to the first count, so withdrawing consent resets no cap. One with an id is
    held to their own record plus the second, so giving consent resets none, and colleagues with ids of their
    own don't use up each other's caps.
    """

    def __init__(self, counts: Sketch, sessions: SessionStarts, session_gap_s: float) -> None:
        self._counts, self._sessions, self._gap_s = counts, sessions, session_gap_s
        self._sources = lru_cache(maxsize=1)(self._find_sources)  # a call asks once, and again for each ad

    def forget(self) -> None:
        """The last reader's address."""
        self._sources.cache_clear()

    def _find_sources(self, catalogue: Catalogue, reader: bytes, now: float) -> list[tuple[_Capped, bytes]]:
        by_session, by_day = _by_kind(catalogue, int(now // 60))
        began = self._sessions.visit(reader, now, self._gap_s) if by_session.ids else 0
        return [(by_session, b"%d %b" % (began, reader)), (by_day, reader)]

    def seen(self, catalogue: Catalogue, reader: bytes, now: float, *, has_id: bool) -> dict[str, Seen]:
        """By campaign, for those that the reader has had."""
        if not catalogue.capped_ids:
            return {}
        sources = self._sources(catalogue, reader, now)
        if has_id and not self._counts.count(_HAD_NO_ID + reader):
            return {}
        found: dict[str, list[int]] = {}
        for kind, (capped, source) in enumerate(sources):
            if capped.ids:
                counts = self._counts.counts(b"no id " + source if has_id else source, capped.columns)
                for column, count in counts.items():
                    found.setdefault(capped.ids[column], [0, 0])[kind] = count
        return {id: Seen(*counts) for id, counts in found.items()}

    def add(
        self, catalogue: Catalogue, campaign: str, reader: bytes, now: float, *, has_id: bool
    ) -> list[list[int]]:
        """Returns what `take_back` needs."""
        added = [] if has_id else [self._counts.add(_HAD_NO_ID + reader)]
        for capped, source in self._sources(catalogue, reader, now):
            if offsets := capped.offsets.get(campaign):
                added.append(self._counts.add(source, offsets))
                if not has_id:
                    added.append(self._counts.add(b"no id " + source, offsets))
        return added

    def take_back(self, added: list[list[int]]) -> None:
        for places in added:
            self._counts.take_back(places)
