"""Who a request to the admin port is from, and logging in and out."""

import hmac
import time

from aiohttp import web

from console.admin.operation import Backend, Forbidden
from console.admin.origins import check_browser
from console.daemon.home import Home
from core.common.ids import stable_id
from core.common.network import TrustedProxies
from core.common.rate_limit import RateLimit
from storage.admin import access
from storage.admin.access import User
from storage.db.database import Connection

CODE_LIFETIME_S = 15 * 60
SESSION_LIFETIME_S = 14 * 86_400
FAILURES_A_MINUTE = 10  # from one address

OWNER = User("owner", admin=True)  # whoever holds the home folder's admin-token

USER = web.RequestKey("user", User)
FAILURES = web.AppKey("failures", RateLimit)


def owners_token(home: Home) -> bytes:
    return access.digest(home.admin_token())


def login_link(connection: Connection, token: bytes, admin_url: str) -> str:
    """Logs in once, as the holder of `token`."""
    code = access.add_login(connection, "code", token, time.time(), CODE_LIFETIME_S)
    return f"{admin_url}/login?code={code}"


def _is_secure(backend: Backend) -> bool:
    return backend.settings.server.admin_url.startswith("https:")


def _cookie(backend: Backend) -> str:
    """Cookies ignore ports, so two installations on one host need two names."""
    prefix = "__Host-" if _is_secure(backend) else ""
    return f"{prefix}smarttarget-{stable_id(str(backend.home.path)) % 16**8:08x}"


async def _holder(backend: Backend, token: bytes) -> User | None:
    if hmac.compare_digest(token, owners_token(backend.home)):
        return OWNER  # needs no database, so `status` can say that it is down
    return await backend.read(lambda connection: access.holder(connection, token))


async def identify(backend: Backend, request: web.Request) -> User | None:
    """By bearer token or, since another site can make a browser send it, by a cookie that is checked."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return await _holder(backend, access.digest(secret.strip()))
    if not (session := request.cookies.get(_cookie(backend))):
        return None
    check_browser(request, backend.settings.server.admin_url)
    if request.method not in ("GET", "HEAD") and not {"Origin", "Sec-Fetch-Site"} & request.headers.keys():
        raise Forbidden("A change made with a login cookie needs an Origin header. Scripts use a token.")
    token = await backend.read(
        lambda c: access.token_behind(c, "session", session, time.time(), SESSION_LIFETIME_S)
    )
    return await _holder(backend, token) if token else None


def _address(backend: Backend, request: web.Request) -> str:
    forwarded = ",".join(request.headers.getall("X-Forwarded-For", ())).replace(",", " ").split()
    return TrustedProxies(backend.settings.server.trusted_proxies).client([*forwarded, request.remote or ""])


async def log_in(backend: Backend, request: web.Request, secret: str) -> web.Response | None:
    """Trade a token or a one-time code for a session, and redirect to `/`. None if it is neither."""
    check_browser(request, backend.settings.server.admin_url)
    failures, address, now = request.app[FAILURES], _address(backend, request), time.time()
    if failures.is_used_up(address, now):
        text = "Too many failed logins. Try again in a minute."
        return web.Response(status=429, text=text, headers={"Retry-After": "60"})
    secret = secret.strip()
    coded = await backend.read(lambda c: access.token_behind(c, "code", secret, now, CODE_LIFETIME_S))
    token = coded or access.digest(secret)

    def begin(connection: Connection) -> str | None:
        if coded and not access.end_login(connection, secret):
            return None  # another request has just used it
        return access.add_login(connection, "session", token, now, SESSION_LIFETIME_S)

    if not (await _holder(backend, token) and (session := await backend.write(begin))):
        failures.allows(address, now)
        return None
    response = web.Response(status=303, headers={"Location": "/"})
    name, tls = _cookie(backend), _is_secure(backend)
    response.set_cookie(name, session, max_age=SESSION_LIFETIME_S, httponly=True, samesite="Lax", secure=tls)
    return response


async def log_out(backend: Backend, request: web.Request) -> web.Response:
    """End the request's session, and redirect to `/login`."""
    if session := request.cookies.get(_cookie(backend)):
        await backend.write(lambda connection: access.end_login(connection, session))
    response = web.Response(status=303, headers={"Location": "/login"})
    response.del_cookie(_cookie(backend), secure=_is_secure(backend))
    return response


async def shared_advertiser(backend: Backend, secret: str) -> str | None:
    """Whose reports `/share/<secret>` may show."""
    return await backend.read(lambda connection: access.linked_advertiser(connection, secret))
