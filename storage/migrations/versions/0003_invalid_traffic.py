"""Repeat clicks and foreign pages."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for reason in ("repeat_click", "foreign_page"):
        op.add_column("rollups", sa.Column(reason, sa.BigInteger(), nullable=False, server_default="0"))
