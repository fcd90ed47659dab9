"""What is known about a URL, and when it is worth another try."""

from enum import StrEnum

import msgspec

FIRST_RETRY_S = 3
LAST_RETRY_S = 6 * 3600
NOT_HTML = "is not HTML"
NOINDEX = "is marked noindex"


class State(StrEnum):
    WAITING = "waiting"  # never tried
    HELD = "held"
    ALIAS = "alias"  # another name for a page
    GONE = "gone"
    SKIPPED = "skipped"  # not HTML, marked noindex, past a limit, or out of bounds
    BLOCKED = "blocked"  # by robots.txt or by the server
    FAILED = "failed"  # a held page that fails stays held


class Source(StrEnum):
    """Who vouches for a URL. Anyone can invent one in a request, and so in a log."""

    REQUEST = "request"
    LOG = "log"
    RULES = "rules"
    SUPPLIED = "supplied"  # by the operator, with its text: it is never fetched
    SITE = "site"  # a start page, a link or a sitemap


class CrawlEntry(msgspec.Struct, frozen=True, kw_only=True):
    id: int
    url: str
    host: str  # shared by a host's www and https variants; empty for a bare path
    source: Source
    wanted_at: float
    state: State = State.WAITING
    site: str | None = None  # the site towards whose limit it counts
    landing: bool = False
    urgency: int = 0  # above 0 it jumps the queue
    depth: int = 0  # the cost of the links that led here
    due_at: float | None = None
    tried_at: float | None = None
    misses: int = 0  # tries in a row that failed or found it gone
    problem: str = ""
    etag: str = ""
    last_modified: str = ""
    digest: int | None = None  # of the body that is held
    alias_of: int | None = None
    gist: bytes | None = None  # of the text that it gave


def retry_delay(misses: int) -> float:
    """Seconds to wait after so many misses in a row."""
    return min(FIRST_RETRY_S * 2.0 ** min(misses - 1, 20), LAST_RETRY_S)
