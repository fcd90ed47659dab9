"""The keys with which advertisers report orders. Only their hashes are kept."""

import hashlib
import secrets

from sqlalchemy import Column, Connection, LargeBinary, Table, Text, select

from storage.db.schema import metadata, upsert

advertiser_keys = Table(
    "advertiser_keys",
    metadata,
    Column("advertiser", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
)


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()


def issue(connection: Connection, advertiser: str) -> str:
    """A new key, which replaces the advertiser's old one."""
    key = secrets.token_urlsafe(32)
    row = upsert(advertiser_keys).values(advertiser=advertiser, digest=_digest(key))
    connection.execute(
        row.on_conflict_do_update(index_elements=["advertiser"], set_={"digest": _digest(key)})
    )
    return key


def owner(connection: Connection, key: str) -> str | None:
    c = advertiser_keys.c
    advertiser: str | None = connection.scalar(select(c.advertiser).where(c.digest == _digest(key)))
    return advertiser


def exists(connection: Connection, advertiser: str) -> bool:
    c = advertiser_keys.c
    return connection.scalar(select(c.advertiser).where(c.advertiser == advertiser)) is not None
