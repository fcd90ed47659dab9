"""Reports count how far video and audio ads were played."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    for measure in ("starts", "first_quartiles", "midpoints", "third_quartiles", "completes"):
        op.add_column("rollups", sa.Column(measure, sa.BigInteger(), nullable=False, server_default="0"))
