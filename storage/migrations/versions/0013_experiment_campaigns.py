"""Experiments compare each campaign with itself. A run that is under way counts them from here on."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "experiment_campaigns",
        sa.Column("arm", sa.BigInteger(), nullable=False),
        sa.Column("campaign", sa.Text(), nullable=False),
        sa.Column("unit_group", sa.Integer(), nullable=False),
        sa.Column("impressions", sa.BigInteger(), nullable=False),
        sa.Column("clicks", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("arm", "campaign", "unit_group", name="pk_experiment_campaigns"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "experiment_bookings",
        sa.Column("run", sa.Integer(), nullable=False),
        sa.Column("campaign", sa.Text(), nullable=False),
        sa.Column("advertiser", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("run", "campaign", "advertiser", name="pk_experiment_bookings"),
        sqlite_with_rowid=False,
    )
