"""The addresses of the database and the broker. They hold passwords, so no message may quote one whole."""

import re

from core.errors import Refusal

_PARTS = re.compile(r"(?P<scheme>[\w+]+)://(?:(?P<login>[^@/?#]*)@)?(?P<place>[^@?]*)(?:\?(?P<query>[^@]*))?")
_ESCAPES = "In a password, write @ as %40, / as %2F, ? as %3F, # as %23 and % as %25."
_SECRET_PARAMETER = re.compile(r"\w*(password|secret|token)\w*=", re.IGNORECASE)


def database_url(given: str) -> str:
    """Empty for SQLite."""
    if given.lower() in ("", "sqlite"):
        return ""
    parts = _PARTS.fullmatch(given)
    if not parts or parts["scheme"].lower().partition("+")[0] not in ("postgres", "postgresql"):
        raise Refusal(
            f"The database must be sqlite, or like postgresql://user:password@host/name. {_ESCAPES}"
        )
    return "postgresql" + given[parts.end("scheme") :]


def broker_url(given: str) -> str:
    """Empty for the daemon's own."""
    if given.lower() in ("", "local"):
        return ""
    parts = _PARTS.fullmatch(given)
    if not parts or parts["scheme"] not in ("nats", "tls") or not parts["place"]:
        raise Refusal(f"The broker must be local, or like nats://user:password@host:4222. {_ESCAPES}")
    return given


def without_secrets(url: str) -> str:
    """NATS takes a lone user name for a token, so none is kept there."""
    if not (parts := _PARTS.fullmatch(url)):
        return ""
    user = (parts["login"] or "").partition(":")[0] if parts["scheme"] == "postgresql" else ""
    query = "&".join(each for each in (parts["query"] or "").split("&") if not _SECRET_PARAMETER.match(each))
    return f"{parts['scheme']}://{user and f'{user}@'}{parts['place']}{query and f'?{query}'}"
