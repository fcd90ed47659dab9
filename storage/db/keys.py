"""The installation's secrets. They live in the database, so that a backup carries them."""

import secrets

from sqlalchemy import Column, Connection, Integer, LargeBinary, Table, Text, select

from storage.db.schema import metadata, upsert

keys = Table(
    "keys",
    metadata,
    Column("purpose", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("secret", LargeBinary, nullable=False),
)


def create_missing(connection: Connection) -> None:
    rows = [{"purpose": p, "number": 1, "secret": secrets.token_bytes(32)} for p in ("hashing", "signing")]
    connection.execute(upsert(keys).on_conflict_do_nothing(), rows)


def mark_restore(connection: Connection) -> None:
    """A new mark, by which a process that slept through the restore knows that its memory is of no use."""
    connection.execute(keys.delete().where(keys.c.purpose == "restore"))
    connection.execute(keys.insert().values(purpose="restore", number=1, secret=secrets.token_bytes(16)))


def hashing_key(connection: Connection) -> bytes:
    """Keys the hashes of visitor ids, addresses, order ids and log lines. It never changes."""
    return bytes(connection.execute(select(keys.c.secret).where(keys.c.purpose == "hashing")).scalar_one())


def signing_keys(connection: Connection) -> dict[int, bytes]:
    """By number. The highest signs new tokens, and all of them verify."""
    rows = connection.execute(select(keys.c.number, keys.c.secret).where(keys.c.purpose == "signing"))
    return {row.number: row.secret for row in rows}
