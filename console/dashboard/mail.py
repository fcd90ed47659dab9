"""Where mail goes, and a test of it."""

from aiohttp import web

from console.admin import mail
from console.admin.operation import Params
from console.dashboard.context import Context, page, redirect
from storage.campaigns import rules


@page("/mail")
async def show(ctx: Context) -> web.Response:
    listed = (await ctx.backend.read(rules.latest)).rules.advertisers
    weekly = [advertiser for advertiser in listed if advertiser.weekly_report]
    return ctx.render("mail.html", mail=await mail.state(ctx.backend, Params()), paged=ctx.paginate(weekly))


@page("/mail/test", "POST")
async def send_test(ctx: Context) -> web.Response:
    await mail.send_test(ctx.backend, await ctx.posted(Params))
    return redirect("/mail", done="mailed")
