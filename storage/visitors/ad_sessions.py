"""Sessions of ad events. Only Agent P1 writes them."""

from collections.abc import Iterator

from sqlalchemy import Connection

from core.usage.sessions import AdSession
from storage.events import ad_events
from storage.visitors.session_store import SessionStore

STORE = SessionStore("ad_sessions", AdSession, ad_events.LOG)


def of_visitor(connection: Connection, visitor: int) -> list[AdSession]:
    """Oldest first."""
    return sorted(STORE.of_visitors(connection, [visitor]).values(), key=lambda session: session.began)


def newest_visitors(connection: Connection, limit: int) -> Iterator[set[int]]:
    """Batches of those who have one of the `limit` newest sessions. Each visitor comes once."""
    seen: set[int] = set()
    for some in STORE.newest_values(connection, STORE.table.c.visitor, limit):
        yield set(some) - seen
        seen.update(some)
