"""What the `crawl` command is told."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import msgspec

from core.common.errors import UserError
from core.common.urls import Site
from core.crawl.losses import SAME_PAGE
from core.crawl.page import CrawlEntry, Source, State
from core.crawl.robots import PRODUCT_TOKEN
from storage.content import frontier, pages
from storage.db.database import Connection

MAX_KINDS = 10  # of problem

# By a phrase of the problem. The first that fits is given.
_REMEDIES = {
    "disallowed": f"To have it read, allow {PRODUCT_TOKEN} there.",
    "robots.txt answers": "Make robots.txt answer 200 or 404.",
    "outside the configured": "If that is the right address, name it with --site or in the ad.",
    "private address": "Ads are matched by their own text instead.",
    "reserved for examples": "Ads are matched by their own text instead.",
    "JavaScript": "Serve its text in the HTML, or supply it with `smarttarget import --pages`.",
    "crawl.max_": "Raise that in settings.toml.",
    SAME_PAGE: "If that is a maintenance page, have it answer 503.",
    "noindex": f"To have it read, address that tag to other crawlers than {PRODUCT_TOKEN}.",
    "not HTML": "Name an address that serves HTML.",
    "answers 401": f"Let {PRODUCT_TOKEN} through the site's login or firewall, or use `import --pages`.",
    "answers 403": f"Let {PRODUCT_TOKEN} through the site's login or firewall, or use `import --pages`.",
    "answers 429": "Raise crawl.delay_s in settings.toml.",
    "asked for a pause": "It is tried again afterwards. Raising crawl.delay_s in settings.toml may help.",
}
_ORDINARY = ("is not HTML", "is marked noindex")


class Summary(msgspec.Struct, frozen=True):
    pages: int  # site pages held; the other counts are of the URLs tried
    fetched: int
    gone: int
    failed: int
    blocked: int
    warnings: list[str]


def summarise(
    connection: Connection, since: float, start_urls: Mapping[Site, str], max_pages: int
) -> Summary:
    """Refuses when a site gave no page at all, unless its pages are being kept through an outage."""
    counts: Counter[str] = Counter()
    troubled: defaultdict[str, list[str]] = defaultdict(list)
    outages = frontier.outages(connection)
    starts, working = {}, frontier.supplied_sites(connection) | outages.keys()
    for page in frontier.tried_since(connection, since):
        kind = _kind(page)
        counts[kind] += 1
        if kind == "fetched":
            working.add(page.site)
        if page.url in start_urls.values():
            starts[page.url] = page
        if page.problem and _is_notable(page):
            troubled[page.problem].append(page.url)
    for site, url in start_urls.items():
        start = starts.get(url)
        if start and start.problem and site.name not in working:
            raise UserError(f"No page of {site.name} could be fetched. {_sentence(start.problem, [url])}")
    commonest = sorted(troubled.items(), key=lambda item: -len(item[1]))[:MAX_KINDS]
    warnings = frontier.warnings(connection) + [_sentence(problem, urls) for problem, urls in commonest]
    warnings += [
        f"{site.name} has reached the limit of {max_pages:,} URLs. Raise crawl.max_pages in settings.toml."
        for site in start_urls
        if frontier.size_of(connection, site.name) >= max_pages
    ]
    held = pages.count_held(connection)
    return Summary(held, counts["fetched"], counts["gone"], counts["failed"], counts["blocked"], warnings)


def _kind(page: CrawlEntry) -> str:
    if page.state in (State.HELD, State.ALIAS) and page.misses:
        return State.FAILED
    return "fetched" if page.state == State.HELD else page.state


def _is_notable(page: CrawlEntry) -> bool:
    if page.landing:
        return True
    return page.source == Source.SITE and page.state != State.GONE and page.problem not in _ORDINARY


def _sentence(problem: str, urls: list[str]) -> str:
    others = f" (and {len(urls) - 1:,} more)" if len(urls) > 1 else ""
    remedies = (remedy for phrase, remedy in _REMEDIES.items() if phrase in problem)
    return f"{urls[0]}{others} {problem}. {next(remedies, 'Check the address and its server.')}"
