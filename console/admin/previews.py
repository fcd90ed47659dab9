"""Links that show a campaign's ads on a real page."""

import time

from msgspec import Struct

from console.admin.operation import Backend, Params, operation
from console.admin.performance import find_ad, find_campaign
from core.billing.tokens import Signer
from core.campaigns import previews
from core.common.errors import UserError
from core.common.urls import parse_url
from storage.campaigns import rules
from storage.db import keys
from storage.db.database import Connection


class PreviewParams(Params, frozen=True):
    campaign: str
    url: str | None = None  # by default, the first site's home page
    ad: str | None = None


class PreviewLink(Struct, frozen=True):
    url: str
    expires_at: int


@operation("POST", "campaign/preview")
async def preview(backend: Backend, params: PreviewParams) -> PreviewLink:
    """A link to a page on which the tag shows this campaign's ads, even a draft's, and counts nothing."""
    page = params.url or next((site.start_url for site in backend.settings.scope().all), "")
    if parse_url(page) is None:
        raise UserError("Give the full address of a page that has the tag, like https://example.org/jazz")

    def query(connection: Connection) -> PreviewLink:
        campaign = find_campaign(rules.latest(connection).rules, params.campaign)
        if not campaign.ads:
            raise UserError(f"The draft {campaign.id} has no ads to show yet.")
        ad = find_ad(campaign, params.ad).id if params.ad else None
        ticket = previews.Ticket(campaign.id, ad, int(time.time()) + previews.VALID_S)
        [signed] = Signer(keys.signing_keys(connection)).sign(ticket, "preview")
        return PreviewLink(previews.link(page, signed), ticket.expires_at)

    return await backend.read(query)
