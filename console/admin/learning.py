"""Operations that feed the miners, hurry them, or show what they found."""

import asyncio
import time

from agents.page_patterns import PagePatterns
from agents.runtime.calls import Explain, ImportChunk, ImportPages, Renew
from agents.topic_miner import TopicMiner
from console.admin.operation import Answer, Backend, Given, operation
from storage.admin import pauses
from storage.campaigns import ad_names
from storage.content import pages


@operation("POST", "crawl")
async def crawl(backend: Backend, given: Given) -> Answer:
    """Bring the sites' pages up to date."""
    result: Answer = await backend.ask("W1", Renew(since=time.time()))
    if "W2" not in await backend.read(pauses.paused):
        await backend.catch_up("W2", "M")
    return result


@operation("POST", "import")
async def import_piece(backend: Backend, given: ImportChunk) -> Answer:
    """Read one piece of a file. The answer has the file's totals so far."""
    totals: Answer = await backend.ask("C", given)
    if given.last:
        paused = await backend.read(pauses.paused)
        await backend.catch_up(*(agent for agent in ("P2", "P1") if agent not in paused))
    return totals


@operation("POST", "import/pages")
async def import_pages(backend: Backend, given: ImportPages) -> Answer:
    """Take in pages that can't be crawled."""
    result: Answer = await backend.ask("C", given)
    return result


@operation("POST", "mine")
async def mine(backend: Backend, given: Given) -> Answer:
    """Have every miner catch up, and answer once M serves the result."""
    await backend.catch_up("M", "W1", "W2")
    await asyncio.gather(backend.catch_up("W3"), backend.catch_up("P2", "P1", "D2"))
    await backend.catch_up("D1", "D3", "M")
    return {
        "pages": await backend.read(pages.count_held),
        "topics": (await backend.read(TopicMiner.describe))["topics"],
        "patterns": len((await patterns(backend, given))["patterns"]),
    }


@operation("GET", "topics")
async def topics(backend: Backend, given: Given) -> Answer:
    """The topics, with each page under its main one."""
    return {"topics": await asyncio.to_thread(TopicMiner.topics, backend.database, backend.settings)}


@operation("GET", "patterns")
async def patterns(backend: Backend, given: Given) -> Answer:
    """The visiting patterns, with their pages and their response to ads."""
    found = await asyncio.to_thread(PagePatterns.patterns, backend.database, backend.settings)
    names = await backend.read(ad_names.labels)
    for response in (response for pattern in found for response in pattern["ads"]):
        response["ad"] = names[response["ad"]]
    return {"patterns": found}


@operation("POST", "explain", changes=False)
async def explain(backend: Backend, given: Explain) -> Answer:
    """Each ad's score by signal, or the rules that exclude it.

    Only an admin may name a visitor, since the ranking tells of their interests.
    """
    if given.visitor:
        backend.require_admin()
    answer: Answer = await backend.ask_any("M", given)
    if "M" in await backend.read(pauses.paused):
        for ad in answer["ads"]:
            ad["excluded_by"].append("agent_m_paused")
    return answer
