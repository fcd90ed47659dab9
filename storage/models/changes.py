"""Telling in one query whether anything that a snapshot is made of has changed."""

from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from storage.campaigns.rules import rule_versions
from storage.content.documents import documents
from storage.db.blobs import blobs
from storage.db.prepared import Prepared, is_among
from storage.models.clicks import CLICK_MODEL
from storage.models.concepts import CONTENT
from storage.models.patterns import RESPONSE
from storage.models.plan import PLAN

_MODELS = [each.name for each in (CONTENT, RESPONSE, CLICK_MODEL, PLAN)]
_MARK = Prepared(
    select(
        select(func.sum(blobs.c.version)).where(is_among(blobs.c.name)).scalar_subquery(),
        select(func.max(rule_versions.c.version)).scalar_subquery(),
        select(func.max(documents.c.id)).scalar_subquery(),
    )
)


def mark(connection: Connection) -> Sequence[object]:
    """It differs after each new model, plan, version of the rules or page."""
    return _MARK.among(connection, _MODELS)
