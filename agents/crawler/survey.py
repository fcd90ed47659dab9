"""Finding a site's pages through robots.txt and its sitemaps."""

from collections import deque
from dataclasses import dataclass

from yarl import URL

from agents.crawler.client import Unfetched, Wanted
from agents.crawler.web import Bounds, Web
from core.common.errors import UserError
from core.common.urls import Site, Sites, host_name, resolve
from core.crawl.page import State
from core.crawl.sitemaps import MAX_SITEMAP_BYTES, Sitemap, read_sitemap

MAX_SITEMAPS = 1000
MAX_WARNINGS = 10
GIVE_UP_AFTER = 5  # sitemaps that get no proper answer


@dataclass(frozen=True)
class Survey:
    site: Site
    urls: list[str]
    warnings: list[str]
    complete: bool  # false when something failed that may work soon


async def survey(web: Web, sites: Sites, site: Site, max_pages: int) -> Survey:
    origin = URL(site.origin)
    try:
        declared = (await web.robots(origin)).sitemaps
    except Unfetched:
        return Survey(site, [], [], complete=False)  # the start page fails alike, and tells why
    guessed = [] if declared else [URL(f"{site.origin}{folder}/sitemap.xml") for folder in ("", site.folder)]
    seen = dict.fromkeys((declared or guessed)[:MAX_SITEMAPS])
    queue = deque(seen)
    urls: dict[str, None] = {}
    warnings, failures, complete = [], 0, True
    named = {host_name(address) for address in declared}

    def bounds(url: URL) -> bool:
        return sites.hosts(url) or host_name(url) in named

    while queue and len(urls) < max_pages and failures < GIVE_UP_AFTER:
        address = queue.popleft()
        try:
            sitemap = await _fetch(web, bounds, address)
        except (Unfetched, UserError) as error:
            if isinstance(error, Unfetched) and error.state == State.FAILED:
                failures += 1
                complete &= not sites.hosts(address)  # another host waits for the next survey
            if address not in guessed:
                warnings.append(f"The sitemap {address} {error}. Mend it, or pages with no link are missed.")
            continue
        found = [url for text in sitemap.pages if (url := _page(sites, address, text))]
        if sitemap.pages and not found and not site.folder:
            warnings.append(f"The sitemap {address} lists only other sites' pages. Correct its addresses.")
        urls |= dict.fromkeys(found)
        for text in sitemap.sitemaps:
            if len(seen) < MAX_SITEMAPS and (child := resolve(address, text)) and child not in seen:
                seen[child] = None
                queue.append(child)
    return Survey(site, list(urls)[:max_pages], warnings[:MAX_WARNINGS], complete)


def _page(sites: Sites, sitemap: URL, text: str) -> str | None:
    url = resolve(sitemap, text)
    found = sites.locate(url) if url else None
    return found[1] if found else None


async def _fetch(web: Web, bounds: Bounds, url: URL) -> Sitemap:
    if not bounds(url):
        raise UserError("is on a host that robots.txt does not name")
    response = await web.get(url, bounds, Wanted(MAX_SITEMAP_BYTES), {})
    return read_sitemap(response.content())
