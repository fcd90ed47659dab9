"""Operations that give access and take it away, and the record of changes."""

import ipaddress
import time
from typing import Annotated, Any
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from console.admin.access import CODE_LIFETIME_S, OWNER, login_link, owners_token
from console.admin.advertisers import AdvertiserParams, directory
from console.admin.operation import Backend, Params, operation
from core.common.errors import UserError
from storage.admin import access, audit
from storage.admin.access import User
from storage.db.database import Connection

_PRIVATE_NAMES = (".local", ".localdomain", ".internal", ".lan", ".home", ".corp", ".home.arpa")


class Token(Params, frozen=True):
    name: Annotated[str, Meta(max_length=64)]


class NewToken(Token, frozen=True):
    admin: bool = False


class Link(Params, frozen=True):
    link: str


class Recent(Params, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 100


class LoginLink(Struct, frozen=True):
    url: str
    expires_in_s: int


class CreatedToken(Struct, frozen=True):
    name: str
    admin: bool
    token: str


class ListedToken(Struct, frozen=True):
    name: str
    admin: bool
    created_at: float
    created_by: str


class CreatedLink(Struct, frozen=True):
    id: str
    advertiser: str
    url: str
    warning: str | None  # if the advertiser can't reach it


class ListedLink(Struct, frozen=True):
    id: str
    advertiser: str
    advertiser_name: str
    created_at: float
    created_by: str
    warning: str | None


class AuditEntry(Struct, frozen=True):
    made_at: float
    author: str
    action: str
    details: dict[str, Any]


@operation("POST", "login", changes=False)
async def login(backend: Backend, params: Params) -> LoginLink:
    """Make a link that logs the caller in to the dashboard, once."""

    def issue(connection: Connection) -> str:
        user = backend.user
        token = owners_token(backend.home) if user == OWNER else access.token_named(connection, user.name)
        if token is None:
            raise UserError(f"The token {user.name!r} has been revoked.")
        return login_link(connection, token, backend.settings.server.admin_url)

    return LoginLink(await backend.write(issue), CODE_LIFETIME_S)


@operation("POST", "tokens/create")
async def create_token(backend: Backend, params: NewToken) -> CreatedToken:
    """Make a named token, read-only unless `admin`. Its secret is shown this once."""
    name = params.name
    if not name or not all(character.isalnum() or character in "._-@" for character in name):
        raise UserError(f"{name!r} can't name a token. Use letters, digits and . _ - @")
    if name.casefold() == OWNER.name:
        raise UserError(f"{name!r} stands for the home folder's admin-token. Choose another name.")
    user = User(name, params.admin)

    def add(connection: Connection) -> str:
        alike = [
            row["name"] for row in access.tokens(connection) if row["name"].casefold() == name.casefold()
        ]
        if not alike and (secret := access.add_token(connection, user, backend.user.name, time.time())):
            return secret
        taken = alike[0] if alike else name
        raise UserError(f"There is already a token named {taken!r}. Revoke it, or choose another name.")

    return CreatedToken(name, params.admin, await backend.write(add))


@operation("GET", "tokens", private=True, key="tokens")
async def tokens(backend: Backend, params: Params) -> list[ListedToken]:
    """The named tokens, without their secrets."""
    return [ListedToken(**row) for row in await backend.read(access.tokens)]


@operation("POST", "tokens/revoke", key="revoked")
async def revoke_token(backend: Backend, params: Token) -> str:
    """Revoke a token, and end the sessions that began with it."""
    if not await backend.write(lambda connection: access.revoke_token(connection, params.name)):
        raise UserError(f"There is no token named {params.name!r}. Run: smarttarget token list")
    return params.name


def unreachable(admin_url: str) -> str | None:
    """Why an advertiser can't open links at this address, and what to do, if its form tells."""
    host = (urlsplit(admin_url).hostname or "").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
        is_own, is_private = address.is_loopback or address.is_unspecified, not address.is_global
    except ValueError:
        is_own = host.rpartition(".")[2] == "localhost"
        is_private = "." not in host or host.endswith(_PRIVATE_NAMES)
    if not (is_own or is_private):
        return None
    where = "on this machine" if is_own else "within your own network"
    return (
        f"Advertisers can't open links at {admin_url}, which works only {where}. Put the dashboard behind a "
        "proxy with a public address, set admin_url under [server] in settings.toml to it, and restart. "
        "Links that you have made then work with that address in front of /share/."
    )


@operation("POST", "links/create")
async def create_link(backend: Backend, params: AdvertiserParams) -> CreatedLink:
    """Make a read-only link to one advertiser's reports. Its address is shown this once."""
    advertiser = (await directory(backend)).find(params.advertiser).id
    id, secret = await backend.write(
        lambda connection: access.add_link(connection, advertiser, backend.user.name, time.time())
    )
    address = backend.settings.server.admin_url
    return CreatedLink(id, advertiser, f"{address}/share/{secret}", unreachable(address))


@operation("GET", "links", private=True, key="links")
async def links(backend: Backend, params: Params) -> list[ListedLink]:
    """Advertisers' links, without their secrets."""
    warning, names = unreachable(backend.settings.server.admin_url), await directory(backend)
    return [
        ListedLink(**row, advertiser_name=names.title(row["advertiser"]), warning=warning)
        for row in await backend.read(access.links)
    ]


@operation("POST", "links/revoke", key="revoked")
async def revoke_link(backend: Backend, params: Link) -> str:
    """Revoke an advertiser's link, by its id."""
    if not await backend.write(lambda connection: access.revoke_link(connection, params.link)):
        raise UserError(f"There is no link {params.link!r}. Run: smarttarget link list")
    return params.link


@operation("GET", "audit", private=True, key="changes")
async def recent_changes(backend: Backend, params: Recent) -> list[AuditEntry]:
    """The latest changes, and who made each."""
    return [AuditEntry(**row) for row in await backend.read(lambda c: audit.latest(c, params.limit))]
