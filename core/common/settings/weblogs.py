"""The `[logs]` table of the settings."""

from typing import Annotated

from core.common.settings.section import Section, about


class LogSettings(Section, frozen=True):
    """Importing logs (Agent C)."""

    format: Annotated[
        str, about("An nginx log_format or Apache LogFormat string, for logs that are not recognised.")
    ] = ""
    uid_consent: Annotated[
        bool, about("Whether every uid in your logs has consented to a profile. Otherwise: sessions only.")
    ] = False
