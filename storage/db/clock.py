"""The time that deleting goes by. Agent P2 keeps it, and it outlasts restarts."""

from msgspec.structs import asdict
from sqlalchemy import Column, Connection, Double, Table, select

from core.common.clock import STEP_S, TrustedTime
from storage.db.schema import metadata

ADVANCE_EVERY_S = 3600

trusted_time = Table(
    "trusted_time",
    metadata,
    Column("at", Double, nullable=False),
    Column("doubted_at", Double),
    Column("doubted_s", Double, nullable=False),
)


def advance(connection: Connection, elapsed_s: float, now: float) -> float:
    """`elapsed_s` is by the monotonic clock, since this process last advanced it."""
    row = connection.execute(select(trusted_time)).first()
    trusted = TrustedTime(*row).after(elapsed_s, now) if row else TrustedTime(now)
    connection.execute(trusted_time.delete())
    connection.execute(trusted_time.insert().values(asdict(trusted)))
    return trusted.at


def no_later_than_trusted(connection: Connection, at: float) -> float:
    """A time from the wall clock, held back if that has leapt ahead."""
    trusted: float | None = connection.scalar(select(trusted_time.c.at))
    return at if trusted is None else min(at, trusted + ADVANCE_EVERY_S + STEP_S)
