"""Flat fees, credits, refunds apart from charges, and what a closed month's statements say."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    for table, column in (("offers", "goal"), ("ledger", "refunded"), ("ledger", "refunded_value")):
        op.add_column(table, sa.Column(column, sa.BigInteger(), nullable=False, server_default="0"))
    op.create_table(
        "credits",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column("advertiser", sa.Text(), nullable=False),
        sa.Column("campaign", sa.Text()),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("made_at", sa.Double(), nullable=False),
        sa.Column("made_by", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_credits"),
    )
    op.create_table(
        "statement_particulars",
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column("particulars", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("month", name="pk_statement_particulars"),
    )
