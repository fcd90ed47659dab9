"""Sessions of ad events. Only Agent P1 writes them."""

from collections.abc import Iterator

from sqlalchemy import Connection, select

from core.usage.sessions import AdSession
from storage import ad_events
from storage.session_store import SessionStore

STORE = SessionStore("ad_sessions", AdSession, ad_events.LOG)


def of_visitor(connection: Connection, visitor: int) -> list[AdSession]:
    """Oldest first."""
    return sorted(STORE.of_visitors(connection, [visitor]).values(), key=lambda session: session.began)


def visitors_in_batches(connection: Connection, size: int) -> Iterator[list[int]]:
    """Everyone who has an ad session."""
    query = select(STORE.table.c.visitor).distinct().execution_options(yield_per=size)
    return map(list, connection.scalars(query).partitions())
