"""One try at one page."""

import time
import zlib
from functools import partial
from hashlib import blake2b

from msgspec.structs import replace
from yarl import URL

from agents.crawler.client import Response, Unfetched, Wanted
from agents.crawler.web import Web
from core.common.ids import page_id
from core.common.settings.crawl import CrawlSettings
from core.common.urls import Sites
from core.crawl.bounds import exact_page, may_visit, new_name, site_of
from core.crawl.links import LinkFilter, stem
from core.crawl.markup import Markup, read_markup
from core.crawl.outcome import Content, FetchResult
from core.crawl.page import NOINDEX, CrawlEntry, Source, State
from storage.content.pages import new_page

NEEDS_SCRIPT = "has next to no text without JavaScript"
SETTLED_S = 2  # Last-Modified counts whole seconds, so a newer one could hide a second change


class PageFetcher:
    def __init__(self, web: Web, sites: Sites, settings: CrawlSettings) -> None:
        self._web = web
        self._sites = sites
        self._wanted = Wanted(settings.max_page_bytes, html_only=True)
        self._links = LinkFilter(sites)
        self._start_stems = {stem(site.start_url) for site in sites.all}
        self._redirects: dict[str, URL] = {}  # by host: going straight there saves a request a page

    async def visit(self, page: CrawlEntry) -> list[FetchResult]:
        """The page's outcome comes last, after that of any page which it turns out to be a name for."""
        blank = FetchResult(page=page, at=time.time(), state=None, site=site_of(self._sites, page.url))
        if renamed := new_name(self._sites, page):
            return [replace(blank, state=State.ALIAS, alias_of=page_id(renamed), links={renamed: page.depth})]
        if blank.site is None and not page.landing:
            return [blank]
        try:
            response = await self._get(page)
            if response.status == 304:
                lasting = NEEDS_SCRIPT if page.problem == NEEDS_SCRIPT else ""
                return [replace(blank, state=State.HELD, problem=lasting)]
            return await self._identify(blank, response)
        except Unfetched as failure:
            if failure.passing:
                self._redirects.pop(page.host, None)
            failed = replace(blank, state=failure.state, problem=failure.problem)
            return [replace(failed, passing=failure.passing, not_before=failure.not_before)]

    async def _get(self, page: CrawlEntry) -> Response:
        """An HTML page within the size limit, or word that the one held has not changed."""
        url = URL(page.url, encoded=True)
        if origin := self._redirects.get(page.host):
            url = URL(f"{origin}{url.raw_path_qs}", encoded=True)
        held = page.state == State.HELD and (page.site is not None or page.landing)
        validators = {"If-None-Match": page.etag, "If-Modified-Since": page.last_modified}
        headers = {name: value for name, value in validators.items() if value and held}
        bounds = partial(may_visit, self._sites, page)
        response = await self._web.get(url, bounds, self._wanted, headers, urgent=page.urgency > 0)
        if response.url.origin() != url.origin() and exact_page(self._sites, response.url) == page.url:
            self._redirects[page.host] = response.url.origin()
        limit = self._wanted.max_bytes
        if not (response.status == 304 and headers) and len(response.content()) > limit:
            raise Unfetched(State.SKIPPED, f"is larger than crawl.max_page_bytes ({limit:,})")
        return response

    async def _identify(self, blank: FetchResult, response: Response) -> list[FetchResult]:
        """Decide which page an answer is: the one asked for, or the one that it redirects to or names."""
        markup = _markup(response)
        if blank.site is None:
            return [self._take(blank, response, markup)]
        url = exact_page(self._sites, response.url) or blank.page.url
        own = self._take(self._about(url, blank), response, markup)
        found = await self._follow_canonical(own, markup) or own
        if found.page.id == blank.page.id:
            return [replace(found, links=own.links | found.links)]
        links = own.links | {found.page.url: blank.page.depth}
        return [
            found,
            replace(blank, state=State.ALIAS, alias_of=found.page.id, gist=found.gist, links=links),
        ]

    async def _follow_canonical(self, own: FetchResult, markup: Markup) -> FetchResult | None:
        """The page that this one names as canonical, if that bears the claim out."""
        url = exact_page(self._sites, markup.canonical) if markup.canonical else None
        if url is None or url == own.page.url:
            return None
        if stem(url) in self._start_stems and stem(url) != stem(own.page.url):
            return None  # a template that names the home page everywhere
        blank = self._about(url, own)
        try:
            response = await self._get(blank.page)
        except Unfetched:
            return None
        theirs = _markup(response)
        named = exact_page(self._sites, theirs.canonical) if theirs.canonical else None
        if theirs.noindex or named not in (None, url) or exact_page(self._sites, response.url) != url:
            return None
        return self._take(blank, response, theirs)

    def _about(self, url: str, cause: FetchResult) -> FetchResult:
        """A blank outcome for the page at `url`, which `cause` led to."""
        page = cause.page
        if url != page.url:
            source = Source.SITE if page.source == Source.RULES else page.source
            page = new_page(url, source, cause.at, depth=page.depth, urgency=page.urgency)
        return FetchResult(page=page, at=cause.at, state=None, site=site_of(self._sites, url))

    def _take(self, blank: FetchResult, response: Response, markup: Markup) -> FetchResult:
        page = blank.page
        if blank.site:
            blank = replace(blank, links=self._links.follow(page.url, page.depth, markup.base, markup.links))
        if markup.noindex and not page.landing:
            return replace(blank, state=State.SKIPPED, problem=NOINDEX)
        content = _content(response, revalidate=self._sites.landing_url(str(response.url)) == page.url)
        site = None if markup.noindex else blank.site
        problem = NEEDS_SCRIPT if markup.needs_script else ""
        return replace(blank, state=State.HELD, site=site, content=content, gist=markup.gist, problem=problem)


def _markup(response: Response) -> Markup:
    directives = response.headers.getall("X-Robots-Tag", ())
    return read_markup(response.content(), response.header("Content-Type"), response.url, directives)


def _content(response: Response, revalidate: bool) -> Content:
    """`revalidate` is false where the validators belong to another URL than the page's."""
    body = response.content()
    modified, sent = response.time("Last-Modified"), response.time("Date") or time.time()
    settled = modified is not None and sent - modified >= SETTLED_S
    return Content(
        content_type=response.header("Content-Type"),
        deflated=zlib.compress(body, 1),
        digest=int.from_bytes(blake2b(body, digest_size=8).digest()) >> 1,
        etag=response.header("ETag") if revalidate and (settled or modified is None) else "",
        last_modified=response.header("Last-Modified") if revalidate and settled else "",
    )
