"""robots.txt, as RFC 9309 has it."""

from protego import Protego
from yarl import URL

from core.urls import resolve

PRODUCT_TOKEN = "SmartTargetBot"
MAX_ROBOTS_BYTES = 512 * 1024  # the rest is ignored; the RFC asks for at least 500 KiB
MAX_CRAWL_DELAY_S = 60


class Robots:
    """One origin's rules for this crawler. An empty file allows everything."""

    def __init__(self, body: bytes, url: URL) -> None:
        self._rules = Protego.parse(body.decode("utf-8-sig", "replace"))
        self.sitemaps = [found for text in self._rules.sitemaps if (found := resolve(url, text))]
        delay = self._rules.crawl_delay(PRODUCT_TOKEN) or 0
        self.delay_s = min(delay, MAX_CRAWL_DELAY_S) if delay > 0 else 0

    def allows(self, url: URL) -> bool:
        return self._rules.can_fetch(str(url), PRODUCT_TOKEN)
