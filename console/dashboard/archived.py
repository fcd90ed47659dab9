"""Where links to a campaign lead once it has been archived."""

from functools import wraps

from aiohttp import web

from console.admin.advertisers import directory
from console.dashboard.context import Context, View
from core.campaigns.rules import Campaign
from core.common.errors import UserError
from storage.campaigns import rules
from storage.db.database import Connection


def _archived(connection: Connection, id: str) -> Campaign | None:
    if any(campaign.id == id for campaign in rules.latest(connection).rules.campaigns):
        return None
    return rules.last_archived(connection, [id]).get(id)


def or_archived(view: View) -> View:
    """For a page about the campaign in its address. Reports and the history still link to archived ones."""

    @wraps(view)
    async def either(ctx: Context) -> web.Response:
        try:
            return await view(ctx)
        except UserError:
            if campaign := await ctx.backend.read(lambda c: _archived(c, ctx.arg("campaign"))):
                advertiser = (await directory(ctx.backend)).title(campaign.advertiser)
                return ctx.render("archived.html", campaign=campaign, advertiser=advertiser)
            raise

    return either
