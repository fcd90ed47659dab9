from typing import Annotated, Literal

from core.common.settings.section import Section, about


class MailSettings(Section, frozen=True):
    """Alerts and advertisers' weekly reports. Nothing is sent until there is a `host`."""

    host: Annotated[str, about("Your SMTP server.")] = ""
    port: Annotated[int, about("Its port.", 1, 65535)] = 587
    security: Annotated[
        Literal["starttls", "tls", "none"], about("starttls, tls (usual on port 465) or none.")
    ] = "starttls"
    user: Annotated[str, about("The name to log in with. Empty means no login.")] = ""
    password: Annotated[str, about("Its password.")] = ""
    sender: Annotated[str, about("The address that mail comes from.")] = ""
    alerts_to: Annotated[tuple[str, ...], about("Who is told when something needs attention.")] = ()
