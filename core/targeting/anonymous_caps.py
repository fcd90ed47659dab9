"""Frequency caps for readers who have no visitor id. They are told apart by address and user agent."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from core.campaigns.catalogue import Catalogue
from core.campaigns.rules import Caps
from core.campaigns.schedule import day_at
from core.common.arrays import Ints
from core.common.sketch import SessionStarts, Sketch, offsets_of
from core.targeting.caps import Seen


class _Capped(NamedTuple):
    """The campaigns that have one kind of cap."""

    ids: list[str]
    rows: dict[str, int]
    offsets: Ints


def _capped(names: Mapping[str, str]) -> _Capped:
    offsets = np.array([offsets_of(id, name) for id, name in names.items()])
    return _Capped(list(names), {id: row for row, id in enumerate(names)}, offsets)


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

    def _sources(self, catalogue: Catalogue, reader: bytes, now: float) -> list[tuple[_Capped, bytes]]:
        by_session, by_day = _by_kind(catalogue, int(now // 60))
        began = self._sessions.visit(reader, now, self._gap_s) if by_session.ids else 0
        return [(by_session, b"%d %b" % (began, reader)), (by_day, reader)]

    def seen(self, catalogue: Catalogue, reader: bytes, now: float, *, has_id: bool) -> dict[str, Seen]:
        """By campaign, for those that the reader has had."""
        found: dict[str, list[int]] = {}
        for kind, (capped, source) in enumerate(self._sources(catalogue, reader, now)):
            if capped.ids:
                counts = self._counts.counts(b"no id " + source if has_id else source, capped.offsets)
                for row in counts.nonzero()[0].tolist():
                    found.setdefault(capped.ids[row], [0, 0])[kind] = counts.item(row)
        return {id: Seen(*counts) for id, counts in found.items()}

    def add(
        self, catalogue: Catalogue, campaign: str, reader: bytes, now: float, *, has_id: bool
    ) -> list[list[int]]:
        """Returns what `take_back` needs."""
        return [
            self._counts.add(each, capped.offsets[capped.rows[campaign]].tolist())
            for capped, source in self._sources(catalogue, reader, now)
            if campaign in capped.rows
            for each in ([source] if has_id else [source, b"no id " + source])
        ]

    def take_back(self, added: list[list[int]]) -> None:
        for places in added:
            self._counts.take_back(places)
