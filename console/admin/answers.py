"""The keys of answers that a script can rely on, for the OpenAPI description. An answer may hold more."""

from typing import Any, TypedDict

from console.admin.forecast import Forecasts
from core.delivery.rules import Campaign


class Process(TypedDict):
    name: str
    state: str
    pid: int | None
    restarts: int


class Agent(Process):
    backlog: int
    busy: bool
    trouble: str | None


class Status(TypedDict):
    agents: list[Agent]
    services: list[Process]
    problems: list[str]


class RulesChanged(TypedDict):
    version: int
    changes: dict[str, list[str]]
    warnings: list[str]
    dry_run: bool
    diff: str


class CurrentRules(TypedDict):
    version: int
    campaigns: list[Campaign]
    paused: list[str]
    yaml: str


class Entry(TypedDict):
    made_at: float
    author: str
    action: str


class Version(Entry):
    version: int
    changes: dict[str, list[str]]


class Change(Entry):
    details: dict[str, Any]


class Figures(TypedDict):
    requests: int
    impressions: int
    clicks: int
    ctr: float | None
    conversions: int
    spend: float
    spend_millionths: int
    reach: int
    rejected: dict[str, int]


class Report(TypedDict):
    by: list[str]
    currency: str
    timezone: str
    rows: list[Figures]
    totals: Figures
    notes: list[str]


class Statement(TypedDict):
    advertiser: str
    month: str
    closed: bool
    currency: str
    lines: list[dict[str, Any]]
    total: float


class Topic(TypedDict):
    id: int
    keywords: list[str]
    pages: list[str]


class ExplainedAd(TypedDict):
    id: str
    campaign: str
    score: float
    signals: dict[str, float]
    click_rate: float
    excluded_by: list[str]


class Grant(TypedDict):
    created_at: float
    created_by: str


class NamedToken(Grant):
    name: str
    admin: bool


class SharedLink(Grant):
    id: str
    advertiser: str


# A type, or the types of a few keys.
ANSWERS: dict[str, type | dict[str, Any]] = {
    "status": Status,
    "inspect": Agent,
    "agent/pause": {"agent": str, "state": str},
    "agent/restart": {"agent": str, "state": str},
    "rules": CurrentRules,
    "rules/apply": RulesChanged,
    "rules/rollback": RulesChanged,
    "rules/pause": RulesChanged,
    "rules/history": {"versions": list[Version]},
    "images": {"image": str, "url": str},
    "advertiser/key": {"advertiser": str, "key": str},
    "conversions": {"orders": int, "refunds": int, "rejected": dict[str, int]},
    "forecast": Forecasts,
    "report": Report,
    "statement": Statement,
    "crawl": {"pages": int},
    "import": {"records": int, "page_views": int, "rejected": int},
    "mine": {"pages": int, "topics": int, "patterns": int},
    "topics": {"topics": list[Topic]},
    "patterns": {"patterns": list[dict[str, Any]]},
    "explain": {"url": str, "mode": str, "policy": str, "ads": list[ExplainedAd]},
    "visitor/export": {"page_views": list[dict[str, Any]], "ad_events": list[dict[str, Any]]},
    "visitor/forget": {"forgotten": bool, "was_known": bool},
    "login": {"url": str, "expires_in_s": int},
    "tokens": {"tokens": list[NamedToken]},
    "tokens/create": {"name": str, "admin": bool, "token": str},
    "tokens/revoke": {"revoked": str},
    "links": {"links": list[SharedLink]},
    "links/create": {"id": str, "advertiser": str, "url": str},
    "links/revoke": {"revoked": str},
    "audit": {"changes": list[Change]},
}
