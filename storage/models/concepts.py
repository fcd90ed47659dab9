"""The concept space that W3 publishes, and a note of what it was built from."""

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Table, Text, select

from core.content.ads import AdVectors
from core.content.space import ContentModel
from storage.db.blobs import Blob
from storage.db.schema import metadata

AdText = tuple[str, str, tuple[str, ...], str]  # an ad's title, text, keywords and URL


class AdReadings(msgspec.Struct, frozen=True):
    """The ads that were live when W3 last read them, a row for each."""

    content_version: int
    settings: int  # a fingerprint
    texts: list[AdText]
    landings: list[int]  # the pages' ids
    vectors: AdVectors
    position: int = 0  # in the log of documents. Later changes to landing pages are not in it


CONTENT = Blob("content", ContentModel)
AD_READINGS = Blob("ad-readings", AdReadings)
ADS_CHECKED = Blob("ads-checked", int)  # a fingerprint of what the readings were last found right for

clusterings = Table(
    "topic_clusterings",
    metadata,
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("pages", BigInteger, nullable=False),
    Column("topics", BigInteger, nullable=False),
    Column("settings", Text, nullable=False),
)


class TopicRun(msgspec.Struct, frozen=True):
    """Enough about the published model to tell whether it is stale, without loading it."""

    position: int = 0
    pages: int = 0
    topics: int = 0
    settings: str = ""


def last_clustering(connection: Connection) -> TopicRun:
    row = connection.execute(select(clusterings)).first()
    return TopicRun(*row) if row else TopicRun()


def note_clustering(connection: Connection, clustering: TopicRun) -> None:
    connection.execute(clusterings.delete())
    connection.execute(clusterings.insert(), msgspec.structs.asdict(clustering))
