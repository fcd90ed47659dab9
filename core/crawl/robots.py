"""robots.txt, as RFC 9309 has it."""

import re

from protego import Protego
from yarl import URL

from core.common.urls import resolve

PRODUCT_TOKEN = "SmartTargetBot"
MAX_ROBOTS_BYTES = 512 * 1024  # the rest is ignored; the RFC asks for at least 500 KiB
MAX_CRAWL_DELAY_S = 60

_AGENT = re.compile(
    r"(?<![^\r\n])[ \t]*user[ -]?agent[ \t]*:[ \t]*(\*(?![^\s#])|[a-z_-]*)[^\r\n]*", re.IGNORECASE
)


def _exact_agent(line: re.Match[str]) -> str:
    """Protego would take a group for `Smart` as ours, and not one for `SmartTargetBot/1.0`."""
    return f"User-agent: {line[1] if line[1].lower() in ('*', PRODUCT_TOKEN.lower()) else 'another'}"


class Robots:
    """One origin's rules for this crawler. An empty file allows everything."""

    def __init__(self, body: bytes, url: URL) -> None:
        if len(body) > MAX_ROBOTS_BYTES:  # a rule that is cut short would cover too much
            body = body[: max(body.rfind(end, 0, MAX_ROBOTS_BYTES) for end in b"\r\n") + 1]
        self._rules = Protego.parse(_AGENT.sub(_exact_agent, body.decode("utf-8-sig", "replace")))
        self.sitemaps = [found for text in self._rules.sitemaps if (found := resolve(url, text))]
        delay = self._rules.crawl_delay(PRODUCT_TOKEN) or 0
        self.delay_s = min(delay, MAX_CRAWL_DELAY_S) if delay > 0 else 0

    def allows(self, url: URL) -> bool:
        return self._rules.can_fetch(str(url), PRODUCT_TOKEN)
