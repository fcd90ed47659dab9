"""Telling our own pages' requests from those that another site makes a browser send.

SameSite is not enough: it ignores ports, and the ad server on the same host serves advertisers' HTML.
"""

import ipaddress

from aiohttp import web
from yarl import URL

from console.admin.operation import Forbidden
from core.common.errors import UserError


def _origin(text: str) -> URL | None:
    """A scheme, a host and perhaps a port, with nothing more."""
    try:
        url = URL(text)
        is_bare = url.scheme in ("http", "https") and url.host and str(url).rstrip("/") == str(url.origin())
    except ValueError:
        return None
    return url.origin() if is_bare else None


def checked_admin_url(text: str) -> str:
    """As a browser writes it in an Origin header."""
    if not (origin := _origin(text)):
        raise UserError(
            f"admin_url: {text!r} must be an address with no path, like https://admin.example.org"
        )
    return str(origin)


def _is_direct(host: str | None) -> bool:
    """Whether it needs no DNS, where anyone can point a name of theirs at this machine."""
    try:
        return host == "localhost" or bool(ipaddress.ip_address(host or ""))
    except ValueError:
        return False


def _own_origins(request: web.Request, admin_url: str) -> set[str]:
    named, asked = _origin(admin_url), _origin(f"http://{request.headers.get('Host', '')}")
    if asked and _is_direct(asked.host):
        return {admin_url, str(asked)}  # a proxy may pass on either Host
    if asked and named and asked.host == named.host:
        return {admin_url}
    raise Forbidden("The dashboard does not go by this host name. Name it in settings.toml, as admin_url.")


def check_browser(request: web.Request, admin_url: str) -> None:
    """Refuse a foreign Host, and all that comes from another origin but a link that a person follows."""
    own, headers = _own_origins(request, admin_url), request.headers
    is_ours = headers.get("Origin", admin_url) in own
    if headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
        is_ours &= request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
    if not is_ours:
        raise Forbidden(
            "This request came from another site. Behind a proxy, set admin_url in settings.toml."
        )
