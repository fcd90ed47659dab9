"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


def upgrade() -> None:
    op.create_table(
        "access_tokens",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("admin", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_access_tokens"),
        sa.UniqueConstraint("digest", name="uq_access_tokens_digest"),
    )
    op.create_table(
        "accounts",
        sa.Column("campaign", sa.Text(), nullable=False),
        sa.Column("account", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("campaign", name="pk_accounts"),
    )
    op.create_table(
        "advertiser_keys",
        sa.Column("advertiser", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("advertiser", name="pk_advertiser_keys"),
        sa.UniqueConstraint("digest", name="uq_advertiser_keys_digest"),
    )
    op.create_table("audience_trainings", sa.Column("record", sa.LargeBinary(), nullable=False))
    op.create_table(
        "audit",
        sa.Column("id", _ID, nullable=False),
        sa.Column("made_at", sa.Double(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_audit"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "blobs",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("stored_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_blobs"),
    )
    op.create_table(
        "click_trainings",
        sa.Column("position", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("training", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("position", name="pk_click_trainings"),
    )
    op.create_table(
        "closed_months",
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column("terms", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("month", name="pk_closed_months"),
    )
    op.create_table(
        "crawl_sites",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("first_pass_ended_at", sa.Double(), nullable=True),
        sa.Column("warnings", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_crawl_sites"),
    )
    op.create_table(
        "cursors",
        sa.Column("consumer", sa.Text(), nullable=False),
        sa.Column("log", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("consumer", "log", name="pk_cursors"),
    )
    op.create_table(
        "documents",
        sa.Column("id", _ID, nullable=False),
        sa.Column("page", sa.BigInteger(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("on_site", sa.Boolean(), nullable=False),
        sa.Column("ever_on_site", sa.Boolean(), nullable=False),
        sa.Column("alias_of", sa.BigInteger(), nullable=True),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("sensitive", sa.Boolean(), nullable=False),
        sa.Column("terms", sa.BigInteger(), nullable=True),
        sa.Column("stored_at", sa.Double(), nullable=False),
        sa.Column("document", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_documents"),
        sa.UniqueConstraint("page", name="uq_documents_page"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_documents_alias_of", "documents", ["alias_of"], unique=False)
    op.create_index("ix_documents_on_site_terms", "documents", ["on_site", "terms"], unique=False)
    op.create_table(
        "early_clicks",
        sa.Column("serial", _ID, autoincrement=False, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("serial", name="pk_early_clicks"),
    )
    op.create_table(
        "experiment_arms",
        sa.Column("arm", _ID, autoincrement=False, nullable=False),
        sa.Column("moments", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("arm", name="pk_experiment_arms"),
    )
    op.create_table(
        "experiment_days",
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("arm", sa.BigInteger(), nullable=False),
        sa.Column("impressions", sa.BigInteger(), nullable=False),
        sa.Column("clicks", sa.BigInteger(), nullable=False),
        sa.Column("verified_conversions", sa.BigInteger(), nullable=False),
        sa.Column("spend", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("day", "arm", name="pk_experiment_days"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "experiment_page_views",
        sa.Column("page_view", sa.BigInteger(), nullable=False),
        sa.Column("arm", sa.BigInteger(), nullable=False),
        sa.Column("impressions", sa.BigInteger(), nullable=False),
        sa.Column("clicks", sa.BigInteger(), nullable=False),
        sa.Column("verified_conversions", sa.BigInteger(), nullable=False),
        sa.Column("spend", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("page_view", "arm", name="pk_experiment_page_views"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "experiment_runs",
        sa.Column("run", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("experiment", sa.JSON(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("run", name="pk_experiment_runs"),
    )
    op.create_table(
        "fetches",
        sa.Column("id", _ID, nullable=False),
        sa.Column("page", sa.BigInteger(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("on_site", sa.Boolean(), nullable=False),
        sa.Column("content_type", sa.Text(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=True),
        sa.Column("alias_of", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_fetches"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "import_fingerprints",
        sa.Column("id", _ID, nullable=False),
        sa.Column("file", sa.BigInteger(), nullable=False),
        sa.Column("hour", sa.Integer(), nullable=False),
        sa.Column("first", sa.BigInteger(), nullable=False),
        sa.Column("last", sa.BigInteger(), nullable=False),
        sa.Column("prints", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_import_fingerprints"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_import_fingerprints_hour_last_first_file",
        "import_fingerprints",
        ["hour", "last", "first", "file"],
        unique=False,
    )
    op.create_table(
        "import_matches",
        sa.Column("id", _ID, nullable=False),
        sa.Column("file", sa.BigInteger(), nullable=False),
        sa.Column("hour", sa.Integer(), nullable=False),
        sa.Column("first", sa.BigInteger(), nullable=False),
        sa.Column("last", sa.BigInteger(), nullable=False),
        sa.Column("prints", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_import_matches"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_import_matches_file_hour_last_first",
        "import_matches",
        ["file", "hour", "last", "first"],
        unique=False,
    )
    op.create_table(
        "imported_ads",
        sa.Column("ad", _ID, autoincrement=False, nullable=False),
        sa.Column("campaign", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("ad", name="pk_imported_ads"),
    )
    op.create_table(
        "imports",
        sa.Column("id", _ID, nullable=False),
        sa.Column("upload", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("finished", sa.Boolean(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("progress", sa.LargeBinary(), nullable=False),
        sa.Column("records", sa.BigInteger(), nullable=False),
        sa.Column("page_views", sa.BigInteger(), nullable=False),
        sa.Column("ad_events", sa.BigInteger(), nullable=False),
        sa.Column("rejected", sa.BigInteger(), nullable=False),
        sa.Column("known", sa.BigInteger(), nullable=False),
        sa.Column("bots", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_imports"),
        sa.UniqueConstraint("upload", name="uq_imports_upload"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "keys",
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("secret", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("purpose", "number", name="pk_keys"),
    )
    op.create_table(
        "leases",
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.Column("amounts", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("holder", name="pk_leases"),
    )
    op.create_table(
        "ledger",
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column("offer", sa.BigInteger(), nullable=False),
        sa.Column("impressions", sa.BigInteger(), nullable=False),
        sa.Column("clicks", sa.BigInteger(), nullable=False),
        sa.Column("verified_conversions", sa.BigInteger(), nullable=False),
        sa.Column("order_value", sa.BigInteger(), nullable=False),
        sa.Column("spend", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("month", "offer", name="pk_ledger"),
    )
    op.create_table(
        "logins",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("token", sa.LargeBinary(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_logins"),
    )
    op.create_table(
        "offers",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("ad", sa.BigInteger(), nullable=False),
        sa.Column("advertiser", sa.Text(), nullable=False),
        sa.Column("campaign", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("price", sa.BigInteger(), nullable=False),
        sa.Column("tracks_conversions", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_offers"),
    )
    op.create_table(
        "orders",
        sa.Column("key", _ID, autoincrement=False, nullable=False),
        sa.Column("event", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_orders"),
    )
    op.create_table("pacing", sa.Column("lines", sa.LargeBinary(), nullable=False))
    op.create_table(
        "pages",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("wanted_at", sa.Double(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("site", sa.Text(), nullable=True),
        sa.Column("landing", sa.Boolean(), nullable=False),
        sa.Column("urgency", sa.Integer(), nullable=False),
        sa.Column("depth", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("tried_at", sa.Double(), nullable=True),
        sa.Column("misses", sa.Integer(), nullable=False),
        sa.Column("problem", sa.Text(), nullable=False),
        sa.Column("etag", sa.Text(), nullable=False),
        sa.Column("last_modified", sa.Text(), nullable=False),
        sa.Column("digest", sa.BigInteger(), nullable=True),
        sa.Column("alias_of", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_pages"),
    )
    op.create_index("ix_pages_digest", "pages", ["digest"], unique=False, **_where("digest IS NOT NULL"))
    op.create_index("ix_pages_due_at_host", "pages", ["due_at", "host"], unique=False)
    op.create_index("ix_pages_host_due_at", "pages", ["host", "due_at"], unique=False)
    op.create_index("ix_pages_source_state_landing", "pages", ["source", "state", "landing"], unique=False)
    op.create_index("ix_pages_state_site", "pages", ["state", "site"], unique=False)
    op.create_index(
        "ix_pages_urgency_wanted_at",
        "pages",
        ["urgency", "wanted_at"],
        unique=False,
        **_where("urgency > 0"),
    )
    op.create_table(
        "panel_editions",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("imported_at", sa.Double(), nullable=False),
        sa.Column("has_visits", sa.Boolean(), nullable=False),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_panel_editions"),
    )
    op.create_table(
        "panel_sites",
        sa.Column("edition", sa.BigInteger(), nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("due", sa.Boolean(), nullable=False),
        sa.Column("problem", sa.Text(), nullable=False),
        sa.Column("parts", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("edition", "site", name="pk_panel_sites"),
    )
    op.create_index(
        "ix_panel_sites_edition_due",
        "panel_sites",
        ["edition", "due"],
        unique=False,
        sqlite_where=sa.text("due = 1"),
    )
    op.create_table(
        "paused_agents",
        sa.Column("agent", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("agent", name="pk_paused_agents"),
    )
    op.create_table("probes", sa.Column("filler", sa.LargeBinary(), nullable=False))
    op.create_table(
        "rollups",
        sa.Column("per_campaign", sa.Text(), nullable=False),
        sa.Column("dimension", sa.Text(), nullable=False),
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("advertiser", sa.Text(), nullable=False),
        sa.Column("campaign", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("requests", sa.BigInteger(), nullable=False),
        sa.Column("served", sa.BigInteger(), nullable=False),
        sa.Column("impressions", sa.BigInteger(), nullable=False),
        sa.Column("anonymous_impressions", sa.BigInteger(), nullable=False),
        sa.Column("viewable_impressions", sa.BigInteger(), nullable=False),
        sa.Column("clicks", sa.BigInteger(), nullable=False),
        sa.Column("conversions", sa.BigInteger(), nullable=False),
        sa.Column("verified_conversions", sa.BigInteger(), nullable=False),
        sa.Column("order_value", sa.BigInteger(), nullable=False),
        sa.Column("spend", sa.BigInteger(), nullable=False),
        sa.Column("duplicate", sa.BigInteger(), nullable=False),
        sa.Column("bot", sa.BigInteger(), nullable=False),
        sa.Column("no_impression", sa.BigInteger(), nullable=False),
        sa.Column("no_click", sa.BigInteger(), nullable=False),
        sa.Column("expired", sa.BigInteger(), nullable=False),
        sa.Column("bad_signature", sa.BigInteger(), nullable=False),
        sa.Column("rate_limited", sa.BigInteger(), nullable=False),
        sa.Column("over_budget", sa.BigInteger(), nullable=False),
        sa.Column("reach", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint(
            "per_campaign", "dimension", "day", "advertiser", "campaign", "value", name="pk_rollups"
        ),
    )
    op.create_table(
        "rule_versions",
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("changes", sa.JSON(), nullable=False),
        sa.Column("rules", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("version", name="pk_rule_versions"),
    )
    op.create_table(
        "set_aside",
        sa.Column("id", _ID, nullable=False),
        sa.Column("consumer", sa.Text(), nullable=False),
        sa.Column("log", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_set_aside"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "share_links",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("advertiser", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_share_links"),
        sa.UniqueConstraint("digest", name="uq_share_links_digest"),
    )
    op.create_table(
        "tallies",
        sa.Column("id", _ID, nullable=False),
        sa.Column("counts", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_tallies"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "tombstones",
        sa.Column("key", _ID, autoincrement=False, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_tombstones"),
    )
    op.create_table(
        "topic_clusterings",
        sa.Column("position", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("pages", sa.BigInteger(), nullable=False),
        sa.Column("topics", sa.BigInteger(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("position", name="pk_topic_clusterings"),
    )
    op.create_table(
        "usage_runs",
        sa.Column("miner", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("sessions", sa.BigInteger(), nullable=False),
        sa.Column("generation", sa.BigInteger(), nullable=False),
        sa.Column("fingerprint", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("miner", name="pk_usage_runs"),
    )
    op.create_table(
        "view_kinds",
        sa.Column("week", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("views", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("week", "kind", name="pk_view_kinds"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "visitors",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("stored_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_visitors"),
        sa.UniqueConstraint("key", name="uq_visitors_key"),
    )
    op.create_table(
        "ad_events",
        sa.Column("id", _ID, nullable=False),
        sa.Column("kind", sa.Integer(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("ad", sa.BigInteger(), nullable=False),
        sa.Column("page", sa.BigInteger(), nullable=False),
        sa.Column("visitor", sa.BigInteger(), nullable=True),
        sa.Column("visit", sa.BigInteger(), nullable=False),
        sa.Column("consented", sa.Boolean(), nullable=False),
        sa.Column("imported", sa.Boolean(), nullable=False),
        sa.Column("serial", sa.BigInteger(), nullable=True),
        sa.Column("offer", sa.BigInteger(), nullable=True),
        sa.Column("cost", sa.BigInteger(), nullable=False),
        sa.Column("value", sa.BigInteger(), nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("placement", sa.Text(), nullable=False),
        sa.Column("topic", sa.Integer(), nullable=True),
        sa.Column("pattern", sa.Integer(), nullable=True),
        sa.Column("evidence", sa.LargeBinary(), nullable=False),
        sa.Column("arm", sa.BigInteger(), nullable=True),
        sa.Column("page_view", sa.BigInteger(), nullable=True),
        sa.Column("click", sa.BigInteger(), nullable=True),
        sa.Column("stored_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["visitor"], ["visitors.id"], name="fk_ad_events_visitor", ondelete="SET NULL"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_ad_events"),
        sa.UniqueConstraint("serial", "kind", name="uq_ad_events_serial_kind"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_ad_events_visitor_at",
        "ad_events",
        ["visitor", "at"],
        unique=False,
        **_where("visitor IS NOT NULL"),
    )
    op.create_table(
        "ad_sessions",
        sa.Column("id", _ID, nullable=False),
        sa.Column("visitor", _ID, autoincrement=False, nullable=False),
        sa.Column("visit", sa.BigInteger(), nullable=False),
        sa.Column("consented", sa.Boolean(), nullable=False),
        sa.Column("began", sa.Double(), nullable=False),
        sa.Column("ended", sa.Double(), nullable=False),
        sa.Column("record", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["visitor"], ["visitors.id"], name="fk_ad_sessions_visitor", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_ad_sessions"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_ad_sessions_visitor_ended", "ad_sessions", ["visitor", "ended"], unique=False)
    op.create_table(
        "experiment_visitors",
        sa.Column("visitor", _ID, autoincrement=False, nullable=False),
        sa.Column("arm", sa.BigInteger(), nullable=False),
        sa.Column("impressions", sa.BigInteger(), nullable=False),
        sa.Column("clicks", sa.BigInteger(), nullable=False),
        sa.Column("verified_conversions", sa.BigInteger(), nullable=False),
        sa.Column("spend", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["visitor"], ["visitors.id"], name="fk_experiment_visitors_visitor", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("visitor", "arm", name="pk_experiment_visitors"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "page_views",
        sa.Column("id", _ID, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("page", sa.BigInteger(), nullable=False),
        sa.Column("visitor", sa.BigInteger(), nullable=True),
        sa.Column("visit", sa.BigInteger(), nullable=False),
        sa.Column("consented", sa.Boolean(), nullable=False),
        sa.Column("imported", sa.Boolean(), nullable=False),
        sa.Column("search", sa.Text(), nullable=False),
        sa.Column("previous_dwell_s", sa.Double(), nullable=True),
        sa.Column("stored_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["visitor"], ["visitors.id"], name="fk_page_views_visitor", ondelete="SET NULL"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_page_views"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_page_views_at", "page_views", ["at"], unique=False, **_where("NOT imported"))
    op.create_index(
        "ix_page_views_visitor_at",
        "page_views",
        ["visitor", "at"],
        unique=False,
        **_where("visitor IS NOT NULL"),
    )
    op.create_table(
        "panel_members",
        sa.Column("visitor", _ID, autoincrement=False, nullable=False),
        sa.Column("edition", sa.BigInteger(), nullable=False),
        sa.Column("answers", sa.LargeBinary(), nullable=False),
        sa.Column("history", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["visitor"], ["visitors.id"], name="fk_panel_members_visitor", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("visitor", "edition", name="pk_panel_members"),
    )
    op.create_index("ix_panel_members_edition", "panel_members", ["edition"], unique=False)
    op.create_table(
        "predictions",
        sa.Column("id", _ID, nullable=False),
        sa.Column("visitor", _ID, autoincrement=False, nullable=False),
        sa.Column("record", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["visitor"], ["visitors.id"], name="fk_predictions_visitor", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_predictions"),
        sa.UniqueConstraint("visitor", name="uq_predictions_visitor"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "profiles",
        sa.Column("visitor", _ID, autoincrement=False, nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("history", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["visitor"], ["visitors.id"], name="fk_profiles_visitor", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("visitor", name="pk_profiles"),
    )
    op.create_table(
        "sessions",
        sa.Column("id", _ID, nullable=False),
        sa.Column("visitor", _ID, autoincrement=False, nullable=False),
        sa.Column("visit", sa.BigInteger(), nullable=False),
        sa.Column("consented", sa.Boolean(), nullable=False),
        sa.Column("began", sa.Double(), nullable=False),
        sa.Column("ended", sa.Double(), nullable=False),
        sa.Column("record", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["visitor"], ["visitors.id"], name="fk_sessions_visitor", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_sessions"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_sessions_visitor_ended", "sessions", ["visitor", "ended"], unique=False)
    op.create_table(
        "stale_ad_sessions",
        sa.Column("id", _ID, nullable=False),
        sa.Column("visitor", _ID, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["visitor"], ["visitors.id"], name="fk_stale_ad_sessions_visitor", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_stale_ad_sessions"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_stale_ad_sessions_visitor", "stale_ad_sessions", ["visitor"], unique=False)
    op.create_table(
        "stale_predictions",
        sa.Column("id", _ID, nullable=False),
        sa.Column("visitor", _ID, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["visitor"], ["visitors.id"], name="fk_stale_predictions_visitor", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_stale_predictions"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_stale_predictions_visitor", "stale_predictions", ["visitor"], unique=False)
    op.create_table(
        "stale_profiles",
        sa.Column("id", _ID, nullable=False),
        sa.Column("visitor", _ID, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["visitor"], ["visitors.id"], name="fk_stale_profiles_visitor", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_stale_profiles"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_stale_profiles_visitor", "stale_profiles", ["visitor"], unique=False)
    op.create_table(
        "stale_sessions",
        sa.Column("id", _ID, nullable=False),
        sa.Column("visitor", _ID, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["visitor"], ["visitors.id"], name="fk_stale_sessions_visitor", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_stale_sessions"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_stale_sessions_visitor", "stale_sessions", ["visitor"], unique=False)
    op.create_table(
        "twinned_views",
        sa.Column("view", _ID, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["view"], ["page_views.id"], name="fk_twinned_views_view", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("view", name="pk_twinned_views"),
    )
