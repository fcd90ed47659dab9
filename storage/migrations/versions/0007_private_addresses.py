"""Counts of readers in place of unproven addresses, which are erased; and what tells a site's outage."""

import time
from typing import Any

import sqlalchemy as sa
from alembic import op

from core.crawl.readers import has_token, is_personal

revision = "0007"
down_revision = "0006"

# Readers' networks were never stored, so only a page with far more readers than one person can be is kept.
_VISITORS, _VIEWS = 9, 50

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_POPULAR = sa.text(
    "SELECT page FROM page_views GROUP BY page"
    f" HAVING count(DISTINCT visitor) >= {_VISITORS} OR count(*) - count(visitor) >= {_VIEWS}"
)
# A document with no text at the end of the log tells M and W3 that the page is gone.
_BURY = sa.text(
    "INSERT INTO documents (page, url, on_site, ever_on_site, title, sensitive, stored_at)"
    " VALUES (:id, '', false, true, '', false, :now)"
)


def upgrade() -> None:
    op.create_table(
        "sightings",
        sa.Column("page", _ID, autoincrement=False, nullable=False),
        sa.Column("marks", sa.LargeBinary(), nullable=False),
        sa.Column("stored_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("page", name="pk_sightings"),
    )
    op.create_index("ix_sightings_stored_at", "sightings", ["stored_at"], unique=False)
    op.create_table(
        "bare_paths",
        sa.Column("page", _ID, autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("page", name="pk_bare_paths"),
    )
    op.add_column("pages", sa.Column("gist", sa.LargeBinary()))
    op.add_column("crawl_sites", sa.Column("outage_since", sa.Double()))
    op.add_column("crawl_sites", sa.Column("outage", sa.Text()))
    _erase_unproven(op.get_bind())


def _erase_unproven(connection: sa.Connection) -> None:
    pages = connection.execute(sa.text("SELECT id, url, source, landing, alias_of FROM pages")).all()
    popular = set(connection.scalars(_POPULAR))
    logged = set(connection.scalars(sa.text("SELECT DISTINCT page FROM page_views WHERE imported")))
    vouched = {page.id for page in pages if page.source in ("site", "supplied")}

    def is_proven(page: sa.Row[Any]) -> bool:
        if page.landing or page.source in ("rules", "supplied"):
            return True
        # Even as a link, since a page from a log could vouch for itself.
        if is_personal(page.url) or (page.id in logged and page.id not in popular and has_token(page.url)):
            return False
        if page.source == "site" or (page.url.startswith("/") and page.alias_of in vouched):
            return True
        return page.id in popular and not has_token(page.url)

    kept = {page.id for page in pages if is_proven(page)}
    erased = [page for page in pages if page.id not in kept]
    bare = [page.id for page in erased if page.url.startswith("/") and not is_personal(page.url)]
    _for_each(connection, sa.text("INSERT INTO bare_paths VALUES (:id)"), bare)
    _for_each(connection, sa.text("DELETE FROM pages WHERE id = :id"), [page.id for page in erased])
    if any(page.source == "site" for page in erased):  # those that the site does link come back at once
        afresh = "UPDATE pages SET due_at = 0, etag = '', last_modified = '' WHERE source = 'site'"
        connection.execute(sa.text(afresh))

    # These two also have the addresses of pages that were dropped earlier.
    unread = connection.execute(sa.text("SELECT id, page FROM fetches")).all()
    _for_each(
        connection,
        sa.text("DELETE FROM fetches WHERE id = :id"),
        [id for id, page in unread if page not in kept],
    )
    read = [page for page in connection.scalars(sa.text("SELECT page FROM documents")) if page not in kept]
    _for_each(connection, sa.text("DELETE FROM documents WHERE page = :id"), read)
    _for_each(connection, _BURY, read)
    if read:  # the topics hold those pages' words, and W3 clusters anew when its settings seem to differ
        connection.execute(sa.text("UPDATE topic_clusterings SET settings = 'outdated'"))


def _for_each(connection: sa.Connection, statement: sa.TextClause, ids: list[int]) -> None:
    if ids:
        connection.execute(statement, [{"id": id, "now": time.time()} for id in ids])
