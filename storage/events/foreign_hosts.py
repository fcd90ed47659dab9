"""The hosts of pages that asked for ads and are on none of the sites, in case one is the publisher's own."""

from collections.abc import Mapping

from sqlalchemy import BigInteger, Column, Connection, Integer, Table, Text, func, select, tuple_

from storage.db.schema import metadata, upsert

MAX_ROWS = 200  # the rarest give way

foreign_hosts = Table(
    "foreign_hosts",
    metadata,
    Column("day", Integer, primary_key=True),
    Column("host", Text, primary_key=True),
    Column("ads", BigInteger, nullable=False),
)

_c = foreign_hosts.c


def _day(at: float) -> int:
    return int(at // 86_400)


def add(connection: Connection, ads: Mapping[str, int], now: float) -> None:
    day, insert = _day(now), upsert(foreign_hosts)
    connection.execute(
        insert.on_conflict_do_update(
            index_elements=["day", "host"], set_={"ads": _c.ads + insert.excluded.ads}
        ),
        [{"day": day, "host": host, "ads": count} for host, count in ads.items()],
    )
    kept = select(_c.day, _c.host).where(_c.day.between(day - 1, day)).order_by(_c.ads.desc()).limit(MAX_ROWS)
    connection.execute(foreign_hosts.delete().where(tuple_(_c.day, _c.host).not_in(kept)))


def commonest_first(connection: Connection, now: float) -> list[tuple[str, int]]:
    """Each host, with the ads that it asked for today and yesterday."""
    total, recent = func.sum(_c.ads), _c.day.between(_day(now) - 1, _day(now))
    query = select(_c.host, total).where(recent).group_by(_c.host).order_by(total.desc(), _c.host)
    return [(host, int(ads)) for host, ads in connection.execute(query)]
