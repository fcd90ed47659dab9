"""Frequency caps for readers who have no visitor id. They are told apart by address and user agent."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from core.campaigns.catalogue import Catalogue
from core.campaigns.rules import Caps
from core.campaigns.schedule import day_at
from core.common.arrays import Ints
from core.common.sketch import Counts, Offsets, Places, SessionStarts, Sketch, offsets_of
from core.targeting.caps import Seen

_HAD_NO_ID = offsets_of("any")  # one count over all campaigns. It spares most readers with an id the others


class _Capped(NamedTuple):
    """The campaigns that have one kind of cap. Each has two counts."""

    ids: list[str]
    offsets: dict[str, tuple[Offsets, Offsets]]
    all_ads: Ints  # the same, side by side
    with_no_id: Ints


def _capped(names: Mapping[str, str]) -> _Capped:
    offsets = {id: (offsets_of(id, name), offsets_of(id, name, "no id")) for id, name in names.items()}
    all_ads, with_no_id = (np.array([pair[n] for pair in offsets.values()]).T.copy() for n in (0, 1))
    return _Capped(list(names), offsets, all_ads, with_no_id)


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

    def __init__(self, sketch: Sketch, sessions: SessionStarts, session_gap_s: float) -> None:
        self._sketch, self._sessions, self._gap_s = sketch, sessions, session_gap_s
        self._counts = lru_cache(maxsize=1)(self._find_counts)  # a call asks once, and again for each ad

    def forget(self) -> None:
        """The last reader's address."""
        self._counts.cache_clear()

    def _find_counts(self, catalogue: Catalogue, reader: bytes, now: float) -> list[tuple[_Capped, Counts]]:
        """The session's, and then the day's."""
        by_session, by_day = _by_kind(catalogue, int(now // 60))
        began = self._sessions.visit(reader, now, self._gap_s) if by_session.ids else 0
        return [(by_session, self._sketch.of(b"%d %b" % (began, reader))), (by_day, self._sketch.of(reader))]

    def seen(self, catalogue: Catalogue, reader: bytes, now: float, *, has_id: bool) -> dict[str, Seen]:
        """By campaign, for those that the reader has had."""
        if not catalogue.capped_ids:
            return {}
        kinds = self._counts(catalogue, reader, now)
        if has_id and not kinds[-1][1].count(_HAD_NO_ID):
            return {}
        found: dict[str, list[int]] = {}
        for kind, (capped, counts) in enumerate(kinds):
            if capped.ids:
                for column, count in counts.counts(capped.with_no_id if has_id else capped.all_ads).items():
                    found.setdefault(capped.ids[column], [0, 0])[kind] = count
        return {id: Seen(*counts) for id, counts in found.items()}

    def add(
        self, catalogue: Catalogue, campaign: str, reader: bytes, now: float, *, has_id: bool
    ) -> list[Places]:
        """Returns what `take_back` needs."""
        kinds = self._counts(catalogue, reader, now)
        added = [] if has_id else [kinds[-1][1].add(_HAD_NO_ID)]
        for capped, counts in kinds:
            if offsets := capped.offsets.get(campaign):
                added.append(counts.add(offsets[0]))
                if not has_id:
                    added.append(counts.add(offsets[1]))
        return added

    def take_back(self, added: list[Places]) -> None:
        for places in added:
            self._sketch.take_back(places)
