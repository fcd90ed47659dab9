"""The `[content]` table of the settings."""

from core.section import Section


class ContentSettings(Section, frozen=True):
    """Keywords and topics (Agents W2 and W3)."""
