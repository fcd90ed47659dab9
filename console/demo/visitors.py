"""Simulated readers. They use the public HTTP API as the tag does, and keep their tastes to themselves."""

import asyncio
import logging
import random
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import IPv4Network
from itertools import count, islice
from urllib.parse import urlencode

import aiohttp
import msgspec
from yarl import URL

from console.demo.content import sections

log = logging.getLogger(__name__)

BURST_VISITS = 150  # made without pauses, so that the miners and reports soon have something to show
_BURST_READERS = 4  # at once
_REMEMBERED_READERS = 500
_RETRY_S = 0.5
_TIMEOUT = aiohttp.ClientTimeout(total=10)

_ADDRESSES = IPv4Network("198.18.0.0/15")  # reserved for benchmarks, so no real reader has one
_ADDRESS_STEP = 257  # odd, so it reaches every address before repeating; over 256, so neighbours share no /24
_BROWSERS = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/131.0.0.0 Safari/537.36",
    "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/131.0.0.0 Mobile Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_6 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) "
    "Version/17.6 Mobile/15E148 Safari/604.1",
    "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
)
_BOT = "Mozilla/5.0 (compatible; ExampleBot/1.0; +https://bot.example/)"

# Tastes that go together give the pattern miner something that no page's text reveals.
_PAIRED_TASTES = (("cooking", "gardening"), ("astronomy", "photography"), ("music", "cycling"))

# Chances for each visit
_RETURNS = 0.25
_STARTS_AT_HOME = 0.3
# for each new reader
_IS_BOT = 0.03
_HAS_TWO_TASTES = 0.4
_CONSENTS = 0.85
_SENDS_GPC = 0.05
# for each article
_STRAYS = 0.15
_SEARCHES_FIRST = 0.12
# and for each ad seen. Real click rates are far lower, and would leave the reports empty for hours.
_CLICKS_FAVOURITE = 0.08
_CLICKS_OTHER = 0.01
_STAYS_IN_VIEW = 0.7
_CLICKS_TWICE = 0.1  # of clicks

_SIDE = {"id": "side", "placement": "sidebar"}
_BELOW = {"id": "below", "placement": "article"}


@dataclass(frozen=True)
class _Reader:
    id: str
    address: str
    browser: str
    favourites: tuple[str, ...]
    consents: bool
    sends_gpc: bool

    @property
    def headers(self) -> dict[str, str]:
        headers = {"User-Agent": self.browser, "X-Forwarded-For": self.address}
        return headers | {"Sec-GPC": "1"} if self.sends_gpc else headers


@dataclass(frozen=True)
class _Page:
    path: str
    dwell_s: float
    slots: tuple[dict[str, str], ...] = (_SIDE,)
    search: str | None = None


class _Ad(msgspec.Struct, frozen=True):
    campaign: str
    impression_url: str
    click_url: str


class _Slot(msgspec.Struct, frozen=True):
    ad: _Ad | None


class _Decision(msgspec.Struct, frozen=True):
    slots: tuple[_Slot, ...]


async def simulate(
    ad_server: str, site_url: str, rng: random.Random, visits: int | None = None, pace_s: float = 1.0
) -> None:
    """Send a burst of visits, then a page view about every `pace_s`, until cancelled or `visits` are done."""
    # Each visit draws from a generator of its own, so a seed gives the same visits in any interleaving.
    arrivals = islice(((reader, random.Random(rng.getrandbits(64))) for reader in _readers(rng)), visits)
    async with aiohttp.ClientSession(timeout=_TIMEOUT) as session:
        browser = _Browser(session, URL(ad_server), site_url.rstrip("/"))

        async def visit_each(queue: Iterator[tuple[_Reader, random.Random]], pause_s: float) -> None:
            for reader, whims in queue:
                await browser.visit(reader, whims, pause_s)

        burst = islice(arrivals, BURST_VISITS)
        async with asyncio.TaskGroup() as group:
            for _ in range(_BURST_READERS):
                group.create_task(visit_each(burst, 0))
        await visit_each(arrivals, pace_s)


