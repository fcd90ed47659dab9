"""Daily counts of the slots that went to backfill. A row holds no visitor and no page."""

from collections.abc import Mapping
from datetime import date

from sqlalchemy import BigInteger, Column, Connection, Double, Integer, Table, Text, select

from core.reporting.backfill import BackfillKey, Tally
from storage.db.schema import metadata, upsert

backfill = Table(
    "backfill",
    metadata,
    Column("day", Text, primary_key=True),
    Column("placement", Text, primary_key=True),
    Column("currency", Text, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("magnitude", Integer, primary_key=True),
    Column("slots", BigInteger, nullable=False),
    Column("bids", Double, nullable=False),
)
_c = backfill.c


def add(connection: Connection, tallies: Mapping[BackfillKey, Tally]) -> None:
    insert = upsert(backfill)
    sums = {name: _c[name] + insert.excluded[name] for name in Tally._fields}
    connection.execute(
        insert.on_conflict_do_update(index_elements=BackfillKey._fields, set_=sums),
        [key._asdict() | tally._asdict() for key, tally in sorted(tallies.items())],
    )


def between(connection: Connection, first: date, last: date) -> dict[BackfillKey, Tally]:
    found = connection.execute(select(backfill).where(_c.day.between(str(first), str(last))))
    return {BackfillKey(*key): Tally(slots, bids) for *key, slots, bids in found}
