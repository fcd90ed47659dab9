"""Cutting the link between consenting visitors and their events on sensitive pages."""

from collections.abc import Collection
from operator import attrgetter

import msgspec
from sqlalchemy import Connection, bindparam, select, union

from storage.content.documents import documents
from storage.db.schema import chunked
from storage.db.work_queue import Excerpt, Log
from storage.events.ad_events import ad_events
from storage.events.page_views import page_views
from storage.visitors import profiles, stale

Reading = tuple[int, int]  # a visitor and a page


class AdStep(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What screening needs of an ad event."""

    id: int
    kind: int
    at: float
    page: int
    visitor: int | None
    consented: bool


AD_STEPS = Excerpt(ad_events, AdStep)
CHANGED_PAGES: Log[int] = Log(documents, attrgetter("page"))  # the log of documents, without unpacking them

_TABLES = (page_views, ad_events)


def linked_pages(connection: Connection) -> set[int]:
    """Every page that has a consenting visitor's event. This reads both logs through."""
    queries = (select(t.c.page).where(t.c.consented, t.c.visitor.is_not(None)) for t in _TABLES)
    return set(connection.scalars(union(*queries)))


def readings_of(connection: Connection, pages: Collection[int]) -> set[Reading]:
    """This reads both logs through: it is too rare to earn an index that every event would pay for."""
    return {
        (visitor, page)
        for table in _TABLES
        for some in chunked(pages)
        for visitor, page in connection.execute(
            select(table.c.visitor, table.c.page).where(table.c.consented, table.c.page.in_(some))
        )
        if visitor is not None
    }


def detach(connection: Connection, readings: Collection[Reading]) -> None:
    """The events stay in the totals. The profiles go at once, and the sessions are queued for mending."""
    rows = [{"who": visitor, "where": page} for visitor, page in readings]
    for table in _TABLES:
        theirs = (table.c.visitor == bindparam("who")) & (table.c.page == bindparam("where"))
        connection.execute(
            table.update().where(theirs, table.c.consented).values(visitor=None, visit=0), rows
        )
    who = {visitor for visitor, _ in readings}
    profiles.delete(connection, who)
    stale.SESSIONS.mark(connection, who)
    stale.AD_SESSIONS.mark(connection, who)
    stale.PREDICTIONS.mark(connection, who)
