"""Reports split by country, by device and by ad and placement, divide fees, and sum whole months."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from alembic import op

from core.reporting.reach import merged

revision = "0015"
down_revision = "0014"

_KEY = ("per_campaign", "dimension", "day", "advertiser", "campaign", "value", "currency")


def _mark_fees(rollups: sa.Table, day: str, timed: Iterable[str], only_timed: set[str]) -> None:
    """A day's price stands under no placement, site, topic or pattern, and under one ad and one hour."""
    connection, c = op.get_bind(), rollups.c
    unplaced = c.per_campaign == "yes", c.dimension == "placement", c.day == day, c.value == "", c.spend != 0
    for charged in connection.execute(sa.select(rollups).where(*unplaced, c.campaign.in_(timed))).all():
        if charged.impressions and charged.campaign not in only_timed:
            continue  # slots with no placement may have earned it under another price
        for dimension in ("ad", "site", "placement", "topic", "pattern", "hour"):
            cell = c.dimension == dimension, c.day == day, c.currency == charged.currency
            own = c.per_campaign == "yes", c.advertiser == charged.advertiser, c.campaign == charged.campaign
            value = ""
            if dimension in ("ad", "hour"):
                value = connection.scalar(
                    sa.select(c.value).where(*cell, *own).order_by(c.spend.desc()).limit(1)
                )
            for scope in (own, (c.per_campaign == "no",)):
                marked = rollups.update().where(*cell, *scope, c.value == value)
                connection.execute(marked.values(fees=c.fees + charged.spend))


def _as_not_known(rollups: sa.Table, day: str) -> None:
    """The day's totals stand under each new split too, with no value."""
    connection, c = op.get_bind(), rollups.c
    on_day = c.per_campaign.in_(("yes", "no")), c.day == day
    whose = c.per_campaign, c.advertiser, c.campaign, c.currency
    measures = [column.name for column in c if column.name not in (*_KEY, "reach")]
    sites = connection.execute(sa.select(rollups).where(*on_day, c.dimension == "site").order_by(*whose))
    rows: list[dict[str, Any]] = []
    for _, group in groupby(sites.mappings().all(), lambda row: [row[column.name] for column in whose]):
        some = list(group)
        whole = {**some[0], "value": "", "reach": merged([row["reach"] for row in some])}
        whole |= {measure: sum(row[measure] for row in some) for measure in measures}
        rows += (whole | {"dimension": dimension} for dimension in ("country", "device"))
    if rows:
        connection.execute(rollups.insert(), rows)
    changed = {"dimension": sa.literal("ad_placement"), "value": c.value.concat("\x1f")}
    ads = sa.select(*(changed.get(column.name, column) for column in c)).where(*on_day, c.dimension == "ad")
    connection.execute(rollups.insert().from_select(list(c), ads))


def upgrade() -> None:
    for fact in ("country", "device"):
        op.add_column("ad_events", sa.Column(fact, sa.Text(), nullable=False, server_default=""))
    op.add_column("rollups", sa.Column("fees", sa.BigInteger(), nullable=False, server_default="0"))
    op.create_table(
        "summed_months",
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column("dimension", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("month", "dimension", name="pk_summed_months"),
    )
    op.create_table(
        "labels",
        sa.Column("dimension", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("words", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("dimension", "value", name="pk_labels"),
    )
    connection = op.get_bind()
    rollups = sa.Table("rollups", sa.MetaData(), autoload_with=connection)
    priced = connection.execute(
        sa.text("SELECT DISTINCT campaign, model FROM offers WHERE model IS NOT NULL")
    ).all()
    timed = {campaign for campaign, model in priced if model == "cpt"}
    only_timed = timed - {campaign for campaign, model in priced if model != "cpt"}
    for day in connection.scalars(sa.select(rollups.c.day).distinct()).all():
        _mark_fees(rollups, day, timed, only_timed)
        _as_not_known(rollups, day)
