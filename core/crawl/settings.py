"""The `[crawl]` table of the settings."""

from core.section import Section


class CrawlSettings(Section, frozen=True):
    """Fetching pages (Agent W1)."""
