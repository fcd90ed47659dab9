"""A month's statements, and each as a document."""

import io

from aiohttp import web
from msgspec import to_builtins

from console.admin import campaigns, publisher, statements
from console.admin.downloads import attachment
from console.admin.operation import Params
from console.cli import statement_tables
from console.dashboard.context import Context, page, redirect
from console.dashboard.fields import unix_lines
from console.dashboard.posted import form_of
from core.campaigns.image_files import MAX_BYTES
from core.common.errors import UserError


def _file(text: str, kind: str, *name: str) -> web.Response:
    return web.Response(text=text, content_type=f"text/{kind}", headers=attachment(name, kind))


@page("/statements")
async def of_month(ctx: Context) -> web.Response:
    found = await statements.statements(ctx.backend, ctx.params(statements.Month))
    if ctx.arg("format") == "csv":
        statement_tables.print_summary(to_builtins(found.statements), text := io.StringIO())
        return _file(text.getvalue(), "csv", "statements", found.month)
    rows = ctx.matching(found.statements, lambda each: f"{each.advertiser} {each.name}")
    return ctx.render("statements.html", found=found, paged=ctx.paginate(rows, 50))


@page("/statements/show")
async def show(ctx: Context) -> web.Response:
    asked = ctx.params(statements.AdvertisersMonth)
    found = await statements.statement(ctx.backend, asked)
    name = "statement", found.name[:60], found.month
    match ctx.arg("format"):
        case "csv":
            statement_tables.print_statement(to_builtins(found), text := io.StringIO())
            return _file(text.getvalue(), "csv", *name)
        case "html":
            return _file(await statements.document(ctx.backend, asked), "html", *name)
    return ctx.render("statement.html", statement=found)


@page("/statements/letterhead")
async def letterhead(ctx: Context) -> web.Response:
    ctx.backend.require_admin()
    return ctx.render("letterhead.html", typed=await publisher.show(ctx.backend, Params()), problem=None)


@page("/statements/letterhead", "POST")
async def save_letterhead(ctx: Context) -> web.Response:
    form = await form_of(ctx.request)
    typed = {name: unix_lines(form.texts.get(name, "")).strip() for name in ("name", "address", "logo")}
    try:
        if upload := form.files.get("upload"):
            logo = campaigns.Image(upload.name, upload.file.read(MAX_BYTES + 1))
            typed["logo"] = (await campaigns.add_image(ctx.backend, logo)).image
        await publisher.save(ctx.backend, ctx.params(publisher.Letterhead, typed))
    except UserError as error:
        return ctx.render("letterhead.html", 400, typed=typed, problem=str(error))
    return redirect("/statements", done="letterhead")
