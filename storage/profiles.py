"""The long-run model of each consenting visitor."""

import msgspec
from sqlalchemy import Column, Connection, Double, LargeBinary, Table, select

from core.targeting.visitor import Interests
from storage.codec import unpack
from storage.schema import metadata
from storage.visitors import owner_column

profiles = Table(
    "profiles",
    metadata,
    owner_column(primary_key=True),
    Column("since", Double, nullable=False),
    Column("history", LargeBinary, nullable=False),
)


class Profile(msgspec.Struct, frozen=True):
    history: Interests  # of the consented sessions that began before `since`
    since: float  # the start of the newest session, whose raw events the reader replays


def load(connection: Connection, visitor: int) -> Profile | None:
    row = connection.execute(select(profiles).where(profiles.c.visitor == visitor)).first()
    return Profile(unpack(row.history, Interests), row.since) if row else None
