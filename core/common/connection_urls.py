"""The addresses of the database and the broker. They hold passwords, so no message may quote one whole."""

import re
from itertools import takewhile

from core.common.errors import UserError

_PARTS = re.compile(r"(?P<scheme>[\w+]+)://(?:(?P<login>[^@/?#]*)@)?(?P<place>[^@?]*)(?:\?(?P<query>[^@]*))?")
ESCAPES = "In a password, write @ as %40, / as %2F, ? as %3F, # as %23, & as %26 and % as %25."
_SECRET_PARAMETER = re.compile(r"\w*(password|secret|token)\w*=", re.IGNORECASE)
_HOST = re.compile(r"(\[[^]]*]|[^:&=]*)(:\d*)?")
# What else follows a secret may be the rest of it, after an & that should have been escaped.
_PLAIN_PARAMETER = re.compile(
    r"(host|hostaddr|port|dbname|user|options|passfile|service|replication|channel_binding|client_encoding"
    r"|connect_timeout|(fallback_)?application_name|keepalives(_idle|_interval|_count)?|tcp_user_timeout"
    r"|ssl(mode|cert|certmode|key|rootcert|crl|crldir|sni|compression|negotiation|_m(in|ax)_protocol_version)"
    r"|gss(encmode|lib|delegation)|krbsrvname|require_auth|requirepeer|target_session_attrs"
    r"|load_balance_hosts|ca|cert|key)="
)


def _parts(url: str) -> re.Match[str] | None:
    """None also where a password stands in the place of something that errors quote, such as a port."""
    if not (parts := _PARTS.fullmatch(url)):
        return None
    hosts = parts["place"].partition("/")[0].split(",")
    parameters = (parts["query"] or "").split("&")
    quotable = parts["place"], *(each for each in parameters if not _SECRET_PARAMETER.match(each))
    is_sound = all(map(_HOST.fullmatch, hosts)) and not any(map(_SECRET_PARAMETER.search, quotable))
    return parts if is_sound else None


def database_url(given: str) -> str:
    """Empty for SQLite."""
    if given.lower() in ("", "sqlite"):
        return ""
    parts = _parts(given)
    if not parts or parts["scheme"].lower().partition("+")[0] not in ("postgres", "postgresql"):
        raise UserError(
            f"The database must be sqlite, or like postgresql://user:password@host/name. {ESCAPES}"
        )
    return "postgresql" + given[parts.end("scheme") :]


def broker_url(given: str) -> str:
    """Empty for the daemon's own."""
    if given.lower() in ("", "local"):
        return ""
    parts = _parts(given)
    if not parts or parts["scheme"] not in ("nats", "tls") or not parts["place"]:
        raise UserError(f"The broker must be local, or like nats://user:password@host:4222. {ESCAPES}")
    return given


def without_secrets(url: str) -> str:
    """NATS takes a lone user name for a token, so none is kept there."""
    if not (parts := _parts(url)):
        return ""
    user = (parts["login"] or "").partition(":")[0] if parts["scheme"] == "postgresql" else ""
    parameters = (parts["query"] or "").split("&")
    before = list(takewhile(lambda each: not _SECRET_PARAMETER.match(each), parameters))
    query = "&".join([*before, *filter(_PLAIN_PARAMETER.match, parameters[len(before) :])])
    return f"{parts['scheme']}://{user and f'{user}@'}{parts['place']}{query and f'?{query}'}"


def with_login_of(other: str, url: str) -> str:
    """A database's `url`, with the password of another database of the same user on the same server."""
    ours, theirs = _parts(url), _parts(other)
    if not (ours and theirs) or without_secrets(other).split("/")[2] != url.split("/")[2]:
        return url
    login = f"{theirs['login']}@" if theirs["login"] else ""
    secrets = filter(_SECRET_PARAMETER.match, (theirs["query"] or "").split("&"))
    query = "&".join(filter(None, (ours["query"], *secrets)))
    return f"{ours['scheme']}://{login}{ours['place']}{query and f'?{query}'}"
