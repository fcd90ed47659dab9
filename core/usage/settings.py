"""The `[usage]` table of the settings."""

from typing import Annotated

from core.section import Section, about


class UsageSettings(Section, frozen=True):
    """Sessions and visiting patterns (Agents P1, P2, D1 and D2)."""

    session_gap_s: Annotated[float, about("A longer pause, in seconds, starts a new session.", 1)] = 1800
