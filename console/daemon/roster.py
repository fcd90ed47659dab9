"""The agents that a daemon runs."""

from agents.ad_patterns import AdPatterns
from agents.ad_sessions import AdSessions
from agents.crawler import Crawler
from agents.demographer import Demographer
from agents.integrator import Integrator
from agents.keyword_extractor import KeywordExtractor
from agents.monitor import Monitor
from agents.page_patterns import PagePatterns
from agents.page_sessions import PageSessions
from agents.rule_manager.agent import RuleManager
from agents.runtime.agent import Agent
from agents.topic_miner import TopicMiner
from core.common.errors import UserError
from core.common.forms import choices

_KINDS: tuple[type[Agent], ...] = (
    Crawler,
    KeywordExtractor,
    TopicMiner,
    Integrator,
    AdSessions,
    PageSessions,
    AdPatterns,
    PagePatterns,
    Demographer,
    RuleManager,
    Monitor,
)

AGENTS = {kind.name: kind for kind in _KINDS}


def agent_named(name: str) -> type[Agent]:
    if name.upper() not in AGENTS:
        raise UserError(f"There is no agent {name!r}. {choices(name, AGENTS)}")
    return AGENTS[name.upper()]
