"""Operations that give access and take it away, and the record of changes."""

import time
from typing import Annotated

from msgspec import Meta

from console.admin.access import CODE_LIFETIME_S, OWNER, login_link, owners_token
from console.admin.campaigns import Advertiser, require_advertiser
from console.admin.operation import Answer, Backend, Given, operation
from core.common.errors import UserError
from storage.admin import access, audit
from storage.admin.access import User
from storage.db.database import Connection


class Token(Given, frozen=True):
    name: Annotated[str, Meta(max_length=64)]


class NewToken(Token, frozen=True):
    admin: bool = False


class Link(Given, frozen=True):
    link: str


class Recent(Given, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 100


@operation("POST", "login", changes=False)
async def login(backend: Backend, given: Given) -> Answer:
    """Make a link that logs the caller in to the dashboard, once."""

    def issue(connection: Connection) -> str:
        user = backend.user
        token = owners_token(backend.home) if user == OWNER else access.token_named(connection, user.name)
        if token is None:
            raise UserError(f"The token {user.name!r} has been revoked.")
        return login_link(connection, token, backend.settings.server.admin_url)

    return {"url": await backend.write(issue), "expires_in_s": CODE_LIFETIME_S}


@operation("POST", "tokens/create")
async def create_token(backend: Backend, given: NewToken) -> Answer:
    """Make a named token, read-only unless `admin`. Its secret is shown this once."""
    name = given.name
    if not name or not all(character.isalnum() or character in "._-@" for character in name):
        raise UserError(f"{name!r} can't name a token. Use letters, digits and . _ - @")
    if name.casefold() == OWNER.name:
        raise UserError(f"{name!r} stands for the home folder's admin-token. Choose another name.")
    user = User(name, given.admin)
    secret = await backend.write(lambda c: access.add_token(c, user, backend.user.name, time.time()))
    if secret is None:
        raise UserError(f"There is already a token named {name!r}. Revoke it, or choose another name.")
    return {"name": name, "admin": given.admin, "token": secret}


@operation("GET", "tokens", private=True)
async def tokens(backend: Backend, given: Given) -> Answer:
    """The named tokens, without their secrets."""
    return {"tokens": await backend.read(access.tokens)}


@operation("POST", "tokens/revoke")
async def revoke_token(backend: Backend, given: Token) -> Answer:
    """Revoke a token, and end the sessions that began with it."""
    if not await backend.write(lambda connection: access.revoke_token(connection, given.name)):
        raise UserError(f"There is no token named {given.name!r}. Run: smarttarget token list")
    return {"revoked": given.name}


@operation("POST", "links/create")
async def create_link(backend: Backend, given: Advertiser) -> Answer:
    """Make a read-only link to one advertiser's reports. Its address is shown this once."""
    await require_advertiser(backend, given.advertiser)
    id, secret = await backend.write(
        lambda connection: access.add_link(connection, given.advertiser, backend.user.name, time.time())
    )
    url = f"{backend.settings.server.admin_url}/share/{secret}"
    return {"id": id, "advertiser": given.advertiser, "url": url}


@operation("GET", "links")
async def links(backend: Backend, given: Given) -> Answer:
    """Advertisers' links, without their secrets."""
    return {"links": await backend.read(access.links)}


@operation("POST", "links/revoke")
async def revoke_link(backend: Backend, given: Link) -> Answer:
    """Revoke an advertiser's link, by its id."""
    if not await backend.write(lambda connection: access.revoke_link(connection, given.link)):
        raise UserError(f"There is no link {given.link!r}. Run: smarttarget link list")
    return {"revoked": given.link}


@operation("GET", "audit")
async def recent_changes(backend: Backend, given: Recent) -> Answer:
    """The latest changes, and who made each."""
    return {"changes": await backend.read(lambda connection: audit.latest(connection, given.limit))}
