"""Fetching with manners: robots.txt, pacing, retries, and redirects that are checked at each hop."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

from yarl import URL

from agents.crawler.client import HttpClient, Interrupted, Response, Unfetched, Wanted
from agents.crawler.pace import Pace
from core.common.settings.crawl import CrawlSettings
from core.common.urls import Sites, host_name, resolve
from core.crawl.bounds import is_loopback
from core.crawl.page import FIRST_RETRY_S, State
from core.crawl.robots import MAX_ROBOTS_BYTES, Robots

ATTEMPTS = 3
RETRY_AFTER_S = 0.3  # times the attempt's number
MAX_REDIRECTS = 10
AILING_AFTER = 8  # failures in a row; then retries stop, and robots.txt is read to see if the host lives
REDIRECTS = (301, 302, 303, 307, 308)

Bounds = Callable[[URL], bool]


class Astray(Unfetched):
    """The redirects lead out of bounds, or nowhere."""


class Web:
    def __init__(self, sites: Sites, settings: CrawlSettings) -> None:
        self._sites = sites
        self._settings = settings
        self._client = HttpClient(sites, settings.timeout_s)
        self._paces: dict[str, Pace] = {}
        self._robots: dict[URL, tuple[Robots | Unfetched, float]] = {}  # by origin, with its expiry
        self._reading_robots: defaultdict[URL, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def get(
        self, url: URL, bounds: Bounds, wanted: Wanted, headers: Mapping[str, str], *, urgent: bool = False
    ) -> Response:
        """The answer at the end of any redirects. `headers` go with the first request only."""
        for _ in range(MAX_REDIRECTS + 1):
            if not (await self.robots(url)).allows(url):
                raise Unfetched(State.BLOCKED, "is disallowed by robots.txt")
            response = await self._request(url, wanted, headers, urgent)
            if response.status not in REDIRECTS:
                return response
            url, headers = _next_hop(response, bounds), {}
        raise Astray(State.FAILED, "redirects without end")

    async def robots(self, url: URL) -> Robots:
        """The rules of a URL's origin. While they can't be read, nothing there may be fetched."""
        origin = url.origin()
        async with self._reading_robots[origin]:
            known, expiry = self._robots.get(origin, (None, 0))
            if known is None or time.monotonic() >= expiry:
                began = time.monotonic()
                try:
                    known, lifetime = await self._read_robots(origin), self._settings.survey_minutes * 60
                    self._pace(url).crawl_delay_s = known.delay_s
                except Unfetched as failure:  # the slower the failure, the longer pages fail without a try
                    known, lifetime = failure, FIRST_RETRY_S / 2 + time.monotonic() - began
                self._robots[origin] = known, time.monotonic() + lifetime
        if isinstance(known, Unfetched):
            raise replace(known)  # a copy, or its traceback would grow with each page
        return known

    def forget_robots(self) -> None:
        self._robots.clear()

    async def _read_robots(self, origin: URL) -> Robots:
        def bounds(url: URL) -> bool:
            return self._sites.hosts(url) or host_name(url) == host_name(origin)

        url = origin / "robots.txt"
        for _ in range(MAX_REDIRECTS + 1):
            response = await self._request(url, Wanted(MAX_ROBOTS_BYTES), {}, urgent=True)
            if response.status >= 500 or response.status == 429:
                problem = f"must wait, because robots.txt answers {response.status}"
                raise Unfetched(State.FAILED, problem)
            if response.status not in REDIRECTS:
                return Robots(response.body or b"", url)
            try:
                url = _next_hop(response, bounds)
            except Astray:
                break
        return Robots(b"", url)  # "unavailable", in the RFC's words

    async def _request(self, url: URL, wanted: Wanted, headers: Mapping[str, str], urgent: bool) -> Response:
        pace = self._pace(url)
        attempt = 0
        while True:
            attempt += 1
            last = attempt == ATTEMPTS or pace.failures >= AILING_AFTER
            await pace.turn(urgent)
            try:
                response = await self._client.get(url, wanted, headers)
            except Unfetched as failure:
                if last or not isinstance(failure, Interrupted):
                    self._failed(url)
                    raise
            else:
                if response.status < 500 and response.status not in (408, 429):
                    pace.answered()
                    return response
                if response.status == 429 or "Retry-After" in response.headers:
                    pace.pause(_retry_after_s(response))
                if last:
                    pace.failures += 1
                    return response
            await asyncio.sleep(RETRY_AFTER_S * attempt)

    def _failed(self, url: URL) -> None:
        pace = self._pace(url)
        pace.failures += 1
        known, _ = self._robots.get(url.origin(), (None, 0))
        if pace.failures >= AILING_AFTER and isinstance(known, Robots):
            del self._robots[url.origin()]

    def _pace(self, url: URL) -> Pace:
        host = host_name(url)
        if host not in self._paces:
            self._paces[host] = Pace(0 if is_loopback(url) else self._settings.delay_s)
        return self._paces[host]

    async def close(self) -> None:
        await self._client.close()


def _next_hop(response: Response, bounds: Bounds) -> URL:
    location = response.headers.get("Location")
    url = resolve(response.url, location) if location else None
    if url is None:
        raise Astray(State.SKIPPED, "redirects to no valid address")
    if not bounds(url):
        shown = url.origin().with_path(url.raw_path[:200], encoded=True)  # its query may hold secrets
        raise Astray(State.SKIPPED, f"redirects to {shown}, which is outside the configured sites")
    return url.with_fragment(None)


def _retry_after_s(response: Response) -> float:
    value = response.header("Retry-After")
    if value.isdigit():
        return float(value)
    return (response.time("Retry-After") or 0) - (response.time("Date") or time.time())
