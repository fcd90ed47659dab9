"""What several nodes share."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "blob_parts",
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("file", "start", name="pk_blob_parts"),
    )
    op.create_table(
        "nodes",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("record", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_nodes"),
    )
    op.create_table(
        "seats",
        sa.Column("seat", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("used_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("seat", name="pk_seats"),
    )
    op.create_table("site_settings", sa.Column("settings", sa.JSON(), nullable=False))
    if op.get_bind().dialect.name == "postgresql":  # models hardly compress, and trying is slow
        op.execute("ALTER TABLE blob_parts ALTER data SET STORAGE EXTERNAL")