def _readers(rng: random.Random) -> Iterator[_Reader]:
    """Who makes each visit: mostly someone new."""
    known: deque[_Reader] = deque(maxlen=_REMEMBERED_READERS)
    for number in count(rng.randrange(_ADDRESSES.num_addresses), _ADDRESS_STEP):
        # The latest readers may still be in the middle of a visit.
        if len(known) > 2 * _BURST_READERS and rng.random() < _RETURNS:
            yield known[rng.randrange(len(known) - 2 * _BURST_READERS)]
            continue
        pair = rng.choice(_PAIRED_TASTES)
        reader = _Reader(
            id=f"{rng.getrandbits(128):032x}",
            address=str(_ADDRESSES[number % _ADDRESSES.num_addresses]),
            browser=_BOT if rng.random() < _IS_BOT else rng.choice(_BROWSERS),
            favourites=pair if rng.random() < _HAS_TWO_TASTES else (rng.choice(pair),),
            consents=rng.random() < _CONSENTS,
            sends_gpc=rng.random() < _SENDS_GPC,
        )
        known.append(reader)
        yield reader


def _route(reader: _Reader, rng: random.Random) -> Iterator[_Page]:
    """The pages of one visit. A reader lingers over favourite subjects and skims the rest."""
    liked = [section for section in sections() if section.slug in reader.favourites]
    unread = {section.slug: rng.sample(section.articles, len(section.articles)) for section in sections()}
    if rng.random() < _STARTS_AT_HOME:
        yield _Page("/", rng.uniform(3, 12))
    for _ in range(rng.randint(2, 5)):
        section = rng.choice(sections() if rng.random() < _STRAYS else liked)
        article = unread[section.slug].pop()
        if rng.random() < _SEARCHES_FIRST:
            query = rng.choice(article.keywords)
            yield _Page(f"/search?{urlencode({'q': query})}", rng.uniform(3, 10), search=query)
        dwell_s = rng.uniform(30, 120) if section in liked else rng.uniform(4, 20)
        yield _Page(article.path, dwell_s, (_SIDE, _BELOW))


def _reactions(reader: _Reader, ad: _Ad, rng: random.Random) -> Iterator[str]:
    """The links that an ad makes a reader's browser follow."""
    yield ad.impression_url
    is_liked = ad.campaign.startswith(reader.favourites)  # a campaign's id begins with its section's
    clicks = rng.random() < (_CLICKS_FAVOURITE if is_liked else _CLICKS_OTHER)
    if clicks or rng.random() < _STAYS_IN_VIEW:
        yield f"{ad.impression_url}/viewable"
    if clicks:
        yield from [ad.click_url] * (2 if rng.random() < _CLICKS_TWICE else 1)


@dataclass(frozen=True)
class _Browser:
    session: aiohttp.ClientSession
    ad_server: URL
    site_url: str

    async def visit(self, reader: _Reader, rng: random.Random, pause_s: float) -> None:
        previous = None
        for page in _route(reader, rng):
            for ad in await self._decide(reader, page, previous):
                for link in _reactions(reader, ad, rng):
                    await self._follow(reader, link)
            previous = page
            await asyncio.sleep(pause_s * rng.uniform(0.5, 1.5))

    async def _decide(self, reader: _Reader, page: _Page, previous: _Page | None) -> list[_Ad]:
        body: dict[str, object] = {
            "url": self.site_url + page.path,
            "slots": page.slots,
            "consent": reader.consents,
        }
        if reader.consents:
            body["visitor"] = reader.id
        if page.search:
            body["search"] = page.search
        if previous:
            body["referrer"] = self.site_url + previous.path
            body["previous_dwell_s"] = round(previous.dwell_s)
        answer = await self._request(reader, self.ad_server / "v1/decide", body)
        slots = msgspec.json.decode(answer, type=_Decision).slots if answer else ()
        return [slot.ad for slot in slots if slot.ad]

    async def _follow(self, reader: _Reader, link: str) -> None:
        """Links name the server's public address, which may be another host. That part is ignored."""
        await self._request(reader, URL(f"{self.ad_server.origin()}{URL(link).raw_path_qs}", encoded=True))

    async def _request(
        self, reader: _Reader, url: URL, body: dict[str, object] | None = None
    ) -> bytes | None:
        """The answer's body, or None if the server refuses. It waits for a server that is down."""
        while True:
            try:
                async with self.session.request(
                    "POST" if body else "GET", url, json=body, headers=reader.headers, allow_redirects=False
                ) as response:
                    if response.status < 400:
                        return await response.read()
                    if response.status != 503:
                        log.warning("The ad server answered a simulated reader with %d", response.status)
                        return None
            except (aiohttp.ClientError, TimeoutError) as error:
                log.debug("A simulated reader is waiting for the ad server: %r", error)
            await asyncio.sleep(_RETRY_S)
