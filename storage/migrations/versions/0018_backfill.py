"""What browsers say went to backfill."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.create_table(
        "backfill",
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("placement", sa.Text(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("magnitude", sa.Integer(), nullable=False),
        sa.Column("slots", sa.BigInteger(), nullable=False),
        sa.Column("bids", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("day", "placement", "currency", "source", "magnitude", name="pk_backfill"),
    )
