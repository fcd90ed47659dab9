"""What the usage miners publish, and what each saw at its last run."""

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Double, Table, Text, select

from core.usage.clustering import Clustering
from core.usage.response import AdResponse
from storage.db.blobs import Blob
from storage.db.schema import metadata, upsert

CLUSTERING = Blob("patterns", Clustering)  # Agent D2's
RESPONSE = Blob("response", AdResponse)  # Agent D1's

usage_runs = Table(
    "usage_runs",
    metadata,
    Column("miner", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("sessions", BigInteger, nullable=False),
    Column("generation", BigInteger, nullable=False),
    Column("fingerprint", BigInteger, nullable=False),
)


class MiningRun(msgspec.Struct, frozen=True):
    at: float = 0.0
    position: int = 0  # in the log of sessions
    sessions: int = 0  # that it read
    generation: int = 0  # of the model that the run built on
    fingerprint: int = 0  # of all its inputs


def last_run(connection: Connection, miner: str) -> MiningRun:
    row = connection.execute(select(usage_runs).where(usage_runs.c.miner == miner)).first()
    return MiningRun(*row[1:]) if row else MiningRun()


def save_run(connection: Connection, miner: str, run: MiningRun) -> None:
    fields = msgspec.structs.asdict(run)
    row = upsert(usage_runs).values(miner=miner, **fields)
    connection.execute(row.on_conflict_do_update(index_elements=["miner"], set_=fields))
