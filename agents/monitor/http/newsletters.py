"""A newsletter's image and its link. Each stands in for the beacon that the tag would have fetched."""

import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from string import punctuation
from urllib.parse import quote

from aiohttp import web
from msgspec.structs import replace

from agents.monitor.http.beacons import OUTCOME, PIXEL, Beacons
from agents.monitor.http.clients import is_speculative
from agents.monitor.http.mail_clients import MailClients, is_automatic
from agents.monitor.http.server import headers
from agents.monitor.requests import Client, Copy
from agents.monitor.serving.ad_server import AdServer
from agents.monitor.serving.mailed import MailedAds, began
from agents.monitor.tracking.counting import report_key_of_token
from agents.monitor.tracking.sketches import SKETCHES
from core.billing.tokens import TrackingToken
from core.campaigns.rules import UPLOADED_IMAGE
from core.common.ids import stable_id
from core.reporting.tallies import Reason
from storage.db.database import Unavailable
from storage.events.mailed_ads import MailedAd

# Scanners that pose as browsers click as mail is delivered, in copy after copy that nobody has opened.
# People with images off do that too, but are a small share of those who click. The limits hold for one
# issue in a day or two. Past either, such a click is a scanner's.
UNOPENED_CLICKS_PER_ADDRESS = 3
UNOPENED_CLICKS = 10
OPENED_PER_UNOPENED = 4  # so many clicks in opened copies make room for one more

Images = Callable[[web.BaseRequest, str], Awaitable[web.Response]]


def _private(response: web.Response, outcome: str) -> web.Response:
    response.headers.update({OUTCOME: outcome, "Cache-Control": "no-store", "Referrer-Policy": "no-referrer"})
    return response


def _redirect(url: str) -> web.Response:
    return web.Response(status=302, headers=headers(None, {"Location": quote(url, safe=punctuation)}))


class Newsletters:
    def __init__(self, server: AdServer, images: Images) -> None:
        self._server, self._images, self._ads = server, images, MailedAds(server)
        self.clients = MailClients(server.settings, server.hashing_key)
        self._beacons = Beacons(server, self.clients)

    async def answer(self, request: web.BaseRequest, what: str) -> web.Response:
        if what not in ("image", "click"):
            raise web.HTTPNotFound
        return await (self._image if what == "image" else self._link)(request)

    async def _image(self, request: web.BaseRequest) -> web.Response:
        copy, client = self.clients.copy_of(request), self.clients.of(request)
        ad, outcome = None, "not_stored"
        with suppress(Unavailable):
            ad = await self._ads.find(copy)
            is_new = not (ad and ad.token and ad.at >= began(copy, time.time()))
            if is_new:  # whoever fetches the image may show it later, so even a bot's ad is kept
                ad = await self._ads.choose(copy, client, keep=request.method == "GET")
            outcome = await self._open(request, copy, ad, client, is_new=is_new)
        if ad and ad.image:
            if not UPLOADED_IMAGE.fullmatch(ad.image):
                return _private(_redirect(ad.image), outcome)
            with suppress(web.HTTPNotFound, Unavailable):
                return _private(await self._images(request, ad.image), outcome)
        return _private(web.Response(body=PIXEL, headers=headers("image/gif")), outcome)

    async def _open(
        self, request: web.BaseRequest, copy: Copy, ad: MailedAd | None, client: Client, *, is_new: bool
    ) -> str:
        if ad is None or (token := self._token(ad, copy, client)) is None:
            return self._why_none(copy, ad)
        if not (client.bot or is_speculative(request)):
            if is_automatic(request):
                self._server.guard.release(token.serial)  # most never count, and would keep a goal from opens
                return self._reject(token, Reason.PREFETCHED) if is_new else Reason.PREFETCHED
            if not is_new and await self._ads.was_counted(token):
                return self._reject(token, Reason.DUPLICATE if copy.is_tagged else Reason.NO_MERGE_TAG)
        return await self._show(request, token)

    async def _link(self, request: web.BaseRequest) -> web.Response:
        with suppress(Unavailable):
            return await self._click(request)
        return _private(self._nowhere(), "not_stored")

    async def _click(self, request: web.BaseRequest) -> web.Response:
        copy, client = self.clients.copy_of(request), self.clients.of(request)
        ad = await self._ads.find(copy)
        token = ad and self._token(ad, copy, client)
        is_opened = token is not None and await self._ads.was_counted(token)
        is_fetched = ad is not None and copy.recipient is not None and not (ad.token and ad.token.bot)
        is_person = not (client.bot or is_speculative(request)) and (
            is_opened or is_fetched or self._admits_unopened(copy, client)
        )
        if ad is None:  # a scanner has seen no ad, so the recipient's is still to be chosen
            ad = await self._ads.choose(copy, replace(client, bot=not is_person), keep=is_person)
            token = ad and self._token(ad, copy, client)
        if token is None:
            return _private(self._nowhere(), self._why_none(copy, ad))
        if is_person and not is_opened:  # their click is the first sure sign that they opened it
            with suppress(Unavailable):
                await self._show(request, token)
        [signed] = self._server.signer.sign(replace(token, bot=not is_person), "click")
        response = await self._beacons.follow(request, signed)
        if (is_opened or is_fetched) and response.headers[OUTCOME] == "counted":
            SKETCHES.clicks.of(b"opened %d" % copy.issue).add()
        return _private(response, response.headers[OUTCOME])

    def _token(self, ad: MailedAd, copy: Copy, client: Client) -> TrackingToken | None:
        """While its campaign runs it is as good as new. After that it expires, as any other does."""
        if (token := ad.token) is None:
            return None
        catalogue, now, serial = self._server.loaded.snapshot.catalogue, time.time(), token.serial
        place = catalogue.places.get(ad.campaign)
        is_running = (
            place is not None
            and not catalogue.rules.stopped_by(ad.campaign)
            and now < (catalogue.schedules[place].ends_at() or math.inf)
        )
        if copy.recipient is None:  # all share the ad, and are told apart by address and user agent
            reader = stable_id(str(serial), client.reader.decode(), key=self._server.hashing_key)
            serial ^= reader % 2**31  # it still begins with the time
        return replace(token, serial=serial, at=now if is_running else token.at, bot=False)

    async def _show(self, request: web.BaseRequest, token: TrackingToken) -> str:
        [signed] = self._server.signer.sign(token, "impression")
        return (await self._beacons.impression(request, signed)).headers[OUTCOME]

    def _reject(self, token: TrackingToken, reason: Reason) -> str:
        return self._server.recorder.reject(report_key_of_token(token, time.time()), reason)

    def _admits_unopened(self, copy: Copy, client: Client) -> bool:
        of, issue = SKETCHES.clicks.of, b"unopened %d" % copy.issue
        of_address = of(b"%b %b" % (issue, client.address.encode(errors="replace")))
        room = UNOPENED_CLICKS + of(b"opened %d" % copy.issue).count() // OPENED_PER_UNOPENED
        if of_address.count() >= UNOPENED_CLICKS_PER_ADDRESS or not of(issue).take(room):
            return False
        of_address.add()
        return True

    def _why_none(self, copy: Copy, ad: MailedAd | None) -> str:
        if ad:
            return "no_ad"
        return Reason.RATE_LIMITED if self._ads.is_open(copy.placement) else "unknown_placement"

    def _nowhere(self) -> web.Response:
        if sites := self._server.settings.scope().all:
            return _redirect(sites[0].start_url)
        return web.Response(text="There is no ad here.\n", headers=headers("text/plain; charset=utf-8"))
