"""What the product asks of a database. `storage.db.engines` has SQLite and PostgreSQL."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext

from sqlalchemy import Connection

from core.common.errors import UserError
from storage.db.codec import Contents

__all__ = ["Connection", "Database", "Unavailable"]


class Unavailable(UserError):
    """The database can't be used just now, as on a full disk. The work is not at fault: try it again."""


class Database(ABC):
    """One per process. Any thread may use it."""

    name: str  # for people; it holds no secret
    is_shared: bool  # whether other machines may be using it

    @abstractmethod
    def read(self) -> AbstractContextManager[Connection]:
        """A consistent view, which neither waits for writers nor holds them up."""

    @abstractmethod
    def glance(self) -> AbstractContextManager[Connection]:
        """For a single query, which needs no transaction around it."""

    @abstractmethod
    def write(self) -> AbstractContextManager[Connection]:
        """A transaction that is on disk when the block ends. Keep it short: M's counting waits for it.

        Writers take turns. So each sees all earlier commits, and a log's ids are in the order of theirs.
        """

    def counting(self) -> AbstractContextManager[Connection]:
        """A write that may overlap a `mining` one. It is for M's recorder, which deletes no visitor and
        touches nothing that is mined."""
        return self.write()

    def mining(self) -> AbstractContextManager[Connection]:
        """A write that may overlap a `counting` one. It stores what was derived from earlier commits, and
        changes no row that M may write: not a visitor, an event, an account or a page to crawl."""
        return self.write()

    @abstractmethod
    def overhaul(self) -> AbstractContextManager[Connection]:
        """A write that may take long, to a database that may be new."""

    @abstractmethod
    def storing(self, name: str, file: str, data: bytes) -> AbstractContextManager[Connection]:
        """A `mining` write in which the blob `name` gets a new file. The bulk is stored before its turn."""

    @abstractmethod
    def put(self, connection: Connection, name: str, file: str, data: bytes) -> None:
        """The same, within an overhaul."""

    @abstractmethod
    def stored(self, connection: Connection, file: str) -> bytes | None:
        """None if the file has been replaced."""

    @abstractmethod
    def mapped(self, connection: Connection, file: str) -> Contents | None:
        """The same, in memory that this machine's processes share."""

    @abstractmethod
    def last_ids(self, connection: Connection) -> dict[str, int]:
        """The highest id that each log has ever given out."""

    @abstractmethod
    def set_last_ids(self, connection: Connection, ids: Mapping[str, int]) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def lead(self, role: str) -> bool:
        """Try to become the one process in a role. From then on, this process can write only while it is."""
        return True

    def attach(self) -> None:  # noqa: B027  (a home's own locks do this for its own database)
        """For a process that remembers what it reads, before its first query.

        No restore runs while it is connected. If one runs while it is cut off, it is deposed.
        """

    def alone(self) -> AbstractContextManager[bool]:
        """Keep attached processes out. False if one is connected, even a frozen one."""
        return nullcontext(True)

    def is_deposed(self) -> bool:
        """Whether it has lost its role, or has missed a restore. That is for good."""
        return False

    def purge_journal(self) -> bool:
        """Drop what is left of erased rows, where that is in our hands. False if it must be tried again."""
        return True

    def seconds_locked(self) -> float:
        """How long this process has kept other writers waiting, where only its death would free them."""
        return 0.0
