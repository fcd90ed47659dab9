"""Requests in flight. They live on a private event loop, which runs only when the agent gives it a slice."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from agents.crawler.page_fetcher import PageFetcher
from agents.crawler.survey import Survey, survey
from agents.crawler.web import Web
from core.common.settings.crawl import CrawlSettings
from core.common.urls import Site, Sites
from core.crawl.outcome import FetchResult
from core.crawl.page import CrawlEntry, State

URGENT_CONNECTIONS = 2
MAX_FOREIGN_HOSTS = 32  # at once
MAX_UNSTORED_BYTES = 4_000_000  # keeps a commit short


@dataclass
class _Lane:
    queue: deque[CrawlEntry] = field(default_factory=deque)
    workers: set[asyncio.Task[None]] = field(default_factory=set)


class Lanes:
    """Each host has a lane for urgent pages and one for the rest, so nothing waits for another's server."""

    def __init__(self, sites: Sites, settings: CrawlSettings) -> None:
        self._sites = sites
        self._settings = settings
        self._loop = asyncio.new_event_loop()
        # Name look-ups block a thread each, and dead landing hosts must leave some for the sites.
        self._loop.set_default_executor(ThreadPoolExecutor(2 * MAX_FOREIGN_HOSTS))
        self._web = self._loop.run_until_complete(self._open())
        self._visitor = PageFetcher(self._web, sites, settings)
        self._lanes: dict[tuple[str, bool], _Lane] = {}
        self._surveys: dict[Site, asyncio.Task[Survey]] = {}
        self._visiting: set[int] = set()
        self._visits: list[list[FetchResult]] = []
        self._unstored_bytes = 0

    async def _open(self) -> Web:
        return Web(self._sites, self._settings)

    @property
    def in_flight(self) -> int:
        return len(self._visiting)

    @property
    def busy(self) -> bool:
        return bool(self._lanes or self._surveys)

    def hosts(self) -> set[str]:
        return {host for host, _ in self._lanes}

    def surveying(self, site: Site) -> bool:
        return site in self._surveys

    def start_survey(self, site: Site) -> None:
        job = survey(self._web, self._sites, site, self._settings.max_pages)
        self._surveys[site] = self._loop.create_task(job)

    def terms(self, host: str, pages: Iterable[CrawlEntry], *, urgent: bool) -> None:
        """Say what a lane should fetch in the next slice."""
        lane = self._lanes.setdefault((host, urgent), _Lane())
        lane.queue.extend(page for page in pages if page.id not in self._visiting)
        width = URGENT_CONNECTIONS if urgent else self._settings.connections
        for _ in range(min(width - len(lane.workers), len(lane.queue))):
            lane.workers.add(self._loop.create_task(self._work(lane)))

    async def _work(self, lane: _Lane) -> None:
        while lane.queue and self._unstored_bytes < MAX_UNSTORED_BYTES:
            page = lane.queue.popleft()
            self._visiting.add(page.id)
            try:
                outcomes = await self._visitor.visit(page)
            except Exception as error:  # one odd page must not stop the crawl
                logging.getLogger("W1").exception("%s can't be read", page.url)
                problem = f"can't be read ({type(error).__name__})"
                outcomes = [
                    FetchResult(page=page, at=time.time(), state=State.FAILED, problem=problem, passing=True)
                ]
            finally:
                self._visiting.discard(page.id)
            self._visits.append(outcomes)
            self._unstored_bytes += sum(len(each.content.deflated) for each in outcomes if each.content)

    def run(self, seconds: float) -> tuple[list[list[FetchResult]], list[Survey]]:
        """Run for a slice, or until a lane needs more, and hand over each finished visit's outcomes."""
        if tasks := self._tasks():
            self._loop.run_until_complete(
                asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            )
        for key, lane in list(self._lanes.items()):
            lane.queue.clear()  # the database decides afresh what is next
            lane.workers = {worker for worker in lane.workers if not worker.done()}
            if not lane.workers:
                del self._lanes[key]
        visits, self._visits, self._unstored_bytes = self._visits, [], 0
        done = [self._surveys.pop(site) for site, task in list(self._surveys.items()) if task.done()]
        return visits, [task.result() for task in done]

    def _tasks(self) -> list[asyncio.Task[object]]:
        return [
            *self._surveys.values(),
            *(worker for lane in self._lanes.values() for worker in lane.workers),
        ]

    def reset(self) -> None:
        """Drop all that is in flight, which stays due, and what is remembered of robots.txt."""
        if tasks := self._tasks():
            for task in tasks:
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(tasks))
        self._lanes.clear()
        self._surveys.clear()
        self._visits.clear()
        self.forget_robots()

    def forget_robots(self) -> None:
        self._web.forget_robots()

    def close(self) -> None:
        self.reset()
        self._loop.run_until_complete(self._web.close())
        self._loop.close()
