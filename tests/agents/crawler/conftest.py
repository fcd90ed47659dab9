import socket
import time

import pytest

from agents.crawler import Crawler
from agents.runtime.calls import Renew
from core.common.settings import Settings
from core.common.settings.crawl import CrawlSettings
from storage.content import fetches, pages
from tests.support import unstarted
from tests.support.site import FakeSite


class Rig:
    """A crawler, seen as the other agents see it. URLs on the test's site are given as paths."""

    def __init__(self, database, site):
        self.database, self.site = database, site
        self.agent = None
        self.announced = []

    def start(self, *sites, **crawl):
        self.stop()
        settings = Settings(sites=sites, crawl=CrawlSettings(**{"delay_s": 0} | crawl))
        self.agent = unstarted(Crawler, self.database, settings, self.announced)

    def stop(self):
        if self.agent:
            self.agent.on_stop()

    def crawl(self, since=None):
        return self.agent.answer(Renew(since=since or time.time()))

    def settle(self):
        self.agent.repeat(self.agent.work)

    def want(self, *paths, urgent=True):
        with self.database.write() as connection:
            pages.want(connection, [self.site.url + path for path in paths], time.time(), urgent=urgent)

    def land(self, *urls):
        with self.database.write() as connection:
            pages.want_landing(connection, urls, time.time())
        self.agent.catch_up()

    def news(self):
        with self.database.read() as connection:
            return fetches.LOG.read(connection, 0, 100_000)[0]

    def _latest(self):
        return {fetch.url.removeprefix(self.site.url): fetch for fetch in self.news()}

    def held(self):
        return {path: fetch for path, fetch in self._latest().items() if fetch.deflated}

    def aliases(self):
        latest = self._latest()
        paths = {fetch.page: path for path, fetch in latest.items()}
        return {path: paths.get(fetch.alias_of) for path, fetch in latest.items() if fetch.alias_of}

    def describe(self):
        with self.database.read() as connection:
            return Crawler.describe(connection) | {"backlog": Crawler.backlog(connection)}


@pytest.fixture
def site():
    with FakeSite() as site:
        yield site


@pytest.fixture
def other():
    with FakeSite() as site:
        yield site


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    """Every name is loopback here, so no test can reach another machine."""
    names, real = [], socket.getaddrinfo

    def look_up(host, *rest, **options):
        names.append(host)
        return real("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return names


@pytest.fixture
def rig(database, site, monkeypatch):
    monkeypatch.setattr("agents.crawler.web.RETRY_AFTER_S", 0.01)
    rig = Rig(database, site)
    rig.start(site.url)
    yield rig
    rig.stop()
