"""What one try at a page found, and what that makes of the page."""

import msgspec
from msgspec.structs import replace

from core.crawl.links import stem
from core.crawl.page import CrawlEntry, Source, State, retry_delay


class Content(msgspec.Struct, frozen=True, kw_only=True):
    content_type: str
    deflated: bytes
    digest: int
    etag: str
    last_modified: str


class FetchResult(msgspec.Struct, frozen=True, kw_only=True):
    page: CrawlEntry  # as it was before the try
    at: float  # when the try began
    state: State | None  # None for a page that nothing names any more
    site: str | None = None
    content: Content | None = None  # None for a held page means that it has not changed
    alias_of: int | None = None
    gist: bytes | None = None  # of the text that was fetched, at the end of any redirects
    links: dict[str, int] = {}  # canonical URLs, with their depths
    problem: str = ""
    passing: bool = False  # the problem may be over soon, so whatever is held stays
    not_before: float = 0


def after(page: CrawlEntry, outcome: FetchResult, state: State, renew_s: float, now: float) -> CrawlEntry:
    """The page once the outcome is taken in."""
    missed = outcome.passing or state == State.GONE
    misses = page.misses + 1 if missed else 0
    page = replace(page, tried_at=outcome.at, urgency=0, misses=misses, problem=outcome.problem)
    if outcome.passing:
        kept = page.state if page.state in (State.HELD, State.ALIAS) else state
        return replace(page, state=kept, due_at=max(now + retry_delay(misses), outcome.not_before))
    if state == State.HELD and outcome.content is None:
        return replace(page, due_at=now + renew_s)
    content = outcome.content
    hearsay = page.source in (Source.REQUEST, Source.LOG) and not page.landing
    return replace(
        page,
        state=state,
        site=outcome.site if state == State.HELD or page.source == Source.SITE else None,
        due_at=None if hearsay and state == State.GONE else now + renew_s,
        alias_of=outcome.alias_of,
        gist=outcome.gist if state in (State.HELD, State.ALIAS) else None,
        digest=content.digest if content else None,
        etag=content.etag if content else "",
        last_modified=content.last_modified if content else "",
    )


def gives_way(page: CrawlEntry, other: CrawlEntry) -> bool:
    """Whether, of two site pages with the same body, the first is only another name for the second."""
    if stem(page.url) == stem(other.url):
        return (len(page.url), page.url) > (len(other.url), other.url)
    return page.source == Source.REQUEST and not page.landing  # some servers answer every URL alike
