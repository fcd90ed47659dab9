"""Which links are worth following. Endless spaces are cut off by what their links cost."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from yarl import URL

from core.common.urls import Sites, resolve

MAX_DEPTH = 200  # in ordinary links from a start page, a sitemap or a visitor's page
CALENDAR_COST = 16  # of a link from one date to another, so about a year's months each way
MAX_SEGMENT_REPEATS = 3
MAX_PARAMETERS = 3

_DATED = re.compile(
    r"(?<!\d)(?:19|20)\d\d(?:[-/_]\d\d?(?:[-/_]\d\d?)?|[01]\d(?:[0-3]\d)?)(?:/|\.\w+)?(?:$|&)"
)
_ASSET = re.compile(
    r"\.(?:7z|apk|avi|avif|bmp|bz2|css|csv|deb|dmg|docx?|eot|epub|exe|flac|gif|gz|ico|iso|jpe?g|json|m4[av]|mkv"
    r"|mov|mp[34]|mpe?g|od[pst]|og[gv]|otf|pdf|png|pptx?|rar|rpm|rss|svg|tar|tgz|tiff?|ttf|wav|web[mp]|woff2?"
    r"|xlsx?|xz|zip)$",
    re.IGNORECASE,
)
_INDEX = re.compile(r"/(?:(?:index|default)\.\w+)?$", re.IGNORECASE)


def stem(url: str) -> str:
    """What the usual spellings of one page share: `/a`, `/a/`, `/a/index.html` and `/a?page=1`."""
    return _INDEX.sub("", url.partition("?")[0])


def link_cost(source: str, target: str) -> int:
    return CALENDAR_COST if _DATED.search(source) and _DATED.search(target) else 1


def is_trap(url: str) -> bool:
    """Whether a canonical URL comes from a relative link that loops, or from combining filters."""
    path, _, query = url.partition("?")
    names = [pair.partition("=")[0] for pair in query.split("&")]
    repeats = max(Counter(path.split("/")[3:]).values(), default=0)
    return repeats > MAX_SEGMENT_REPEATS or len(names) > min(MAX_PARAMETERS, len(set(names)))


class LinkFilter:
    """Turns links as they are written into the site pages to follow."""

    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._target = lru_cache(maxsize=20_000)(self._find_target)  # pages share most of their links

    def follow(self, url: str, depth: int, base: URL, links: Iterable[str]) -> dict[str, int]:
        """The depth of each page that the page at `url` leads to."""
        folder = base.join(URL("./"))
        targets = (self._target(base if link.strip()[:1] in "?" else folder, link) for link in links)
        depths = {target: depth + link_cost(url, target) for target in targets if target}
        return {target: depth for target, depth in depths.items() if depth <= MAX_DEPTH}

    def _find_target(self, base: URL, link: str) -> str | None:
        url = resolve(base, link)
        found = self._sites.locate(url) if url and not _ASSET.search(url.raw_path) else None
        return found[1] if found and not is_trap(found[1]) else None
