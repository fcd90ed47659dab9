"""Ads for video and audio players, and for the servers that stitch ads into podcasts."""

import asyncio
import re
import secrets
from functools import partial
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from aiohttp import web
from msgspec import Meta
from msgspec.structs import replace

from agents.monitor.http.beacons import OUTCOME, Beacons
from agents.monitor.http.clients import Clients
from agents.monitor.http.media import MediaFiles
from agents.monitor.http.players import for_players
from agents.monitor.http.server import Routes, headers
from agents.monitor.requests import MAX_FLOOR, ChannelSlot, DecideRequest, Id, Values
from agents.monitor.serving.ad_server import AdServer
from core.campaigns import vast
from core.campaigns.macros import Reader
from core.campaigns.media_names import content_type
from core.campaigns.placements import Channel
from core.campaigns.sizes import Size
from core.common.errors import UserError
from core.common.events import Kind
from core.common.network import TrustedProxies
from core.reporting.tallies import Reason
from core.targeting.eligibility import Slot

_EVENTS = {Kind.IMPRESSION: "impression", **vast.EVENTS}
_PLAYERS_FRAMES = ("imasdk.googleapis.com",)  # Google's player asks from there, whatever page it is on
_OF_DEVICE = ("User-Agent", "Accept-Language", "Sec-GPC")
_UNFILLED = re.compile(r"\[[A-Z_]+\]|\$?\{\w+\}|PAGE")  # the last is the dashboard's
_WAITS_S = (0.05, 0.2, 0.75, 2)  # for an impression that is overtaken: players send it and `start` at once


class _Query(msgspec.Struct, frozen=True):
    placement: Id
    url: str = ""
    channel: Literal["video", "audio"] | None = None
    floor: Annotated[float, Meta(ge=0, le=MAX_FLOOR)] | None = None
    visitor: Annotated[str, Meta(max_length=200)] | None = None
    consent: bool | None = None
    title: str | None = None
    language: str | None = None
    gdpr: bool | None = None
    gdpr_consent: str = ""
    gpp: str = ""
    gpp_sid: Annotated[str, Meta(pattern=r"^(-?[0-9]{1,3}(,-?[0-9]{1,3}){0,29})?$")] = ""
    us_privacy: str = ""
    values: Values = {}

    @classmethod
    def of(cls, request: web.BaseRequest) -> "_Query":
        """A player leaves a macro that it can't fill as it is, or puts -1 or -2 in its place."""
        given: dict[str, Any] = {}
        values: dict[str, list[str]] = {}
        for name, text in request.query.items():
            if name.startswith("values."):
                values.setdefault(name.removeprefix("values."), []).append(text)
            elif name == "placement" or not (text in ("", "-1", "-2") or _UNFILLED.fullmatch(text)):
                given[name] = text
        try:
            return msgspec.convert(given | {"values": values}, cls, strict=False)
        except msgspec.ValidationError as error:
            raise UserError(f"The query is not valid: {error}") from None

    @property
    def reader(self) -> Reader:
        sections = tuple(map(int, filter(None, self.gpp_sid.split(","))))
        return Reader(self.gdpr, self.gdpr_consent, "", self.gpp, sections, self.us_privacy)


