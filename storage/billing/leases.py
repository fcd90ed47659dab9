"""Who holds which part of each budget. A holder that stops renewing loses its leases."""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import Column, Connection, Double, LargeBinary, Table, Text, select

from core.billing.accounts import Amounts
from storage.db.codec import pack, unpack
from storage.db.schema import metadata

leases = Table(
    "leases",
    metadata,
    Column("holder", Text, primary_key=True),
    Column("until", Double, nullable=False),
    Column("amounts", LargeBinary, nullable=False),  # by campaign
)


def of_others(connection: Connection, holder: str, now: float) -> dict[str, list[Amounts]]:
    held = defaultdict(list)
    for data in connection.scalars(
        select(leases.c.amounts).where(leases.c.holder != holder, leases.c.until > now)
    ):
        for campaign, amounts in unpack(data, dict[str, Amounts]).items():
            held[campaign].append(amounts)
    return held


def drop_beyond(connection: Connection, latest: float) -> None:
    """No lease is taken for so long: these are from before the clock went back."""
    connection.execute(leases.delete().where(leases.c.until > latest))


def hold(
    connection: Connection, holder: str, amounts: Mapping[str, Amounts], now: float, until: float
) -> None:
    connection.execute(leases.delete().where((leases.c.holder == holder) | (leases.c.until <= now)))
    if amounts:
        connection.execute(leases.insert().values(holder=holder, until=until, amounts=pack(amounts)))
