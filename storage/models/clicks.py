"""The click model that D1 publishes, and how far its training has come."""

import msgspec
from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Table, select

from core.learning.model import ClickModel
from core.learning.trainer import Check, Settled
from storage.db.blobs import Blob
from storage.db.codec import pack, unpack
from storage.db.schema import metadata

CLICK_MODEL = Blob("click-model", ClickModel)  # for Agent M
SETTLED = Blob("settled-clicks", Settled)  # for D1 itself, after a restart

click_trainings = Table(
    "click_trainings",
    metadata,
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("training", LargeBinary, nullable=False),
)


class ClickTraining(msgspec.Struct, frozen=True):
    at: float = 0.0
    position: int = 0  # in the log of ad events
    settled: int = 0  # likewise
    version: int = 0
    check: Check | None = None


def last_training(connection: Connection) -> ClickTraining:
    data = connection.scalar(select(click_trainings.c.training))
    return unpack(data, ClickTraining) if data else ClickTraining()


def note_training(connection: Connection, training: ClickTraining) -> None:
    connection.execute(click_trainings.delete())
    connection.execute(click_trainings.insert().values(position=training.position, training=pack(training)))
