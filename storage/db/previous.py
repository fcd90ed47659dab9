"""The database that a restore replaces. It may be ruined, in whole or in part."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from sqlalchemy.exc import SQLAlchemyError

from core.common.errors import UserError
from storage.campaigns import rules
from storage.db import keys
from storage.db.database import Connection, Database
from storage.db.engines.sqlite import FILE, Sqlite
from storage.db.migrate import is_current, migrate

T = TypeVar("T")

State = Literal["same site", "another site", "ruined", "none"]

_DAMAGE = UserError, SQLAlchemyError, msgspec.DecodeError


class Previous:
    """Each part is read on its own, so that damage to one costs no other."""

    def __init__(self, state: State, database: Database | None = None) -> None:
        self.state, self._database = state, database
        self.unread: list[str] = []

    def read(self, part: str, query: Callable[[Connection], T]) -> T | None:
        """None if the part can't be read, or the database is not of the backup's site."""
        if self._database:
            try:
                with self._database.read() as connection:
                    return query(connection)
            except _DAMAGE:
                self.unread += [] if part in self.unread else [part]
        return None

    def last_id(self, log: str) -> int | None:
        """The highest id that a log has given out."""
        database = self._database
        return self.read("ids", lambda c: database.last_ids(c).get(log, 0)) if database else None


def _identify(databases: list[Database], hashing_key: bytes) -> Previous:
    state: State = "none"
    for database in databases:
        try:
            with database.read() as connection:
                is_same = keys.hashing_key(connection) == hashing_key
                is_empty = not is_same and not rules.latest_number(connection)
        except _DAMAGE:
            state = "ruined"
            continue
        if is_same:
            with suppress(*_DAMAGE):  # the parts that the newer schema left alone can still be read
                if not is_current(database):
                    migrate(database)
            return Previous("same site", database)
        state = "another site" if state == "none" and not is_empty else state
    return Previous(state)


@contextmanager
def previous_database(home: Path, shared: Sequence[Database], hashing_key: bytes) -> Iterator[Previous]:
    """A shared database or the home's own, whichever is of the site that has this key."""
    with ExitStack() as stack:
        own = stack.enter_context(closing(Sqlite(home))) if (home / FILE).exists() else None
        yield _identify([database for database in (*shared, own) if database], hashing_key)
