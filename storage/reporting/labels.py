"""What each topic and pattern stood for. Reports name them long after a clustering has dropped them."""

from collections.abc import Mapping
from typing import Literal

from sqlalchemy import Column, Connection, Table, Text, select

from storage.db.prepared import replacing
from storage.db.schema import metadata

Labelled = Literal["topic", "pattern"]

labels = Table(
    "labels",
    metadata,
    Column("dimension", Text, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("words", Text, nullable=False),
)

_KEEP = replacing(labels, "words")


def keep(connection: Connection, dimension: Labelled, words: Mapping[int, str]) -> None:
    _KEEP.many(connection, [(dimension, str(id), text) for id, text in words.items() if text])


def of(connection: Connection, dimension: Labelled) -> dict[str, str]:
    query = select(labels.c.value, labels.c.words).where(labels.c.dimension == dimension)
    return {row.value: row.words for row in connection.execute(query)}
