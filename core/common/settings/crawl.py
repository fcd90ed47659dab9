"""The `[crawl]` table of the settings."""

from typing import Annotated

from core.common.settings.section import Section, about


class CrawlSettings(Section, frozen=True):
    """Fetching pages (Agent W1)."""

    connections: Annotated[int, about("Requests to one host at once, beside two for new pages.", 1, 64)] = 4
    delay_s: Annotated[float, about("Seconds between requests to one host. Loopback has none.", 0)] = 0.2
    timeout_s: Annotated[float, about("Seconds that one request may take.", 0.1)] = 20
    renew_hours: Annotated[float, about("Hours until a page is checked for changes.", 0.001)] = 24
    survey_minutes: Annotated[
        float, about("Minutes until robots.txt, sitemaps and start pages are read again.", 0.05)
    ] = 60
    max_pages: Annotated[int, about("The most URLs crawled on one site.", 10)] = 50_000
    max_page_bytes: Annotated[int, about("The largest page, after decompression.", 1000)] = 5_000_000
