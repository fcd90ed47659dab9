"""The frames in which HTML ads and HTML5 zips run."""

from aiohttp import web
from msgspec.structs import replace

from agents.monitor.http.beacons import Beacons
from agents.monitor.http.media import MediaFiles
from agents.monitor.http.previews import Previews
from agents.monitor.http.server import headers
from agents.monitor.http.tag.framing import SANDBOX, frame_page
from agents.monitor.serving.ad_server import AdServer
from agents.monitor.serving.presenting import macro_values, trial_values
from core.campaigns.clicks import Landing
from core.campaigns.creatives import BundleAd, Creative, HtmlAd
from core.campaigns.macros import MacroValues

_CONFINED = {"Content-Security-Policy": SANDBOX, "Referrer-Policy": "no-referrer"}
_ENDED = "This ad has ended."


class Frames:
    def __init__(self, server: AdServer, beacons: Beacons, previews: Previews, media: MediaFiles) -> None:
        self._server, self._beacons, self._previews, self._media = server, beacons, previews, media

    async def served(self, request: web.BaseRequest, signed: str) -> web.Response:
        token, terms = await self._beacons.open(request, signed, "click")
        if (creative := self._server.loaded.snapshot.catalogue.by_terms.get(token.terms_id)) is None:
            raise web.HTTPNotFound(text=_ENDED)
        return await self._framed(
            creative, f"click/{signed}", macro_values(token, terms, self._server.signer)
        )

    async def previewed(self, request: web.BaseRequest, signed: str) -> web.Response:
        creative = await self._previews.creative(signed)
        values = trial_values(creative.campaign.id, creative.ad.id)
        return await self._framed(creative, f"preview/{signed}/click", values)

    async def _framed(self, creative: Creative, click_path: str, values: MacroValues) -> web.Response:
        match content := creative.content:
            case HtmlAd():
                markup = content.markup
            case BundleAd():
                markup = await self._media.markup(content.name)
            case _:
                raise web.HTTPNotFound(text=_ENDED)
        click_url = f"{self._server.settings.server.public_url}/v1/{click_path}"
        values = replace(values, click_url=click_url, size=str(content.banner.size) if content.banner else "")
        landing = Landing.of_ad(creative.ad, creative.terms.tracks_conversions)
        page = frame_page(markup, landing, values, is_bundle=isinstance(content, BundleAd))
        return web.Response(text=page, headers=headers("text/html; charset=utf-8", _CONFINED))
