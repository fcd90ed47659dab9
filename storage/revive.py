"""Reading a Revive Adserver's database, on MySQL, MariaDB or PostgreSQL, in one read-only transaction."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from typing import Any, TypeVar

import msgspec
from sqlalchemy import (
    ColumnElement,
    Connection,
    NullPool,
    Select,
    column,
    create_engine,
    func,
    inspect,
    make_url,
    select,
    table,
    text,
)
from sqlalchemy.exc import ArgumentError, DBAPIError

from core.common.connection_urls import ESCAPES
from core.common.errors import UserError
from core.revive.account import Account, Banner, Campaign, Client, Delivered, Rule, Zone

T = TypeVar("T")

CONNECT_S = 10

_MYSQL = "mysql+pymysql", "SET SESSION TRANSACTION READ ONLY"
_POSTGRES = "postgresql+psycopg", "SET TRANSACTION READ ONLY"
_SERVERS = {"mysql": _MYSQL, "mysqli": _MYSQL, "mariadb": _MYSQL}
_SERVERS |= {"postgresql": _POSTGRES, "postgres": _POSTGRES, "pgsql": _POSTGRES}
_LINKS = "ad_zone_assoc"
_NO_TIME = "0000-00-00 00:00:00"  # MySQL's
# MySQL's Latin-1 is Windows-1252, in which the five bytes that have no letter stand for themselves.
_AS_BYTES = {ord(bytes([n]).decode("cp1252", "ignore") or chr(n)): n for n in range(0x80, 0xA0)}


def _prefix(connection: Connection, given: str | None) -> str:
    names = set(inspect(connection).get_table_names())
    ends = (name.removesuffix(_LINKS) for name in names if name.endswith(_LINKS))
    found = sorted(prefix for prefix in ends if f"{prefix}banners" in names)
    if not found:
        raise UserError("That database has no tables of Revive's. Its name is in var/HOST.conf.php.")
    if given in found or (given is None and len(found) == 1):
        return given or found[0]
    raise UserError(
        f"Revive's tables there begin with {' or '.join(map(repr, found))}. Choose with --prefix."
    )


def _mended(value: object) -> object:
    """Older installations send UTF-8 over a connection in Latin-1, so that the database holds Ã¤ for ä."""
    if isinstance(value, str) and not value.isascii():
        with suppress(UnicodeError):
            return value.translate(_AS_BYTES).encode("latin-1").decode()
    return value


class _Tables:
    def __init__(self, connection: Connection, prefix: str) -> None:
        self._connection, self._prefix = connection, prefix

    def rows(self, name: str, order: str) -> Iterator[dict[str, Any]]:
        """Without their empty cells. Releases differ in their columns, so all are read."""
        query: Select[Any] = select(text("*")).select_from(table(self._prefix + name)).order_by(column(order))
        for row in self._connection.execute(query).mappings():
            yield {key: _mended(value) for key, value in row.items() if value not in (None, _NO_TIME)}

    def records(self, name: str, order: str, kind: type[T]) -> list[T]:
        return [msgspec.convert(row, kind, strict=False) for row in self.rows(name, order)]

    def rules(self, name: str, owner: str) -> dict[int, list[Rule]]:
        found = defaultdict(list)
        for row in self.rows(name, "executionorder"):
            found[row[owner]].append(msgspec.convert(row, Rule))
        return dict(found)

    def sums(self, name: str, key: str, *counts: str) -> dict[int, list[int]]:
        if not inspect(self._connection).has_table(self._prefix + name):  # a plugin makes the buckets
            return {}
        sums: list[ColumnElement[int]] = [func.coalesce(func.sum(column(count)), 0) for count in counts]
        query: Select[Any] = select(column(key)).select_from(table(self._prefix + name)).group_by(column(key))
        return {row[0]: list(map(int, row[1:])) for row in self._connection.execute(query.add_columns(*sums))}


def _delivered(tables: _Tables) -> dict[int, Delivered]:
    """The hourly statistics, and what waits in the buckets for Revive's next maintenance."""
    hourly = tables.sums("data_summary_ad_hourly", "ad_id", *Delivered._fields)
    for place, bucket in enumerate(("data_bkt_m", "data_bkt_c")):
        for id, [count] in tables.sums(bucket, "creative_id", "count").items():
            hourly.setdefault(id, list(Delivered()))[place] += count
    return {id: Delivered(*counts) for id, counts in hourly.items()}


