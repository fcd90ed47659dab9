"""The `[usage]` table of the settings."""

from typing import Annotated

from core.common.settings.section import Section, about


class UsageSettings(Section, frozen=True):
    """Sessions and visiting patterns (Agents P1, P2, D1 and D2)."""

    session_gap_s: Annotated[float, about("A longer pause, in seconds, starts a new session.", 1)] = 1800
    max_patterns: Annotated[int, about("The most visiting patterns. Few sessions give fewer.", 1, 200)] = 50
    refresh_s: Annotated[
        float, about("Seconds until a small change is mined. Large ones are mined at once.", 1)
    ] = 3600
