"""Keeping one of the two records of a view that both the tag and a log saw."""

from collections.abc import Sequence

from sqlalchemy import Column, Connection, ForeignKey, Table, exists, func, select

from core.common.events import PageView
from core.weblogs.duplicates import TAG_AFTER_S, TAG_BEFORE_S, Tagged, pair
from storage.db.prepared import Prepared
from storage.db.schema import Id, chunked, metadata
from storage.events.page_views import FROM_TAG, page_views

_SPAN_S = 600  # one query covers this much time

duplicated = Table(
    "twinned_views",
    metadata,
    Column(
        "view", Id, ForeignKey(page_views.c.id, ondelete="CASCADE"), primary_key=True, autoincrement=False
    ),
)

_FIRST_TAGGED = Prepared(select(func.min(page_views.c.at)).where(FROM_TAG))


def find(connection: Connection, logged: Sequence[PageView]) -> dict[int, Tagged]:
    """The tag's record of each logged view that has one, by the view's place."""
    ((since,),) = _FIRST_TAGGED.run(connection)
    if not since:
        return {}
    c = page_views.c
    tagged = select(c.id, c.page, c.at, c.consented).where(
        FROM_TAG, ~exists().where(duplicated.c.view == c.id)
    )
    spans = {view.at // _SPAN_S * _SPAN_S for view in logged if view.at > since - TAG_AFTER_S - 1}
    near = (c.at.between(start - TAG_BEFORE_S, start + _SPAN_S + TAG_AFTER_S + 1) for start in spans)
    found = {
        row.id: Tagged(*row) for condition in near for row in connection.execute(tagged.where(condition))
    }
    return dict(pair(logged, list(found.values())))


def keep_one(
    connection: Connection, logged: Sequence[PageView], duplicates: dict[int, Tagged]
) -> list[PageView]:
    """The logged views to store. The tag's record stays if it has a visitor; otherwise the log knows more."""
    if not duplicates:
        return list(logged)
    c = page_views.c
    for some in chunked(duplicate.id for duplicate in duplicates.values() if duplicate.consented):
        connection.execute(duplicated.insert().from_select(["view"], select(c.id).where(c.id.in_(some))))
    for some in chunked(duplicate.id for duplicate in duplicates.values() if not duplicate.consented):
        connection.execute(page_views.delete().where(c.id.in_(some)))
    replaced = {place for place, tagged in duplicates.items() if tagged.consented}
    return [view for place, view in enumerate(logged) if place not in replaced]
