"""What Agent M needs to know of visitors, each time in a single query, since it may cross a network."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    BindParameter,
    ColumnElement,
    Connection,
    Double,
    Integer,
    LargeBinary,
    Select,
    Table,
    Text,
    bindparam,
    case,
    cast,
    func,
    literal_column,
    null,
    select,
    text,
    union_all,
)

from core.audience.prediction import NO_PREDICTION, Prediction
from core.targeting.visitor import Interests
from core.usage.profiles import Profile
from storage.ad_events import ad_events
from storage.codec import unpack
from storage.page_views import page_views
from storage.predictions import predictions
from storage.profiles import profiles
from storage.statements import Statement, is_among, listing
from storage.visitors import visitors

MOST_DEEDS = 1000  # of each log, in a story
VIEW = 0  # in place of an ad event's kind
_PROFILE, _PREDICTION = -1, -2


class Deed(NamedTuple):
    """A consented page view or ad event."""

    at: float
    kind: int
    id: int  # in its log
    page: int
    ad: int
    serial: int
    offer: int
    search: str
    previous_dwell_s: float | None


class Story(NamedTuple):
    profile: Profile | None
    prediction: Prediction
    deeds: list[Deed]  # the views since the profile, and the ad events since then or since a given time


_KINDS = {"at": Double, "search": Text, "previous_dwell_s": Double, "record": LargeBinary}
_since: BindParameter[float] = bindparam("since")
_visitor: BindParameter[int] = bindparam("visitor")


def _number(value: int) -> ColumnElement[int]:
    return literal_column(str(value), Integer)


def _row(table: Table, **given: ColumnElement[Any]) -> list[ColumnElement[Any]]:
    """A deed's columns and a `record`, with nulls for those that the table lacks."""
    names = (*Deed._fields, "record")
    known = dict(table.c.items()) | given
    return [known.get(name, cast(null(), _KINDS.get(name, BigInteger))).label(name) for name in names]


def _lately() -> Statement:
    who, view, event = visitors.c, page_views.c, ad_events.c
    viewed = (view.visitor == who.id) & (view.at >= _since) & view.consented
    met = (event.visitor == who.id) & (event.at >= _since) & event.consented
    whose = who.key, who.id.label("surrogate")
    views = select(*whose, *_row(page_views, kind=_number(VIEW))).outerjoin_from(visitors, page_views, viewed)
    events = select(*whose, *_row(ad_events)).join_from(visitors, ad_events, met)
    return Statement(union_all(views.where(is_among(who.key)), events.where(is_among(who.key))))


def _story() -> Statement:
    began = func.coalesce(
        select(profiles.c.since).where(profiles.c.visitor == _visitor).scalar_subquery(), _number(0)
    )

    def latest(log: Table, recent: ColumnElement[bool], **given: ColumnElement[Any]) -> Select[Any]:
        theirs = select(*_row(log, **given)).where(log.c.visitor == _visitor, log.c.consented, recent)
        return select(theirs.order_by(log.c.at.desc()).suffix_with(text(f"LIMIT {MOST_DEEDS}")).subquery())

    profile = _row(profiles, kind=_number(_PROFILE), at=profiles.c.since, record=profiles.c.history)
    return Statement(
        union_all(
            select(*profile).where(profiles.c.visitor == _visitor),
            select(*_row(predictions, kind=_number(_PREDICTION))).where(predictions.c.visitor == _visitor),
            latest(page_views, page_views.c.at >= began, kind=_number(VIEW)),
            latest(ad_events, ad_events.c.at >= case((began < _since, began), else_=_since)),
        )
    )


_LATELY, _STORY = _lately(), _story()


def lately(
    connection: Connection, keys: Sequence[int], since: float
) -> tuple[dict[int, int], dict[int, list[Deed]]]:
    """The surrogate of each key that has one, and each key's deeds."""
    surrogates, deeds = {}, defaultdict(list)
    for row in _LATELY.named(connection, since=since, values=listing(keys)):
        surrogates[row[0]] = row[1]
        if row[2] is not None:
            deeds[row[0]].append(Deed(*row[2:-1]))
    return surrogates, deeds


def story(connection: Connection, visitor: int, events_since: float) -> Story:
    profile, prediction, deeds = None, NO_PREDICTION, []
    for *columns, record in _STORY.named(connection, visitor=visitor, since=events_since):
        deed = Deed(*columns)
        if deed.kind == _PROFILE:
            profile = Profile(unpack(record, Interests), deed.at)
        elif deed.kind == _PREDICTION:
            prediction = unpack(record, Prediction)
        else:
            deeds.append(deed)
    return Story(profile, prediction, sorted(deeds))
