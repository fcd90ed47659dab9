"""The ads that newsletters' recipients were given, and weekly counts by region and city."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    for reason in ("prefetched", "no_merge_tag"):
        op.add_column("rollups", sa.Column(reason, sa.BigInteger(), nullable=False, server_default="0"))
    op.create_table(
        "mailed_ads",
        sa.Column(
            "copy", sa.BigInteger().with_variant(sa.Integer, "sqlite"), autoincrement=False, nullable=False
        ),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("token", sa.LargeBinary(), nullable=True),
        sa.Column("campaign", sa.Text(), nullable=False),
        sa.Column("image", sa.Text(), nullable=False),
        sa.Column("recipient", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("copy", name="pk_mailed_ads"),
    )
    op.create_index("ix_mailed_ads_at", "mailed_ads", ["at"])
    is_capped = sa.text("recipient IS NOT NULL")
    op.create_index(
        "ix_mailed_ads_recipient",
        "mailed_ads",
        ["recipient"],
        sqlite_where=is_capped,
        postgresql_where=is_capped,
    )
    op.create_table(
        "view_places",
        sa.Column("week", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("views", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("week", "kind", name="pk_view_places"),
        sqlite_with_rowid=False,
    )
