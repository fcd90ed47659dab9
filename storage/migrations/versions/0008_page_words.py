"""Every word of each page, its language, and how much of it was read. Agent W2 fills them in."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("documents", sa.Column("language", sa.Text(), nullable=False, server_default="en"))
    op.add_column("documents", sa.Column("judged", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("documents", sa.Column("coverage", sa.Text(), nullable=False, server_default="outdated"))
    op.add_column("documents", sa.Column("words", sa.LargeBinary(), nullable=True))
    op.execute("UPDATE documents SET coverage = 'none' WHERE terms IS NULL")
    op.create_index(
        "ix_documents_coverage_judged_on_site", "documents", ["coverage", "judged", "on_site"], unique=False
    )
