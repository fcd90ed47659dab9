"""Who may use the admin port: named tokens, login codes, sessions and advertisers' links.

Only hashes are kept. Each secret is 256 random bits, so a quick hash is enough.
"""

import hashlib
import secrets
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from sqlalchemy import Boolean, Column, Connection, Double, LargeBinary, Table, Text, select

from core.common.clock import SKEW_S
from storage.billing.advertiser_keys import advertiser_keys
from storage.db.schema import chunked, metadata, upsert

Kind = Literal["code", "session"]

access_tokens = Table(
    "access_tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("admin", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("created_by", Text, nullable=False),
)

# A code or a session stands for a token, and is worth nothing once that token is gone.
logins = Table(
    "logins",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("token", LargeBinary, nullable=False),
    Column("expires_at", Double, nullable=False),
)

share_links = Table(
    "share_links",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("advertiser", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("created_by", Text, nullable=False),
)

_GRANTS = (access_tokens, share_links, advertiser_keys)


class User(NamedTuple):
    name: str
    admin: bool


def digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def _new_secret() -> str:
    return secrets.token_hex(32)  # no leading dash for a command line to take for an option


def _listed(connection: Connection, table: Table) -> list[dict[str, Any]]:
    query = select(*(column for column in table.c if column.name != "digest")).order_by(table.c.created_at)
    return [dict(row) for row in connection.execute(query).mappings()]


def add_token(connection: Connection, user: User, by: str, now: float) -> str | None:
    """None if the name is taken."""
    secret = _new_secret()
    row = upsert(access_tokens).values(**user._asdict(), digest=digest(secret), created_at=now, created_by=by)
    connection.execute(row.on_conflict_do_nothing())  # RETURNING would need SQLite 3.35
    added = select(access_tokens.c.name).where(access_tokens.c.digest == digest(secret))
    return secret if connection.scalar(added) else None


def tokens(connection: Connection) -> list[dict[str, Any]]:
    return _listed(connection, access_tokens)


def token_named(connection: Connection, name: str) -> bytes | None:
    c = access_tokens.c
    token: bytes | None = connection.scalar(select(c.digest).where(c.name == name))
    return token


def holder(connection: Connection, token: bytes) -> User | None:
    c = access_tokens.c
    row = connection.execute(select(c.name, c.admin).where(c.digest == token)).first()
    return User(*row) if row else None


def revoke_token(connection: Connection, name: str) -> bool:
    return bool(connection.execute(access_tokens.delete().where(access_tokens.c.name == name)).rowcount)


def add_login(connection: Connection, kind: Kind, token: bytes, now: float, lifetime_s: float) -> str:
    secret = _new_secret()
    connection.execute(logins.delete().where(logins.c.expires_at <= now))
    row = {"digest": digest(secret), "kind": kind, "token": token, "expires_at": now + lifetime_s}
    connection.execute(logins.insert().values(row))
    return secret


def token_behind(
    connection: Connection, kind: Kind, secret: str, now: float, lifetime_s: float
) -> bytes | None:
    """One that was made while the clock was ahead must not last until that date."""
    c = logins.c
    is_current = c.expires_at > now, c.expires_at <= now + lifetime_s + SKEW_S
    query = select(c.token).where(c.digest == digest(secret), c.kind == kind, *is_current)
    token: bytes | None = connection.scalar(query)
    return token


def end_login(connection: Connection, secret: str) -> bool:
    return bool(connection.execute(logins.delete().where(logins.c.digest == digest(secret))).rowcount)


def add_link(connection: Connection, advertiser: str, by: str, now: float) -> tuple[str, str]:
    """The link's public id, and its secret."""
    id, secret = secrets.token_hex(6), _new_secret()
    row = {"id": id, "digest": digest(secret), "advertiser": advertiser, "created_at": now, "created_by": by}
    connection.execute(share_links.insert().values(row))
    return id, secret


def links(connection: Connection) -> list[dict[str, Any]]:
    return _listed(connection, share_links)


def linked_advertiser(connection: Connection, secret: str) -> str | None:
    c = share_links.c
    advertiser: str | None = connection.scalar(select(c.advertiser).where(c.digest == digest(secret)))
    return advertiser


def revoke_link(connection: Connection, id: str) -> bool:
    return bool(connection.execute(share_links.delete().where(share_links.c.id == id)).rowcount)


def granted(connection: Connection) -> set[bytes]:
    """The digest of every token, link and order key."""
    return {each for table in _GRANTS for each in connection.scalars(select(table.c.digest))}


def keep_only(connection: Connection, digests: Collection[bytes]) -> None:
    """Revoke every other token, link and order key, and log everyone out."""
    connection.execute(logins.delete())
    for chunk in chunked(granted(connection).difference(digests)):
        for table in _GRANTS:
            connection.execute(table.delete().where(table.c.digest.in_(chunk)))
