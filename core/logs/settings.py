"""The `[logs]` table of the settings."""

from core.section import Section


class LogSettings(Section, frozen=True):
    """Importing logs (Agent C)."""
