"""The demo magazine as a web site. Like any publisher's, it knows the ad server only through the tag."""

import hashlib
from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler
from jinja2 import Environment, PackageLoader, StrictUndefined

from console.demo.content import Advert, Article, adverts, articles, search, sections

__all__ = ["Advert", "Article", "adverts", "application", "articles"]

_ASSETS = {"site.css": "text/css", "consent.js": "text/javascript", "icon.svg": "image/svg+xml"}
_MORE_TO_READ = 3


def application(ad_server: str) -> web.Application:
    """The magazine and the shops. `ad_server` is the address at which a reader's browser finds the tag."""
    templates = Environment(
        loader=PackageLoader("console.demo"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(ad_server=ad_server.rstrip("/"), sections=sections())

    def render(template: str, **values: object) -> str:
        return templates.get_template(template).render(values)

    pages = {"/": render("home.html")}
    for section in sections():
        pages[section.path] = render("section.html", section=section)
        for place, article in enumerate(section.articles):
            others = section.articles[place + 1 :] + section.articles[:place]
            pages[article.path] = render(
                "article.html", section=section, article=article, more=others[:_MORE_TO_READ]
            )
    shops = {advert.path: render("shop.html", advert=advert) for advert in adverts()}

    async def results(request: web.Request) -> web.Response:
        query = request.query.get("q", "").strip()
        return _answer(request, render("search.html", query=query, found=search(query)), "text/html")

    async def robots(request: web.Request) -> web.Response:
        text = f"User-agent: *\nDisallow: /search\n\nSitemap: {request.url.origin()}/sitemap.xml\n"
        return _answer(request, text, "text/plain")

    async def sitemap(request: web.Request) -> web.Response:
        text = render("sitemap.xml.txt", origin=request.url.origin(), paths=pages)
        return _answer(request, text, "application/xml")

    async def missing(_: web.Request) -> web.Response:
        return web.Response(status=404, text=render("missing.html"), content_type="text/html")

    app = web.Application()
    for path, html in (pages | shops).items():
        app.router.add_get(path, _fixed(html, "text/html"))
    for name, content_type in _ASSETS.items():
        text = files("console.demo").joinpath(f"static/{name}").read_text(encoding="utf-8")
        app.router.add_get(f"/static/{name}", _fixed(text, content_type))
    app.router.add_get("/search", results)
    app.router.add_get("/robots.txt", robots)
    app.router.add_get("/sitemap.xml", sitemap)
    app.router.add_get("/{anything:.*}", missing)
    return app


def _fixed(text: str, content_type: str) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        return _answer(request, text, content_type)

    return handle


def _answer(request: web.Request, text: str, content_type: str) -> web.Response:
    """The text, or 304 when the client already holds it."""
    etag = hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
    headers = {"ETag": f'"{etag}"', "Cache-Control": "no-cache"}
    if any(held.value in (etag, "*") for held in request.if_none_match or ()):
        return web.Response(status=304, headers=headers)
    return web.Response(text=text, content_type=content_type, headers=headers)