def _timezones(tables: _Tables) -> dict[int, str]:
    """Each client's is its manager's, or else the administrator's."""
    ids = [
        row["preference_id"]
        for row in tables.rows("preferences", "preference_id")
        if row["preference_name"] == "timezone"
    ]
    chosen = (
        row for row in tables.rows("account_preference_assoc", "account_id") if row["preference_id"] in ids
    )
    of_account = {row["account_id"]: row["value"] for row in chosen if row.get("value")}
    admins = (
        row["account_id"] for row in tables.rows("accounts", "account_id") if row["account_type"] == "ADMIN"
    )
    usual = of_account.get(next(admins, None), "UTC")
    managers = {row["agencyid"]: row.get("account_id") for row in tables.rows("agency", "agencyid")}
    clients = tables.rows("clients", "clientid")
    return {row["clientid"]: of_account.get(managers.get(row["agencyid"]), usual) for row in clients}


def _account(tables: _Tables) -> Account:
    links = defaultdict(list)
    for row in tables.rows(_LINKS, "zone_id"):
        links[row.get("ad_id", 0)].append(row.get("zone_id", 0))
    suspended = {row["agencyid"] for row in tables.rows("agency", "agencyid") if row.get("status")}
    clients = (
        row | {"suspended": row["agencyid"] in suspended} for row in tables.rows("clients", "clientid")
    )
    return Account(
        clients=[msgspec.convert(row, Client, strict=False) for row in clients],
        campaigns=tables.records("campaigns", "campaignid", Campaign),
        banners=tables.records("banners", "bannerid", Banner),
        zones=tables.records("zones", "zoneid", Zone),
        timezones=_timezones(tables),
        links=dict(links),
        rules=tables.rules("acls", "bannerid"),
        delivered=_delivered(tables),
        rule_sets=tables.rules("acls_channel", "channelid"),
        images={row["filename"]: bytes(row["contents"]) for row in tables.rows("images", "filename")},
    )


def read_account(address: str, prefix: str | None = None) -> Account:
    """No error quotes the address, which holds a password."""
    try:
        url = make_url(address)
        driver, read_only = _SERVERS[url.get_backend_name().lower()]
        if not url.database or "@" in (url.host or ""):
            raise ValueError
    except (ArgumentError, ValueError, KeyError):
        like = "mysql://user:password@host/name or postgresql://user:password@host/name"
        raise UserError(f"Give Revive's database like {like}. {ESCAPES}") from None
    if driver == _POSTGRES[0] and not find_spec("psycopg"):
        raise UserError('PostgreSQL needs the cluster extra. In the clone, run: pip install ".[cluster]"')
    options = {"connect_args": {"connect_timeout": CONNECT_S}, "isolation_level": "REPEATABLE READ"}
    engine = create_engine(url.set(drivername=driver), poolclass=NullPool, **options)
    try:
        with engine.connect() as connection:
            connection.exec_driver_sql(read_only)
            return _account(_Tables(connection, _prefix(connection, prefix)))
    except DBAPIError as error:
        raise UserError(
            f"Revive's database can't be read: {error.orig.args[-1] if error.orig else ''}"
        ) from None
    except (msgspec.ValidationError, KeyError) as error:
        raise UserError(
            f"These tables are not as Revive 4 to 6 have them: {error}. Upgrade Revive."
        ) from None