class Vast:
    def __init__(self, server: AdServer, clients: Clients, beacons: Beacons, media: MediaFiles) -> None:
        self._server, self._clients, self._beacons, self._media = server, clients, beacons, media
        self._proxies = TrustedProxies(server.settings.server.trusted_proxies)
        self._home_page = next(
            (site.start_url for site in server.settings.scope().all), server.settings.server.public_url
        )

    def routes(self) -> Routes:
        events = {
            f"/v1/play/*/{name}": for_players(partial(self.event, kind)) for kind, name in _EVENTS.items()
        }
        return {"/v1/vast": for_players(self.ad), **events}

    def _as_listeners(self, request: web.BaseRequest) -> web.BaseRequest:
        """A server that asks for a listener names them in VAST's headers. Only a trusted one is believed."""
        sent = request.headers
        if "X-Device-IP" not in sent:
            return request
        hops = [hop.strip() for hop in ",".join(sent.getall("X-Forwarded-For", ())).split(",") if hop.strip()]
        if hops[:1] == [sent["X-Device-IP"]]:  # the server's own word again
            del hops[0]
        if not self._proxies.trusts(self._proxies.client([*hops, request.remote or ""])):
            return request
        theirs = {name: sent.get(f"X-Device-{name}", sent.get(name, "")) for name in _OF_DEVICE}
        return request.clone(headers=theirs | {"X-Forwarded-For": sent["X-Device-IP"]})

    def _channel(self, query: _Query) -> Channel:
        """An unlisted placement is for video, unless only audio ads may run there."""
        snapshot, name = self._server.loaded.snapshot, query.placement.lower()
        if query.channel:
            return query.channel
        if listed := snapshot.spaces.listed.get(name):
            return "audio" if listed.channel == "audio" else "video"
        rules, of = snapshot.eligibility, snapshot.catalogue.campaign_of
        barred = [campaigns[of] for _, campaigns in rules.of_slot(Slot(placement=name, values=None))]

        def has_ads(channel: Channel) -> bool:
            ruled_out = [np.zeros(len(of), bool), *barred, *(ads for _, ads in rules.off_channel(channel))]
            return not np.any(ruled_out, axis=0).all()

        return "audio" if has_ads("audio") and not has_ads("video") else "video"

    async def ad(self, request: web.BaseRequest) -> web.Response:
        query, client = _Query.of(request), self._clients.of(self._as_listeners(request))
        if client.origin in _PLAYERS_FRAMES:
            client = replace(client, origin="")
        asked = DecideRequest(
            url=query.url or self._home_page,
            slots=(ChannelSlot(query.placement, floor=query.floor, channel=self._channel(query)),),
            visitor=query.visitor,
            consent=query.consent,
            title=query.title,
            language=query.language,
            values=query.values,
            privacy=query.reader,
        )
        chosen = (await self._server.decide(asked, client))["slots"][0]["ad"]
        body = vast.document(await self._linear(chosen) if chosen else None)
        return web.Response(body=body, headers=headers("application/xml; charset=utf-8"))

    async def _linear(self, chosen: dict[str, Any]) -> vast.LinearAd:
        catalogue, settings = self._server.loaded.snapshot.catalogue, self._server.settings
        campaign = catalogue.campaigns[catalogue.places[chosen["campaign"]]]
        ad = next(each for each in campaign.ads if each.id == chosen["id"])
        clip = await self._media.find(ad.video or ad.audio or "", "video", "audio")
        own = chosen["impression_url"].replace("/v1/impression/", "/v1/play/")
        theirs = chosen.get("trackers", {})
        tracking = {
            kind: [f"{own}/{name}", *theirs.get(kind.name.lower(), ())] for kind, name in _EVENTS.items()
        }
        return vast.LinearAd(
            id=str(campaign.terms(ad).ad),
            serving_id=secrets.token_hex(16),
            kind=clip.kind,
            title=ad.title,
            text=ad.text,
            advertiser=chosen["advertiser"],
            expires_s=settings.billing.impression_expiry_s,
            file_url=self._media.url(clip.name),
            file_id=clip.name,
            content_type=content_type(clip.name),
            bytes=clip.bytes,
            duration=clip.duration or 0,
            frame=clip.size or Size(0, 0),
            click_url=chosen["click_url"],
            tracking=tracking | {Kind.CLICK: theirs.get("click", [])},
        )

    async def event(self, kind: Kind, request: web.BaseRequest, signed: str) -> web.Response:
        request = self._as_listeners(request)
        response = await self._beacons.pixel(kind, request, signed)
        for wait_s in _WAITS_S:
            if response.headers[OUTCOME] != Reason.NO_IMPRESSION:
                break
            await asyncio.sleep(wait_s)
            response = await self._beacons.pixel(kind, request, signed)
        return response
