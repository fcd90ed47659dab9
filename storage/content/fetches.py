"""The log from W1 to W2: pages that are new, have changed or are gone. W2 deletes what it has read."""

import zlib
from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import BigInteger, Boolean, Column, Connection, LargeBinary, Row, Text

from storage.db.schema import log_table
from storage.db.work_queue import Log

fetches = log_table(
    "fetches",
    Column("page", BigInteger, nullable=False),
    Column("url", Text, nullable=False),
    Column("on_site", Boolean, nullable=False),
    Column("content_type", Text, nullable=False),
    Column("body", LargeBinary),
    Column("alias_of", BigInteger),
)


class Fetch(msgspec.Struct, frozen=True, kw_only=True):
    """The latest word on a page: its HTML, or the page that it is another name for, or neither if gone."""

    page: int
    url: str
    on_site: bool  # false for a page that is only an ad's landing page
    content_type: str = ""
    deflated: bytes | None = None  # the body after `zlib.compress`
    alias_of: int | None = None

    @property
    def body(self) -> bytes | None:
        return None if self.deflated is None else zlib.decompress(self.deflated)


def _decode(row: Row[Any]) -> Fetch:
    return Fetch(**dict(zip(Fetch.__struct_fields__, row[1:], strict=True)))


LOG = Log(fetches, _decode)


def append(connection: Connection, fetched: Sequence[Fetch]) -> None:
    if fetched:
        names = fetches.columns.keys()[1:]
        rows = [dict(zip(names, msgspec.structs.astuple(fetch), strict=True)) for fetch in fetched]
        connection.execute(fetches.insert(), rows)


def discard_read(connection: Connection, consumer: str) -> None:
    connection.execute(fetches.delete().where(fetches.c.id <= LOG.position(connection, consumer)))
