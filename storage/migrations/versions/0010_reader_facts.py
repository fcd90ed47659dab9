"""Traffic counts name each fact of a reader, so that there can be more of them."""

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    connection = op.get_bind()
    rename = sa.text("UPDATE view_kinds SET kind = :new WHERE kind = :old")
    for old in connection.scalars(sa.text("SELECT DISTINCT kind FROM view_kinds")).all():
        hour, *values, slots = msgspec.json.decode(old)
        facts = [pair for pair in zip(("device", "language", "country"), values, strict=True) if pair[1]]
        connection.execute(rename, {"old": old, "new": msgspec.json.encode([hour, facts, slots]).decode()})
