"""A time that a wrong clock doesn't move, and accounts that keep each recent day by its date."""

import time
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_TIME = 7  # the kind of event that charges for a day
_BILLED_BETWEEN = sa.text(
    "SELECT kind, cost FROM ad_events JOIN offers ON offers.id = ad_events.offer"
    " WHERE at >= :start AND at < :end AND cost > 0 AND campaign = :campaign"
)


def upgrade() -> None:
    op.create_table(
        "trusted_time",
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("doubted_at", sa.Double()),
        sa.Column("doubted_s", sa.Double(), nullable=False),
    )
    connection = op.get_bind()
    accounts = sa.table("accounts", sa.column("campaign", sa.Text), sa.column("account", sa.LargeBinary))
    for campaign, data in connection.execute(sa.select(accounts)).all():
        account = msgspec.msgpack.decode(data)
        if "days" not in account:
            account["days"] = _days(connection, campaign, account)
            changed = accounts.update().where(accounts.c.campaign == campaign)
            connection.execute(changed.values(account=msgspec.msgpack.encode(account)))


def _days(connection: sa.Connection, campaign: str, account: dict[str, Any]) -> dict[str, Any]:
    """An account whose one day is in the future has lost track of today, so the events must tell."""
    day, spend, paid_day = (account.pop(name, None) for name in ("day", "day_spend", "paid_day"))
    days: dict[str, Any] = {paid_day: {"paid": True}} if paid_day else {}
    now = datetime.fromtimestamp(time.time(), ZoneInfo(account["limits"]["timezone"]))
    today = now.date().isoformat()
    if day:
        days[day] = {"spend": spend, "paid": day == paid_day}
    if day and day > today:
        start = now.replace(hour=0, minute=0, second=0, microsecond=0)
        bounds = {"start": start.timestamp(), "end": (start + timedelta(days=1)).timestamp()}
        billed = connection.execute(_BILLED_BETWEEN, bounds | {"campaign": campaign}).all()
        days[today] = {
            "spend": sum(event.cost for event in billed),
            "paid": any(event.kind == _TIME for event in billed),
        }
    return days
