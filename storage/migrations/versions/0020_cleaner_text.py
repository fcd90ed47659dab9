"""Pages are read again at their next renewal, even if they have not changed."""

from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    # No body has a negative digest, and copies of one page still share theirs. Without a gist, a changed
    # digest would be taken for an outage.
    op.execute(
        "UPDATE pages SET etag = '', last_modified = '', digest = -1 - digest "
        "WHERE digest >= 0 AND (gist IS NOT NULL OR source = 'supplied')"
    )
