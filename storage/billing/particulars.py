"""The names, addresses, rates and bookings on a month's statements."""

from sqlalchemy import Column, Connection, LargeBinary, Table, Text, func, select

from core.billing.statements import Particulars, Sale
from storage.admin import site_settings
from storage.billing import credits, ledger
from storage.campaigns import rules
from storage.db.codec import pack, unpack
from storage.db.schema import metadata

particulars = Table(
    "statement_particulars",
    metadata,
    Column("month", Text, primary_key=True),
    Column("particulars", LargeBinary, nullable=False),
)


def gather(connection: Connection, month: str, until: float | None = None) -> Particulars:
    """By the latest rules, or the last that were made before `until`."""
    c = rules.rule_versions.c
    number = until and connection.scalar(select(func.max(c.version)).where(c.at < until))
    found = (rules.find(connection, int(number)) if number else None) or rules.latest(connection).rules
    ids = {line.campaign for lines in ledger.lines(connection, month).values() for line in lines}
    ids |= {credit.campaign for credit in credits.of_month(connection, month) if credit.campaign}
    campaigns = {campaign.id: campaign for campaign in found.campaigns if campaign.id in ids}
    campaigns |= rules.last_archived(connection, ids - campaigns.keys())
    return Particulars(
        site_settings.letterhead(connection),
        {advertiser.id: advertiser for advertiser in found.advertisers},
        {id: Sale.of(campaign) for id, campaign in campaigns.items()},
    )


def stored(connection: Connection, month: str) -> Particulars | None:
    """None for an open month, and for one that an earlier release closed."""
    data = connection.scalar(select(particulars.c.particulars).where(particulars.c.month == month))
    return unpack(data, Particulars) if data else None


def store(connection: Connection, month: str, found: Particulars | None) -> None:
    connection.execute(particulars.delete().where(particulars.c.month == month))
    if found:
        connection.execute(particulars.insert().values(month=month, particulars=pack(found)))
