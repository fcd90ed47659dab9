"""The keys of answers that a script can rely on, for the OpenAPI description. An answer may hold more."""

from typing import Any, Literal, TypedDict

from console.admin.forecast import Forecasts
from console.admin.health import Concern
from core.campaigns.rules import Campaign, Policy, Pricing
from core.planning.progress import Progress, State


class Process(TypedDict):
    name: str
    state: str
    pid: int | None
    restarts: int


class Agent(Process):
    backlog: int
    busy: bool
    trouble: str | None


class Node(TypedDict):
    name: str
    state: Literal["running", "silent", "unknown"]
    processes: list[Process]


class Status(TypedDict):
    agents: list[Agent]
    nodes: list[Node]
    services: list[Process]
    problems: list[str]
    warnings: list[str]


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


class Standing(TypedDict):
    id: str
    advertiser: str
    pricing: Pricing | None
    currency: str
    ads: int
    paused: bool
    state: State
    progress: Progress | None
    impressions: int
    clicks: int
    ctr: float | None
    spend: float


class CampaignInFull(Standing):
    version: int
    rules: Campaign
    warnings: list[str]


class SuitedPage(TypedDict):
    url: str
    similarity: float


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


class Minute(TypedDict):
    began_at: int
    impressions: int
    clicks: int
    spend: float


class Statement(TypedDict):
    advertiser: str
    month: str
    closed: bool
    currency: str
    lines: list[dict[str, Any]]
    total: float  # of the lines in `currency`
    totals: dict[str, float]  # by currency


class Topic(TypedDict):
    id: int
    keywords: list[str]
    pages: list[str]


class ExplainedAd(TypedDict):
    id: str
    campaign: str
    score: float
    signals: dict[str, float]
    base: float | None
    click_rate: float
    excluded_by: list[str]


class Interval(TypedDict):
    low: float
    high: float


class Lift(Interval):
    estimate: float


class Share(Interval):
    share: float


class ExperimentRun(TypedDict):
    run: int
    id: str
    started_at: float
    ended_at: float | None


class ArmResult(TypedDict):
    id: str
    policy: Policy
    share: float
    units: int
    impressions: int
    clicks: int
    spend: float
    ctr: float | None
    ecpm: float | None
    lift: dict[str, Lift | None]
    verdict: str


class ExperimentResults(TypedDict):
    experiment: ExperimentRun | None
    summary: str
    winner: str | None
    arms: list[ArmResult]
    runs: list[ExperimentRun]


class AudienceGroup(TypedDict):
    by: Literal["all", "site", "section", "topic", "campaign"]
    name: str
    visitors: int
    shares: dict[str, dict[str, Share]]  # by attribute and class


class Audience(TypedDict):
    attributes: list[str]
    groups: list[AudienceGroup]
    hidden: int
    least_group: int
    simulated: bool
    notes: list[str]


class Demographics(TypedDict):
    user: str
    likeliest: dict[str, str]
    probabilities: dict[str, dict[str, float]]
    likely_minor: bool


class BadLine(TypedDict):
    line: int
    cause: str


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
    "agent/pause": {"agent": str, "state": str, "warnings": list[str]},
    "agent/restart": {"agent": str, "state": str},
    "stop": {"stopped": bool},
    "attention": {"concerns": list[Concern]},
    "checklist": {"steps": dict[str, bool], "sites": list[str], "pages": int, "tag": str},
    "campaigns": {"version": int, "campaigns": list[Standing]},
    "campaign": CampaignInFull,
    "campaign/pages": {"pages": list[SuitedPage]},
    "rules": CurrentRules,
    "rules/save": RulesChanged,
    "rules/diff": {"changes": dict[str, list[str]], "diff": str},
    "rules/apply": RulesChanged,
    "rules/rollback": RulesChanged,
    "rules/pause": RulesChanged,
    "rules/history": {"versions": list[Version]},
    "images": {"image": str, "size": str, "url": str},
    "advertiser/key": {"advertiser": str, "key": str},
    "conversions": {"orders": int, "refunds": int, "rejected": dict[str, int]},
    "forecast": Forecasts,
    "report": Report,
    "report/minutes": {"rows": list[Minute]},
    "statement": Statement,
    "experiment": ExperimentResults,
    "crawl": {"pages": int},
    "import": {"records": int, "page_views": int, "rejected": int},
    "import/pages": {"pages": int, "gone": int, "problems": list[BadLine]},
    "mine": {"pages": int, "topics": int, "patterns": int},
    "topics": {"topics": list[Topic]},
    "patterns": {"patterns": list[dict[str, Any]]},
    "explain": {"url": str, "mode": str, "policy": str, "ads": list[ExplainedAd]},
    "audience/import": {"users": int, "notes": list[str]},
    "audience/train": {"panel": int, "classes": dict[str, dict[str, int]], "notes": list[str]},
    "audience/predict": {"predictions": list[Demographics]},
    "audience/report": Audience,
    "audience/sites": {"columns": list[str], "sites": list[dict[str, str]]},
    "audience/clear": {"cleared": bool},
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
    "openapi.json": {"openapi": str, "paths": dict[str, Any]},
}
