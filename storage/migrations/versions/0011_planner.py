"""The plan is a blob that Agent R makes afresh from the accounts, and it goes by the slots' floors too."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.drop_table("pacing")
    op.create_table(
        "slot_floors",
        sa.Column("week", sa.Integer(), nullable=False),
        sa.Column("placement", sa.Text(), nullable=False),
        sa.Column("floor", sa.BigInteger(), nullable=False),
        sa.Column("slots", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("week", "placement", "floor", name="pk_slot_floors"),
        sqlite_with_rowid=False,
    )
