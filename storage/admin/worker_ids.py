"""A number for each instance of M. It goes into the instance's serials, so that no two make the same."""

from sqlalchemy import Column, Connection, Double, Integer, Table, func, select

from core.billing.tokens import WORKER_IDS
from storage.db.schema import metadata

worker_ids = Table(
    "seats",
    metadata,
    Column("seat", Integer, primary_key=True, autoincrement=False),
    Column("used_at", Double, nullable=False),
)


def take(connection: Connection, now: float) -> int:
    """A new id while there are any, and then the one that has been left longest."""
    unused_s = func.abs(worker_ids.c.used_at - now)
    taken: list[int] = list(connection.scalars(select(worker_ids.c.seat).order_by(unused_s.desc())))
    if len(taken) < WORKER_IDS:
        connection.execute(worker_ids.insert().values(seat=len(taken), used_at=now))
        return len(taken)
    keep(connection, taken[0], now)
    return taken[0]


def keep(connection: Connection, worker_id: int, now: float) -> None:
    connection.execute(worker_ids.update().where(worker_ids.c.seat == worker_id).values(used_at=now))
