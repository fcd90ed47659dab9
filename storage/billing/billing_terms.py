"""All the billing terms that ads were ever served under. Rows are added and never changed."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec
from sqlalchemy import BigInteger, Boolean, Column, Connection, Table, Text, func, select

from core.campaigns.terms import BillingTerms
from storage.db.prepared import Prepared, is_among
from storage.db.schema import Id, chunked, metadata, upsert

billing_terms = Table(
    "offers",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("ad", BigInteger, nullable=False),
    Column("advertiser", Text, nullable=False),
    Column("campaign", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("model", Text),
    Column("price", BigInteger, nullable=False),
    Column("tracks_conversions", Boolean, nullable=False),
    Column("currency", Text, nullable=False),
    Column("goal", BigInteger, nullable=False, server_default="0"),
)

_c = billing_terms.c
_OWNERS = Prepared(select(_c.id, _c.advertiser, _c.campaign, _c.name, _c.currency).where(is_among(_c.id)))


def add(connection: Connection, new: Iterable[BillingTerms]) -> None:
    add_by_id(connection, {terms.id: terms for terms in new})


def add_by_id(connection: Connection, new: Mapping[int, BillingTerms]) -> None:
    """An earlier release computed other ids, which links and ledger lines still name."""
    if rows := [msgspec.to_builtins(terms) | {"id": id, "ad": terms.ad} for id, terms in new.items()]:
        connection.execute(upsert(billing_terms).on_conflict_do_nothing(), rows)


def by_id(connection: Connection, ids: Iterable[int] | None = None) -> dict[int, BillingTerms]:
    """The terms with these ids, or all of them."""
    everything = select(billing_terms)
    id = billing_terms.c.id
    queries = [everything] if ids is None else (everything.where(id.in_(some)) for some in chunked(ids))
    rows = (row for query in queries for row in connection.execute(query))
    return {row.id: msgspec.convert(row, BillingTerms, from_attributes=True) for row in rows}


def owners(connection: Connection, ids: Iterable[int]) -> dict[int, Sequence[str]]:
    """The advertiser, campaign, ad and currency for each terms id."""
    return {row[0]: row[1:] for row in _OWNERS.among(connection, ids)}


def of_advertiser(connection: Connection, advertiser: str) -> list[BillingTerms]:
    rows = connection.execute(select(billing_terms).where(_c.advertiser == advertiser))
    return [msgspec.convert(row, BillingTerms, from_attributes=True) for row in rows]


def with_several_advertisers(connection: Connection) -> set[str]:
    """The campaigns whose advertiser was ever changed."""
    query = (
        select(_c.campaign).group_by(_c.campaign).having(func.min(_c.advertiser) != func.max(_c.advertiser))
    )
    return set(connection.scalars(query))


def every_ad(connection: Connection) -> list[tuple[int, str, str, str]]:
    """That there has been: its id, campaign, advertiser and landing address."""
    rows = connection.execute(select(_c.ad, _c.campaign, _c.advertiser, _c.url).distinct())
    return [(ad, campaign, advertiser, url) for ad, campaign, advertiser, url in rows]
