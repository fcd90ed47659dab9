"""Operations that feed the miners, hurry them, or show what they found."""

import asyncio
import time

from msgspec import Struct, convert

from agents.crawler.report import Summary
from agents.integrator.pages import PagesImported
from agents.monitor.serving.causes import AGENT_PAUSED, in_words
from agents.monitor.serving.explain import Explanation
from agents.page_patterns import PagePatterns
from agents.runtime.calls import Explain, ImportChunk, ImportPages, Renew
from agents.topic_miner import TopicMiner
from console.admin.operation import Backend, Params, operation
from core.weblogs.totals import Totals
from storage.admin import pauses
from storage.campaigns import ad_names
from storage.content import pages


class Mined(Struct, frozen=True):
    pages: int
    topics: int
    patterns: int


class Topic(Struct, frozen=True):
    id: int
    keywords: list[str]
    pages: list[str]


class PatternAd(Struct, frozen=True):
    ad: str
    shown: int
    clicked: int


class Pattern(Struct, frozen=True):
    id: int
    sessions: int
    share: float
    pages: list[str]
    ads: list[PatternAd]


@operation("POST", "crawl")
async def crawl(backend: Backend, params: Params) -> Summary:
    """Bring the sites' pages up to date."""
    result = convert(await backend.ask("W1", Renew(since=time.time())), Summary)
    if "W2" not in await backend.read(pauses.paused):
        await backend.catch_up("W2", "M")
    return result


@operation("POST", "import")
async def import_piece(backend: Backend, params: ImportChunk) -> Totals:
    """Read one piece of a file. The answer has the file's totals so far."""
    totals = convert(await backend.ask("C", params), Totals)
    if params.last:
        paused = await backend.read(pauses.paused)
        await backend.catch_up(*(agent for agent in ("P2", "P1") if agent not in paused))
    return totals


@operation("POST", "import/pages")
async def import_pages(backend: Backend, params: ImportPages) -> PagesImported:
    """Take in pages that can't be crawled."""
    return convert(await backend.ask("C", params), PagesImported)


@operation("POST", "mine")
async def mine(backend: Backend, params: Params) -> Mined:
    """Have every miner catch up, and answer once M serves the result."""
    await backend.catch_up("M", "W1", "W2")
    await asyncio.gather(backend.catch_up("W3"), backend.catch_up("P2", "P1", "D2"))
    await backend.catch_up("D1", "D3", "M")
    held, content = await backend.read(pages.count_held), await backend.read(TopicMiner.describe)
    return Mined(held, content["topics"], len(await patterns(backend, params)))


@operation("GET", "topics", key="topics")
async def topics(backend: Backend, params: Params) -> list[Topic]:
    """The topics, with each page under its main one."""
    found = await asyncio.to_thread(TopicMiner.topics, backend.database, backend.settings)
    return [Topic(**each) for each in found]


@operation("GET", "patterns", key="patterns")
async def patterns(backend: Backend, params: Params) -> list[Pattern]:
    """The visiting patterns, with their pages and their response to ads."""
    found = await asyncio.to_thread(PagePatterns.patterns, backend.database, backend.settings)
    names = await backend.read(ad_names.labels)
    for pattern in found:
        pattern["ads"] = [PatternAd(names[ad["ad"]], ad["shown"], ad["clicked"]) for ad in pattern["ads"]]
    return [Pattern(**each) for each in found]


@operation("POST", "explain", changes=False)
async def explain(backend: Backend, params: Explain) -> Explanation:
    """Who gets each slot of a page, with each ad's score and why it is shown or not.

    Only an admin may name a visitor, since the ranking tells of their interests.
    """
    if params.visitor:
        backend.require_admin()
    answer = convert(await backend.ask_any("M", params), Explanation)
    if "M" in await backend.read(pauses.paused):
        for ad in answer.ads:
            cause = f"{in_words(AGENT_PAUSED)}."
            ad.cause, ad.chance = f"{ad.cause} {cause}" if ad.excluded_by else cause, 0.0
            ad.excluded_by.append(AGENT_PAUSED)
        for slot in answer.slots:
            slot.winner = None
    return answer
