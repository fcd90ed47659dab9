"""A copy of each closed month in a file of its own, so that statements outlive the database."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
from sqlalchemy import Connection, select

from core.billing.statements import Credit, Particulars
from core.campaigns.terms import BillingTerms
from core.common.ids import stable_id
from storage.billing import billing_terms, credits, months, particulars
from storage.billing.ledger import closed_months, ledger
from storage.billing.months import Closing
from storage.db import keys

FOLDER = "statements"


class ClosedMonth(msgspec.Struct, frozen=True):
    """All that a month's statements are made from. Money is in millionths."""

    closing: Closing
    lines: list[dict[str, int]]
    billing_terms: dict[int, BillingTerms]
    credits: list[Credit] = []
    particulars: Particulars | None = None


def from_database(connection: Connection, closing: Closing) -> ClosedMonth:
    query = select(*(column for column in ledger.c if column is not ledger.c.month))
    rows = connection.execute(query.where(ledger.c.month == closing.month).order_by(ledger.c.offer))
    lines = [dict(row) for row in rows.mappings()]
    terms, month = billing_terms.by_id(connection, (line["offer"] for line in lines)), closing.month
    return ClosedMonth(
        closing, lines, terms, credits.of_month(connection, month), particulars.stored(connection, month)
    )


def put(connection: Connection, closed: ClosedMonth) -> None:
    """In place of whatever the database holds for that month."""
    month = closed.closing.month
    billing_terms.add_by_id(connection, closed.billing_terms)
    for table in (ledger, closed_months, credits.credits):
        connection.execute(table.delete().where(table.c.month == month))
    connection.execute(closed_months.insert().values(closed.closing._asdict()))
    if closed.lines:
        connection.execute(ledger.insert(), [line | {"month": month} for line in closed.lines])
    for credit in closed.credits:
        connection.execute(credits.credits.delete().where(credits.credits.c.id == credit.id))
        connection.execute(credits.credits.insert().values(msgspec.structs.asdict(credit)))
    particulars.store(connection, month, closed.particulars)


def _site(connection: Connection) -> str:
    """Tells this site's files from those of another that has lived in the same home."""
    return f"{stable_id(FOLDER, key=keys.hashing_key(connection)):016x}"


def _files(connection: Connection, home: Path) -> list[Path]:
    return sorted((home / FOLDER).glob(f"*.{_site(connection)}.json"))


def _read(file: Path) -> ClosedMonth | None:
    try:
        return msgspec.json.decode(file.read_bytes(), type=ClosedMonth)
    except (OSError, msgspec.DecodeError):
        return None


def read_all(connection: Connection, home: Path) -> Iterator[tuple[Path, ClosedMonth | None]]:
    """This site's files, with None for one that is damaged."""
    return ((file, _read(file)) for file in _files(connection, home))


def _write(file: Path, closed: ClosedMonth) -> None:
    file.parent.mkdir(exist_ok=True)
    draft = file.with_suffix(".new")
    with draft.open("wb") as opened:
        opened.write(msgspec.json.format(msgspec.json.encode(closed)))
        opened.flush()
        os.fsync(opened.fileno())
    draft.replace(file)


def keep(connection: Connection, home: Path, now: float) -> None:
    """Write the files that are missing, and drop those of months that were reopened.

    A file is never written over: a month that closes again, as in a database that was rolled back by other
    means, gets a second one.
    """
    site, closings = _site(connection), months.closings(connection).values()
    wanted = {home / FOLDER / f"{c.month}.{int(c.closed_at or 0)}.{site}.json": c for c in closings}
    for file, closing in wanted.items():
        if not file.exists():
            _write(file, from_database(connection, closing))
    for file in set(_files(connection, home)) - wanted.keys():
        if (closed := _read(file)) and closed.closing.is_early(now):
            file.unlink()
