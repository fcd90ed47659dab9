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
from core.usage.profiles import Profile
from core.usage.visitor import Interests
from storage.db.codec import unpack
from storage.db.prepared import Prepared, as_parameter, is_among
from storage.events.ad_events import ad_events
from storage.events.page_views import page_views
from storage.visitors.predictions import predictions
from storage.visitors.profiles import profiles
from storage.visitors.visitors import visitors

MOST_EVENTS = 1000  # of each log, in a story
VIEW = 0  # in place of an ad event's kind
_PROFILE, _PREDICTION = -1, -2


class VisitorEvent(NamedTuple):
    """A consented page view or ad event."""

    at: float
    kind: int
    id: int  # in its log
    page: int
    ad: int
    serial: int
    terms_id: int
    search: str
    previous_dwell_s: float | None


class Story(NamedTuple):
    profile: Profile | None
    prediction: Prediction
    events: list[VisitorEvent]  # views since the profile, and ad events since then or since a given time


_KINDS = {"at": Double, "search": Text, "previous_dwell_s": Double, "record": LargeBinary}
_since: BindParameter[float] = bindparam("since")
_visitor: BindParameter[int] = bindparam("visitor")


def _number(value: int) -> ColumnElement[int]:
    return literal_column(str(value), Integer)


def _row(table: Table, **given: ColumnElement[Any]) -> list[ColumnElement[Any]]:
    """A visitor event's columns and a `record`, with nulls for those that the table lacks."""
    names = (*VisitorEvent._fields, "record")
    known = {"terms_id" if name == "offer" else name: column for name, column in table.c.items()} | given
    return [known.get(name, cast(null(), _KINDS.get(name, BigInteger))).label(name) for name in names]


def _lately() -> Prepared:
    who, view, event = visitors.c, page_views.c, ad_events.c
    viewed = (view.visitor == who.id) & (view.at >= _since) & view.consented
    met = (event.visitor == who.id) & (event.at >= _since) & event.consented
    whose = who.key, who.id.label("surrogate")
    views = select(*whose, *_row(page_views, kind=_number(VIEW))).outerjoin_from(visitors, page_views, viewed)
    events = select(*whose, *_row(ad_events)).join_from(visitors, ad_events, met)
    return Prepared(union_all(views.where(is_among(who.key)), events.where(is_among(who.key))))


def _story() -> Prepared:
    began = func.coalesce(
        select(profiles.c.since).where(profiles.c.visitor == _visitor).scalar_subquery(), _number(0)
    )

    def latest(log: Table, recent: ColumnElement[bool], **given: ColumnElement[Any]) -> Select[Any]:
        theirs = select(*_row(log, **given)).where(log.c.visitor == _visitor, log.c.consented, recent)
        return select(theirs.order_by(log.c.at.desc()).suffix_with(text(f"LIMIT {MOST_EVENTS}")).subquery())

    profile = _row(profiles, kind=_number(_PROFILE), at=profiles.c.since, record=profiles.c.history)
    return Prepared(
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
) -> tuple[dict[int, int], dict[int, list[VisitorEvent]]]:
    """The surrogate of each key that has one, and each key's events."""
    surrogates, events = {}, defaultdict(list)
    for row in _LATELY.named(connection, since=since, values=as_parameter(keys)):
        surrogates[row[0]] = row[1]
        if row[2] is not None:
            events[row[0]].append(VisitorEvent(*row[2:-1]))
    return surrogates, events


def story(connection: Connection, visitor: int, events_since: float) -> Story:
    profile, prediction, events = None, NO_PREDICTION, []
    for *columns, record in _STORY.named(connection, visitor=visitor, since=events_since):
        event = VisitorEvent(*columns)
        if event.kind == _PROFILE:
            profile = Profile(unpack(record, Interests), event.at)
        elif event.kind == _PREDICTION:
            prediction = unpack(record, Prediction)
        else:
            events.append(event)
    return Story(profile, prediction, sorted(events))
