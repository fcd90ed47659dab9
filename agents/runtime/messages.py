"""What travels over the bus. Any of it may be lost: the database is the truth, and this is the doorbell."""

from enum import StrEnum
from typing import Any

import msgspec

from agents.runtime.calls import Call

HEARTBEATS = "heartbeats"


class News(StrEnum):
    """Something new is in the database. Each value is also the subject that its `Wake` is sent to."""

    WANTED = "news.wanted"  # pages to fetch
    FETCHES = "news.fetches"
    DOCUMENTS = "news.documents"
    TOPICS = "news.topics"
    PAGE_VIEWS = "news.page_views"
    AD_EVENTS = "news.ad_events"
    SESSIONS = "news.sessions"
    AD_SESSIONS = "news.ad_sessions"
    PATTERNS = "news.patterns"
    RESPONSE = "news.response"  # D1's models
    PANEL = "news.panel"
    RULES = "news.rules"


def instance_of(node: str, process: str) -> str:
    """The subject that reaches one process on one node."""
    return f"at.{node}.{process}"


class Wake(msgspec.Struct, frozen=True, tag=True):
    pass


class Heartbeat(msgspec.Struct, frozen=True, tag=True):
    agent: str
    instance: str
    pid: int
    busy: bool
    trouble: str | None  # why the agent's work is failing now
    errors: list[str]
    gauges: dict[str, Any]


class Request(msgspec.Struct, frozen=True, tag=True):
    """Sent to an agent's name or to one instance, again and again until it is answered."""

    id: str
    reply_to: str
    call: Call


class Reply(msgspec.Struct, frozen=True, tag=True):
    id: str
    result: Any = None
    error: str | None = None


Message = Wake | Heartbeat | Request | Reply
