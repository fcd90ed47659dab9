"""The ad that each recipient of a newsletter was given. A recipient is known only by keyed hashes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, Double, Index, LargeBinary, Table, Text, select

from core.billing.tokens import TrackingToken
from storage.db.codec import pack, unpack
from storage.db.database import Database
from storage.db.schema import Id, chunked, metadata, partial_index, upsert

mailed_ads = Table(
    "mailed_ads",
    metadata,
    Column("copy", Id, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("token", LargeBinary),
    Column("campaign", Text, nullable=False),
    Column("image", Text, nullable=False),
    Column("recipient", BigInteger),
    Index(None, "at"),
    partial_index("recipient", where="recipient IS NOT NULL"),
)

_c = mailed_ads.c


class MailedAd(NamedTuple):
    copy: int  # a hash of the placement, the issue and the recipient
    at: float
    token: TrackingToken | None = None  # None if there was no ad to give
    campaign: str = ""
    image: str = ""
    recipient: int | None = None  # the same in all issues, so it is kept only where a cap needs it


def find(connection: Connection, copies: Iterable[int]) -> dict[int, MailedAd]:
    return {
        copy: MailedAd(copy, at, unpack(token, TrackingToken) if token else None, *rest)
        for some in chunked(copies)
        for copy, at, token, *rest in connection.execute(select(mailed_ads).where(_c.copy.in_(some)))
    }


def keep_first(connection: Connection, ads: Sequence[tuple[MailedAd, float]]) -> dict[int, MailedAd]:
    """Store each ad, unless its copy has had one since the time beside it. Returns those that stand."""
    standing, changed = find(connection, (ad.copy for ad, _ in ads)), {}
    for ad, since in ads:
        if not ((old := standing.get(ad.copy)) and old.token and old.at >= since):
            standing[ad.copy] = ad
            changed[ad.copy] = ad._asdict() | {"token": pack(ad.token) if ad.token else None}
    if changed:
        insert = upsert(mailed_ads)
        anew = {name: insert.excluded[name] for name in MailedAd._fields[1:]}
        connection.execute(
            insert.on_conflict_do_update(index_elements=["copy"], set_=anew), list(changed.values())
        )
    return standing


def times_given(connection: Connection, recipient: int) -> dict[str, list[float]]:
    """By capped campaign, oldest first."""
    times = defaultdict[str, list[float]](list)
    query = select(_c.campaign, _c.at).where(_c.recipient == recipient).order_by(_c.at)
    for campaign, at in connection.execute(query):
        times[campaign].append(at)
    return dict(times)


def expire(database: Database, before: float, after: float, limit: int) -> bool:
    """Delete some that are outside these times, and say whether there were any."""
    with database.read() as connection:
        copies = connection.scalars(
            select(_c.copy).where((_c.at < before) | (_c.at > after)).limit(limit)
        ).all()
    if copies:
        with database.write() as connection:
            connection.execute(mailed_ads.delete().where(_c.copy.in_(copies)))
    return bool(copies)
