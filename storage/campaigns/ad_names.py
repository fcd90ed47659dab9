"""What the ad ids stand for, be they from the rules or from an imported ad log."""

from collections.abc import Collection

from sqlalchemy import Column, Connection, Table, Text, select, union

from core.common.ids import ad_id
from storage.billing.billing_terms import billing_terms
from storage.db.schema import Id, metadata, upsert

imported_ads = Table(
    "imported_ads",
    metadata,
    Column("ad", Id, primary_key=True, autoincrement=False),
    Column("campaign", Text, nullable=False),
    Column("name", Text, nullable=False),
)


def add_imported(connection: Connection, ads: Collection[tuple[str, str]]) -> None:
    if rows := [{"ad": ad_id(campaign, name), "campaign": campaign, "name": name} for campaign, name in ads]:
        connection.execute(upsert(imported_ads).on_conflict_do_nothing(), rows)


def load(connection: Connection) -> dict[int, tuple[str, str]]:
    """Each ad's campaign and name."""
    query = union(*(select(t.c.ad, t.c.campaign, t.c.name) for t in (billing_terms, imported_ads)))
    return {ad: (campaign, name) for ad, campaign, name in connection.execute(query)}


def labels(connection: Connection) -> dict[int, str]:
    return {ad: "/".join(names) for ad, names in load(connection).items()}
