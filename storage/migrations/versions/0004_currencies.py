"""Every amount has its currency, and a month's closing has its time."""

import json
import time
import zlib
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_ROLLUP_KEY = ("per_campaign", "dimension", "day", "advertiser", "campaign", "value", "currency")


def _table(name: str) -> sa.Table:
    return sa.Table(name, sa.MetaData(), autoload_with=op.get_bind())


def _offer_in(currency: str, offer: Mapping[Any, Any]) -> dict[str, Any]:
    """With the id that this release computes for it."""
    terms = (offer[name] for name in ("advertiser", "campaign", "name", "url", "model", "price"))
    parts = "offer", *terms, bool(offer["tracks_conversions"]), currency
    digest = blake2b("\0".join(map(str, parts)).encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return {**offer, "currency": currency, "id": int.from_bytes(digest) >> 1}


def _label_offers(currency: str, relabelled: Mapping[str, str]) -> None:
    """Offers stay under their old ids too, which are in links that have been handed out."""
    op.add_column("offers", sa.Column("currency", sa.Text(), nullable=False, server_default=""))
    connection, offers, ledger = op.get_bind(), _table("offers"), _table("ledger")
    connection.execute(offers.update().values(currency=currency))
    old = {row["id"]: row for row in connection.execute(offers.select()).mappings()}
    new = [_offer_in(currency, offer) for offer in old.values()]
    for line in connection.execute(ledger.select().where(ledger.c.month.in_(relabelled))).all():
        if line.offer in old:
            new.append(offer := _offer_in(relabelled[line.month], old[line.offer]))
            same = ledger.c.month == line.month, ledger.c.offer == line.offer
            connection.execute(ledger.update().where(*same).values(offer=offer["id"]))
    if new:
        connection.execute(offers.insert(), list({offer["id"]: offer for offer in new}.values()))


def _label_rollups(currency: str, relabelled: Mapping[str, str]) -> None:
    op.add_column("rollups", sa.Column("currency", sa.Text(), nullable=False, server_default=""))
    with op.batch_alter_table("rollups") as batch:
        batch.drop_constraint("pk_rollups", type_="primary")
        batch.create_primary_key("pk_rollups", list(_ROLLUP_KEY))
    rollups = _table("rollups")
    op.execute(rollups.update().values(currency=currency))
    for month, closed_in in relabelled.items():
        op.execute(rollups.update().where(rollups.c.day.like(f"{month}-%")).values(currency=closed_in))


def _label_rules(currency: str) -> None:
    connection, versions = op.get_bind(), _table("rule_versions")
    for number in connection.scalars(sa.select(versions.c.version)).all():
        this = versions.c.version == number
        stored = connection.execute(sa.select(versions.c.rules).where(this)).scalar_one()
        rules = json.loads(zlib.decompress(stored))
        for record in (rules, *rules.get("campaigns", ())):
            record["currency"] = currency
        data = zlib.compress(json.dumps(rules).encode(), 1)
        connection.execute(versions.update().where(this).values(rules=data))


def upgrade() -> None:
    op.add_column("closed_months", sa.Column("closed_at", sa.Double()))
    op.add_column(
        "closed_months", sa.Column("final", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    connection, closed = op.get_bind(), _table("closed_months")
    this_month = time.strftime("%Y-%m", time.gmtime(time.time()))
    connection.execute(closed.update().where(closed.c.month < this_month).values(final=True))

    # The settings are still those of the last run: a node stores its own only after it has migrated.
    settings = connection.scalar(sa.select(_table("site_settings").c.settings)) or {}
    currency = settings.get("billing.currency", "USD")
    closed_in = {row.month: row.terms["currency"] for row in connection.execute(closed.select())}
    relabelled = {month: label for month, label in closed_in.items() if label != currency}
    _label_offers(currency, relabelled)
    _label_rollups(currency, relabelled)
    _label_rules(currency)
