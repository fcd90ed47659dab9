"""What some visitors have done lately, through any instance of M. One query answers for them all."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import BindParameter, Connection, Integer, bindparam, literal_column, null, select, union_all

from storage.ad_events import ad_events
from storage.page_views import page_views
from storage.statements import Statement, is_among, listing
from storage.visitors import visitors

VIEW = 0  # in place of an ad event's kind


class Deed(NamedTuple):
    at: float
    kind: int
    id: int  # in the log of page views, or in that of ad events
    subject: int  # a page, or an ad
    search: str | None
    previous_dwell_s: float | None
    serial: int | None
    offer: int | None


def _query() -> Statement:
    who, view, event = visitors.c, page_views.c, ad_events.c
    since: BindParameter[float] = bindparam("since")
    of_views = (
        view.at,
        literal_column(str(VIEW), Integer()),
        view.id,
        view.page,
        view.search,
        view.previous_dwell_s,
    )
    of_events = event.at, event.kind, event.id, event.ad, null(), null(), event.serial, event.offer
    viewed = (view.visitor == who.id) & (view.at >= since) & view.consented
    met = (event.visitor == who.id) & (event.at >= since) & event.consented
    views = select(who.key, who.id, *of_views, null(), null()).outerjoin_from(visitors, page_views, viewed)
    events = select(who.key, who.id, *of_events).join_from(visitors, ad_events, met)
    return Statement(union_all(views.where(is_among(who.key)), events.where(is_among(who.key))))


_LATELY = _query()


def lately(
    connection: Connection, keys: Sequence[int], since: float
) -> tuple[dict[int, int], dict[int, list[Deed]]]:
    """The surrogate of each key that has one, and each key's deeds."""
    surrogates, deeds = {}, defaultdict(list)
    for key, surrogate, *deed in _LATELY.run(connection, *(since, listing(keys)) * 2):
        surrogates[key] = surrogate
        if deed[0] is not None:
            deeds[key].append(Deed(*deed))
    return surrogates, deeds
