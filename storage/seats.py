"""A number for each instance of M. It goes into the instance's serials, so that no two make the same."""

from sqlalchemy import Column, Connection, Double, Integer, Table, func, select

from core.delivery.tokens import SEATS
from storage.schema import metadata

seats = Table(
    "seats",
    metadata,
    Column("seat", Integer, primary_key=True, autoincrement=False),
    Column("used_at", Double, nullable=False),
)


def take(connection: Connection, now: float) -> int:
    """A new seat while there are any, and then the one that has been left longest."""
    unused_s = func.abs(seats.c.used_at - now)
    taken: list[int] = list(connection.scalars(select(seats.c.seat).order_by(unused_s.desc())))
    if len(taken) < SEATS:
        connection.execute(seats.insert().values(seat=len(taken), used_at=now))
        return len(taken)
    keep(connection, taken[0], now)
    return taken[0]


def keep(connection: Connection, seat: int, now: float) -> None:
    connection.execute(seats.update().where(seats.c.seat == seat).values(used_at=now))
