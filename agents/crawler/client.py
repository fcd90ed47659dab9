"""Single HTTP requests, bounded in time and size. Only the configured sites may have private addresses."""

import errno
import os
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

import aiohttp
from multidict import CIMultiDictProxy
from yarl import URL

from core.common.urls import Sites
from core.crawl.bounds import is_placeholder, is_public
from core.crawl.page import NOT_HTML, State
from core.crawl.robots import PRODUCT_TOKEN

HEADERS = {
    "User-Agent": f"Mozilla/5.0 (compatible; {PRODUCT_TOKEN}/1.0)",
    "Accept": "text/html,application/xhtml+xml,*/*;q=0.5",
    "Accept-Encoding": "gzip, deflate",
}
MAX_HEADER_BYTES = 65_536  # content security policies outgrow aiohttp's default


@dataclass
class Unfetched(Exception):
    """Why there is no page. `problem` completes a sentence that begins with the URL."""

    state: State
    problem: str
    not_before: float = 0

    def __str__(self) -> str:
        return self.problem

    @property
    def passing(self) -> bool:
        """Whether it may be over soon, so that a held page stays."""
        return self.state == State.FAILED


class Denied(Unfetched):
    """The server turns the crawler away, which firewalls also do by mistake."""

    passing = True


class Interrupted(Unfetched):
    """The connection broke midway, so another try may well succeed."""


@dataclass(frozen=True)
class Wanted:
    """What to read of an answer."""

    max_bytes: int
    html_only: bool = False


@dataclass(frozen=True)
class Response:
    url: URL
    status: int
    headers: CIMultiDictProxy[str]
    body: bytes | None  # None unless it was wanted; one byte longer than the limit when it is past it

    def content(self) -> bytes:
        """The body, or `Unfetched` with the reason why there is none."""
        answers = f"answers {self.status}"
        if self.status in (404, 410):
            raise Unfetched(State.GONE, answers)
        if self.status in (401, 403, 451):
            raise Denied(State.BLOCKED, answers)
        if self.status not in (200, 203):
            raise Unfetched(State.FAILED, answers)
        if self.body is None:
            raise Unfetched(State.SKIPPED, NOT_HTML)
        return self.body

    def header(self, name: str) -> str:
        """A header that is fit to be stored and sent back, or else nothing."""
        value = self.headers.get(name, "")
        return value if value.isascii() and value.isprintable() and len(value) <= 256 else ""

    def time(self, name: str) -> float | None:
        try:
            parts = parsedate_tz(self.header(name))
            return mktime_tz(parts) if parts else None
        except (ValueError, OverflowError):
            return None


def _public_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Sees the very address that is about to be connected to, so neither DNS nor a literal gets round it."""
    family, kind, protocol, _, (ip, *_) = address
    if not is_public(str(ip)):
        raise OSError(errno.EACCES, "private address")
    return socket.socket(family, kind, protocol)


class HttpClient:
    """Make and use it on one event loop."""

    def __init__(self, sites: Sites, timeout_s: float) -> None:
        self._sites = sites
        self._timeout_s = timeout_s
        self._own = self._session(aiohttp.TCPConnector(limit=0))
        self._foreign = self._session(aiohttp.TCPConnector(limit=0, socket_factory=_public_socket))

    def _session(self, connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=connector,
            headers=HEADERS,
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=False,
            timeout=aiohttp.ClientTimeout(total=self._timeout_s),
            max_field_size=MAX_HEADER_BYTES,
        )

    async def get(self, url: URL, wanted: Wanted, headers: Mapping[str, str]) -> Response:
        own = self._sites.hosts(url)
        if not own and is_placeholder(url):
            raise Unfetched(State.SKIPPED, "is under a domain that is reserved for examples")
        session = self._own if own else self._foreign
        try:
            async with session.get(url.with_user(None), headers=headers, allow_redirects=False) as answer:
                return Response(url, answer.status, answer.headers, await _read(answer, wanted))
        except TimeoutError:
            raise Unfetched(State.FAILED, f"gave no full answer within {self._timeout_s:g} s") from None
        except aiohttp.ClientConnectorError as error:
            raise _unreachable(error) from None
        except (aiohttp.ClientError, UnicodeError) as error:
            raise Interrupted(State.FAILED, f"gave a broken answer ({type(error).__name__})") from None

    async def close(self) -> None:
        await self._own.close()
        await self._foreign.close()


async def _read(answer: aiohttp.ClientResponse, wanted: Wanted) -> bytes | None:
    html = (
        answer.content_type in ("text/html", "application/xhtml+xml") or "Content-Type" not in answer.headers
    )
    if answer.status not in (200, 203) or (wanted.html_only and not html):
        return None
    body = bytearray()
    while (room := wanted.max_bytes + 1 - len(body)) and (
        piece := await answer.content.read(min(room, 65_536))
    ):
        body += piece
    return bytes(body)


def _unreachable(error: aiohttp.ClientConnectorError) -> Unfetched:
    if isinstance(error, aiohttp.ClientSSLError):
        cause = "its TLS certificate or handshake is not valid"
    elif isinstance(error, aiohttp.ClientConnectorDNSError):
        cause = "its host name is not known"
    elif error.errno == errno.EACCES:
        cause = "only a configured site may have a private address"
    else:
        cause = os.strerror(error.errno).lower() if error.errno else "the connection failed"
    return Unfetched(State.FAILED, f"can't be reached ({cause})")
