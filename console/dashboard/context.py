"""How a page is declared, and what it knows of the request that it answers."""

import math
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Generic, Literal, TypeVar
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import msgspec
from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined

from console.admin.access import USER
from console.admin.operation import STATUSES, Backend, too_large
from console.charts import Axis
from console.dashboard import wording
from console.dashboard.posted import form_of
from console.dashboard.repeats import Repeats
from core.campaigns.creatives import content_of
from core.campaigns.schedule import day_at
from core.common.errors import UserError
from core.common.forms import Mistakes, fill

T = TypeVar("T")
S = TypeVar("S", bound=msgspec.Struct)

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def link(path: str, /, **query: object) -> str:
    """Ids go in the query, because an id may be `..` or hold a slash."""
    params = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(params)}" if params else path


def once(path: str, /, **query: object) -> str:
    """The address for a form that must act once, however often it is sent."""
    return link(path, **query, once=secrets.token_hex(8))


def redirect(path: str, /, **query: object) -> web.Response:
    return web.Response(status=303, headers={"Location": link(path, **query)})


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(wording.FILTERS)
_templates.filters["entry"] = lambda key, mapping: mapping.get(key)
_templates.globals.update(link=link, once=once, axis=Axis.spanning, content_of=content_of)


@dataclass(frozen=True)
class Pagination(Generic[T]):
    """One page of a long list."""

    rows: Sequence[T]
    number: int
    last: int
    skipped: int
    total: int


@dataclass(frozen=True)
class Context:
    request: web.Request
    backend: Backend  # acting as whoever is logged in
    query: Mapping[str, str]  # the address's, unless a page takes a posted form for it

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.backend.settings.billing.timezone)

    @property
    def today(self) -> date:
        return day_at(time.time(), self.zone)

    def arg(self, name: str) -> str:
        return self.query.get(name, "")

    def params(self, kind: type[S], written: Mapping[str, Any] | None = None) -> S:
        """An operation's parameters, from the query unless they are `written` elsewhere."""
        written = self.query if written is None else written
        try:
            return fill(kind, {name: written[name] for name in kind.__struct_fields__ if written.get(name)})
        except Mistakes as mistakes:
            raise UserError("\n".join(map(str, mistakes.found))) from None

    async def posted(self, kind: type[S]) -> S:
        return self.params(kind, {**self.request.query, **(await form_of(self.request)).texts})

    def here(self, **changed: object) -> str:
        return link(self.request.path, **{**self.request.query, "page": None, "done": None, **changed})

    def matching(self, rows: Iterable[T], text: Callable[[T], str]) -> list[T]:
        """The rows that hold every word of the search."""
        words = self.arg("q").casefold().split()
        return [row for row in rows if all(word in text(row).casefold() for word in words)]

    @property
    def page_number(self) -> int:
        asked = self.arg("page")[:9]
        return max(1, int(asked)) if asked.isdecimal() else 1

    def paginate(self, rows: Sequence[T], size: int = 25) -> Pagination[T]:
        last = max(1, math.ceil(len(rows) / size))
        number = min(self.page_number, last)
        skipped = (number - 1) * size
        return Pagination(rows[skipped : skipped + size], number, last, skipped, len(rows))

    def render(self, template: str, /, status: int = 200, **values: object) -> web.Response:
        text = _templates.get_template(template).render(
            values, ctx=self, user=self.request.get(USER), currency=self.backend.settings.billing.currency
        )
        clips = f"{self.backend.settings.server.public_url}/v1/media/"
        headers = {"Content-Security-Policy": f"{POLICY}; media-src {clips}"}
        body = text.encode(errors="replace")
        return web.Response(
            body=body, status=status, content_type="text/html", charset="utf-8", headers=headers
        )


View = Callable[[Context], Awaitable[web.Response]]

PAGES: list[tuple[str, str, View]] = []


def page(
    path: str, method: Literal["GET", "POST"] = "GET", *, for_anyone: bool = False
) -> Callable[[View], View]:
    """Posting to a page needs admin rights, unless it is `for_anyone`."""

    def register(view: View) -> View:
        async def guarded(ctx: Context) -> web.Response:
            ctx.backend.require_admin()
            return await view(ctx)

        PAGES.append((method, path, view if method == "GET" or for_anyone else guarded))
        return view

    return register


async def answer(view: View, backend: Backend, repeats: Repeats, request: web.Request) -> web.Response:
    ctx = Context(request, backend.acting_as(request[USER]) if USER in request else backend, request.query)
    try:
        return await repeats.answer(request, lambda: view(ctx))
    except UserError as error:
        return ctx.render("error.html", STATUSES.get(type(error), 400), problem=str(error))
    except web.HTTPRequestEntityTooLarge:
        return ctx.render("error.html", 413, problem=too_large(request))
