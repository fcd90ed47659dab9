"""Fetching the text of a panel's sites: one page of each, once, with the same manners and bounds as any."""

import asyncio
import logging

from yarl import URL

from agents.crawler.client import Unfetched, Wanted
from agents.crawler.web import Web
from core.audience.files import Parts
from core.audience.tags import text_by_tag
from core.common.settings.crawl import CrawlSettings
from core.common.urls import Sites, host_name, parse_url
from storage.db.database import Database
from storage.visitors import panel

AT_ONCE = 16


class PanelSites:
    """It holds an event loop only while sites are due."""

    def __init__(self, database: Database, sites: Sites, settings: CrawlSettings) -> None:
        self._database, self._sites, self._settings = database, sites, settings
        self._runner: asyncio.Runner | None = None
        self._fetches: dict[str, asyncio.Task[tuple[Parts, str]]] = {}

    def step(self, seconds: float) -> bool:
        """Fetch for a slice and store what has finished. False when no site was due."""
        with self._database.read() as connection:
            due = panel.due_sites(connection, AT_ONCE)
        if not due:
            self.close()
            return False
        if self._runner is None:
            self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
            self._web = self._runner.run(self._open())
        self._runner.run(self._run(due, seconds))
        if done := {site: task.result() for site, task in self._fetches.items() if task.done()}:
            with self._database.write() as connection:
                for site, (parts, problem) in done.items():
                    panel.save_crawled(connection, site, parts, problem)
            self._fetches = {site: task for site, task in self._fetches.items() if site not in done}
        return True

    def close(self) -> None:
        if self._runner:
            self._runner.run(self._web.close())
            self._runner.close()
            self._runner, self._fetches = None, {}

    async def _open(self) -> Web:
        return Web(self._sites, self._settings)

    async def _run(self, due: list[str], seconds: float) -> None:
        for site in due:
            if site not in self._fetches:
                self._fetches[site] = asyncio.create_task(self._fetch(site))
        await asyncio.wait(self._fetches.values(), timeout=seconds, return_when=asyncio.FIRST_COMPLETED)

    def _address(self, site: str) -> URL | None:
        """A configured site is reached as it is configured, and any other by https."""
        host, slash, rest = site.partition("/")
        own = next((each.origin for each in self._sites.all if host_name(URL(each.origin)) == host), None)
        return parse_url(f"{own or f'https://{host}'}{slash}{rest}") if own or "." in host else None

    async def _fetch(self, site: str) -> tuple[Parts, str]:
        """The site's text, or why there is none."""
        url = self._address(site)
        if url is None:
            return {}, "is not a web address"
        try:
            wanted = Wanted(self._settings.max_page_bytes, html_only=True)
            response = await self._web.get(url, lambda hop: host_name(hop) == host_name(url), wanted, {})
            parts = text_by_tag(response.content(), response.header("Content-Type"))
        except Unfetched as failure:
            return {}, failure.problem
        except Exception as error:  # one odd page must not stop the rest
            logging.getLogger("W1").exception("%s can't be read", url)
            return {}, f"can't be read ({type(error).__name__})"
        return parts, "" if parts else "has no text"
