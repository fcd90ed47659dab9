"""Each order's click, and what has been billed and refunded of it."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("orders", sa.Column("click", sa.BigInteger(), nullable=True))
    op.add_column("orders", sa.Column("balance", sa.LargeBinary(), nullable=True))
    op.create_index("ix_orders_click", "orders", ["click"], unique=False)
