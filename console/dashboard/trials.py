"""Running an ad from the form as it stands, saved or not. Nothing is counted or billed."""

import time

from aiohttp import web
from msgspec.structs import replace

from agents.monitor.http.media import MediaFiles
from agents.monitor.http.tag.framing import SANDBOX, frame_page
from agents.monitor.http.verdicts import VERDICT_POLICY, Trial, notice_page, verdict_page
from agents.monitor.serving.presenting import trial_values
from console.dashboard.context import Context, page
from console.dashboard.draft import edited
from console.dashboard.fields import AD, unix_lines
from console.dashboard.posted import form_of
from core.billing.tokens import Signer
from core.campaigns.clicks import Landing
from core.campaigns.creatives import BundleAd, HtmlAd, content_of
from core.campaigns.rules import Ad
from core.campaigns.terms import PriceModel
from core.common.forms import Mistakes, fill
from storage.db import keys

VALID_S = 3600

_UNNAMED = {"id": "preview", "title": "Preview"}


def _framed(text: str, policy: str = VERDICT_POLICY, status: int = 200) -> web.Response:
    """The sandbox gives the page no origin, and the admin server answers no request from such a page."""
    confined = {
        "Content-Security-Policy": f"{policy}; frame-ancestors 'self'",
        "Referrer-Policy": "no-referrer",
    }
    return web.Response(text=text, status=status, content_type="text/html", headers=confined)


@page("/campaigns/trial", "POST")
async def trial(ctx: Context) -> web.Response:
    """The query's `fields` is the prefix of the ad's fields in the form."""
    backend, prefix = ctx.backend, ctx.arg("fields")
    form = (await form_of(ctx.request)).texts
    texts = {each.name: unix_lines(form.get(prefix + each.name, "")) for each in AD}
    try:
        ad = fill(Ad, _UNNAMED | edited(AD, {}, texts))
    except Mistakes as mistakes:
        return _framed(notice_page(f"The ad can't run yet. {mistakes.found[0]}"))
    is_by_order = form.get("pricing.model") in (PriceModel.CPA, PriceModel.CPS)
    landing = Landing.of_ad(ad, is_by_order or bool(form.get("track_conversions")))
    values, public_url = trial_values(form.get("id") or "preview", ad.id), backend.settings.server.public_url
    match content := content_of(ad):
        case HtmlAd():
            markup = content.markup
        case BundleAd():
            markup = await MediaFiles(backend.database, backend.home.path, public_url).markup(content.name)
        case _:
            return _framed(verdict_page(landing, "", values))
    signer = Signer(await backend.read(keys.signing_keys))
    [signed] = signer.sign(Trial(values.campaign, ad.id, landing, int(time.time()) + VALID_S), "click trial")
    values = replace(values, click_url=f"{public_url}/v1/trial/{signed}", size=ad.size or "")
    text = frame_page(markup, landing, values, is_bundle=isinstance(content, BundleAd))
    return _framed(text, SANDBOX)
