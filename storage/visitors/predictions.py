"""Agent D3's model, a note of its last training, and what it predicts of each consenting visitor."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import msgspec
from sqlalchemy import Column, Connection, LargeBinary, Table, UniqueConstraint, func, select

from core.audience.model import AudienceModel
from core.audience.prediction import NO_PREDICTION, Prediction
from core.common.events import Kind
from storage.billing.billing_terms import billing_terms
from storage.db.blobs import Blob
from storage.db.codec import pack, unpack
from storage.db.schema import chunked, log_table, metadata
from storage.db.work_queue import Log
from storage.events import page_views
from storage.events.ad_events import ad_events
from storage.visitors import stale, visitors
from storage.visitors.panel import members


class Trained(msgspec.Struct, frozen=True):
    model: AudienceModel | None


class Training(msgspec.Struct, frozen=True, kw_only=True):
    """Enough about the published model to describe it and to tell whether it is stale, without loading it."""

    inputs: int = 0  # a fingerprint; 0 with no panel
    at: float | None = None
    problem: str = ""  # why there is no model
    classes: dict[str, dict[str, int]] = {}  # members, by attribute and class
    sizes: dict[str, int] = {}
    removed: dict[str, int] = {}
    notes: list[str] = []


MODEL = Blob("audience", Trained)

trainings = Table("audience_trainings", metadata, Column("record", LargeBinary, nullable=False))

# A changed prediction gets a new row, so that Agent M can follow the changes.
predictions = log_table(
    "predictions",
    visitors.owner_column(),
    Column("record", LargeBinary, nullable=False),
    UniqueConstraint("visitor"),
)

LOG: Log[tuple[int, Prediction]] = Log(predictions, lambda row: (row.visitor, unpack(row.record, Prediction)))

_views = page_views.page_views.c


def last_training(connection: Connection) -> Training:
    record = connection.scalar(select(trainings.c.record))
    return unpack(record, Training) if record else Training()


def note_training(connection: Connection, training: Training) -> None:
    connection.execute(trainings.delete())
    connection.execute(trainings.insert(), {"record": pack(training)})


def load(connection: Connection, visitor: int) -> Prediction:
    record = connection.scalar(select(predictions.c.record).where(predictions.c.visitor == visitor))
    return unpack(record, Prediction) if record else NO_PREDICTION


def of_visitors(connection: Connection, who: Iterable[int]) -> dict[int, Prediction]:
    queries = (select(predictions).where(predictions.c.visitor.in_(some)) for some in chunked(who))
    return dict(LOG.decode(row) for query in queries for row in connection.execute(query))


def save(connection: Connection, made: Mapping[int, Prediction]) -> None:
    """A visitor who was forgotten meanwhile gets none."""
    if present := visitors.existing(connection, made):
        connection.execute(predictions.delete().where(predictions.c.visitor.in_(present)))
        connection.execute(predictions.insert(), [{"visitor": v, "record": pack(made[v])} for v in present])


def count(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(predictions.c.record != pack(NO_PREDICTION))) or 0


def newest(connection: Connection, limit: int) -> dict[int, Prediction]:
    return dict(
        map(
            LOG.decode, connection.execute(select(predictions).order_by(predictions.c.id.desc()).limit(limit))
        )
    )


def mark_all_stale(connection: Connection) -> None:
    connection.execute(
        stale.PREDICTIONS.log.table.insert().from_select(["visitor"], select(predictions.c.visitor))
    )


def pages_read(connection: Connection, who: Iterable[int]) -> Mapping[int, Counter[int]]:
    """Each visitor's consented views by page, as far as Agent P2 has taken out the sensitive ones."""
    screened = _views.id <= page_views.LOG.position(connection, "P2")
    query = select(_views.visitor, _views.page, func.count()).where(_views.consented, screened)
    read: dict[int, Counter[int]] = defaultdict(Counter)
    for some in chunked(who):
        theirs = query.where(_views.visitor.in_(some)).group_by(_views.visitor, _views.page)
        for visitor, page, views in connection.execute(theirs):
            read[visitor][page] = views
    return read


def count_members_views(connection: Connection) -> int:
    screened = _views.id <= page_views.LOG.position(connection, "P2")
    theirs = _views.visitor.in_(select(members.c.visitor))
    return connection.scalar(select(func.count()).where(theirs, _views.consented, screened)) or 0


def campaigns_seen(connection: Connection, who: Iterable[int]) -> list[tuple[int, str]]:
    """Each visitor with each campaign that they were shown."""
    query = (
        select(ad_events.c.visitor, billing_terms.c.campaign)
        .distinct()
        .where(ad_events.c.offer == billing_terms.c.id, ad_events.c.kind == Kind.IMPRESSION)
    )
    queries = (query.where(ad_events.c.visitor.in_(some)) for some in chunked(who))
    return [(visitor, campaign) for each in queries for visitor, campaign in connection.execute(each)]
