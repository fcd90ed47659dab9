"""The ledger's credits. Each stands on the month that was open when it was given."""

from collections.abc import Mapping
from datetime import date

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Double, Table, Text, select

from core.billing.statements import Credit
from storage.db.schema import metadata

RETRY_S = 3600  # a call that is repeated across a month's end is still the same credit

credits = Table(
    "credits",
    metadata,
    Column("id", Text, primary_key=True),
    Column("month", Text, nullable=False),
    Column("advertiser", Text, nullable=False),
    Column("campaign", Text),
    Column("amount", BigInteger, nullable=False),
    Column("currency", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("made_at", Double, nullable=False),
    Column("made_by", Text, nullable=False),
)

_c = credits.c


def of_month(connection: Connection, month: str) -> list[Credit]:
    rows = connection.execute(select(credits).where(_c.month == month).order_by(_c.made_at, _c.id))
    return [Credit(**row) for row in rows.mappings()]


def any_given(connection: Connection, first: date | None, last: date | None, only: Mapping[str, str]) -> bool:
    """In the months that a period touches, and perhaps only for an advertiser or a campaign."""
    since, until = ((day or bound).isoformat()[:7] for day, bound in ((first, date.min), (last, date.max)))
    chosen = _c.month.between(since, until), *(_c[name] == value for name, value in only.items())
    return connection.scalar(select(_c.id).where(*chosen).limit(1)) is not None


def add(connection: Connection, credit: Credit) -> Credit:
    """The credit, or the earlier one that it repeats."""
    values = msgspec.structs.asdict(credit)
    same = (_c[name] == values[name] for name in ("advertiser", "campaign", "amount", "currency", "reason"))
    lately = (_c.month == credit.month) | _c.made_at.between(credit.made_at - RETRY_S, credit.made_at)
    if earlier := connection.execute(select(credits).where(*same, lately)).mappings().first():
        return Credit(**earlier)
    connection.execute(credits.insert().values(values))
    return credit


def withdraw(connection: Connection, id: str, open_month: str) -> bool:
    return bool(connection.execute(credits.delete().where(_c.id == id, _c.month >= open_month)).rowcount)
