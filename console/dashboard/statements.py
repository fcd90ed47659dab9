"""A month's statements, and each as a document."""

import io

from aiohttp import web
from msgspec import to_builtins

from console.admin import statements
from console.cli import statement_tables
from console.dashboard.context import Context, page
from console.dashboard.downloads import attachment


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
