"""Logged requests wait for the crawl to tell whether their address is a page."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.create_table(
        "doubtful_views",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("page", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("stored_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_doubtful_views"),
        sqlite_autoincrement=True,
    )
    for column in ("page", "stored_at"):
        op.create_index(f"ix_doubtful_views_{column}", "doubtful_views", [column])
