"""Repeat clicks, foreign pages, and the sizes of images."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for reason in ("repeat_click", "foreign_page"):
        op.add_column("rollups", sa.Column(reason, sa.BigInteger(), nullable=False, server_default="0"))
    op.create_table(
        "foreign_hosts",
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("ads", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("day", "host", name="pk_foreign_hosts"),
    )
    op.create_table(
        "image_sizes",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("height", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_image_sizes"),
    )
