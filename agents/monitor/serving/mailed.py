"""Giving each copy of a newsletter one ad, the same on every node and after every restart."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import TypeVar

from agents.monitor.requests import ChannelSlot, Client, Copy, MailRequest
from agents.monitor.serving.ad_server import AdServer
from core.billing.tokens import TrackingToken
from core.campaigns.creatives import ImageAd
from core.campaigns.mailers import PAGE
from core.common.events import Kind
from core.common.rate_limit import RateLimit
from storage.db.database import Connection
from storage.events import ad_events, mailed_ads
from storage.events.mailed_ads import MailedAd

T = TypeVar("T")

UNNAMED_ISSUE_S = 6 * 86_400  # a link that names no issue is taken to be in a new one after this


def began(copy: Copy, now: float) -> float:
    """An ad from before then was that of an earlier issue."""
    return -math.inf if copy.has_issue else now - UNNAMED_ISSUE_S


class MailedAds:
    def __init__(self, server: AdServer) -> None:
        self._server, self._database = server, server.agent.database
        self._new = RateLimit(server.settings.billing.impressions_per_address)
        self._choosing: dict[int, asyncio.Task[MailedAd]] = {}
        self._waiting: list[tuple[MailedAd, float, asyncio.Future[MailedAd]]] = []
        self._storing = asyncio.Lock()

    def is_open(self, placement: str) -> bool:
        """Anyone can make up an address, so only a placement that is listed for e-mail takes ads."""
        listed = self._server.loaded.snapshot.spaces.listed.get(placement)
        return listed is not None and listed.channel == "email"

    async def find(self, copy: Copy) -> MailedAd | None:
        return (await self._read(lambda connection: mailed_ads.find(connection, [copy.id]))).get(copy.id)

    async def was_counted(self, token: TrackingToken) -> bool:
        counted = await self._read(lambda connection: ad_events.counted(connection, [token.serial]))
        return (token.serial, Kind.IMPRESSION) in counted

    async def choose(self, copy: Copy, client: Client, *, keep: bool) -> MailedAd | None:
        """None past the address's limit. An ad that is kept gives way to one that another node kept first."""
        if not (self.is_open(copy.placement) and self._new.allows(client.address, time.time())):
            return None
        if not keep:
            return await self._decide(copy, client)
        if (task := self._choosing.get(copy.id)) is None:
            task = self._choosing[copy.id] = asyncio.create_task(self._decide_and_keep(copy, client))
            task.add_done_callback(lambda _: self._choosing.pop(copy.id))
        return await asyncio.shield(task)

    async def _decide(self, copy: Copy, client: Client) -> MailedAd:
        server, recipient, given = self._server, copy.recipient, {}
        if recipient is not None and server.loaded.snapshot.catalogue.capped_ids:
            given = await self._read(lambda connection: mailed_ads.times_given(connection, recipient))
        request = MailRequest(PAGE, (ChannelSlot(copy.placement, channel="email"),), given=given)
        [slot] = (await server.decide(request, client))["slots"]
        if slot["ad"] is None:
            return MailedAd(copy.id, time.time())
        token = server.signer.verify(
            slot["ad"]["impression_url"].rpartition("/")[2], "impression", TrackingToken
        )
        assert token
        catalogue = server.loaded.snapshot.catalogue
        creative = catalogue.by_terms[token.terms_id]
        assert isinstance(creative.content, ImageAd)
        campaign = creative.campaign.id
        is_capped = campaign in catalogue.capped_ids
        return MailedAd(
            copy.id, token.at, token, campaign, creative.content.source, recipient if is_capped else None
        )

    async def _decide_and_keep(self, copy: Copy, client: Client) -> MailedAd:
        """Those that wait for one commit share the next."""
        ad = await self._decide(copy, client)
        standing: asyncio.Future[MailedAd] = asyncio.get_running_loop().create_future()
        self._waiting.append((ad, began(copy, ad.at), standing))
        async with self._storing:
            if not standing.done():
                batch, self._waiting = self._waiting, []
                try:
                    kept = await asyncio.to_thread(self._keep, [(each, since) for each, since, _ in batch])
                except Exception as error:
                    for *_, waiter in batch:
                        waiter.set_exception(error)
                else:
                    for each, _, waiter in batch:
                        waiter.set_result(kept[each.copy])
        first = await standing
        if ad.token and first != ad:
            self._server.guard.release(ad.token.serial)
        return first

    def _keep(self, ads: list[tuple[MailedAd, float]]) -> dict[int, MailedAd]:
        with self._database.write() as connection:
            return mailed_ads.keep_first(connection, ads)

    async def _read(self, query: Callable[[Connection], T]) -> T:
        def read() -> T:
            with self._database.read() as connection:
                return query(connection)

        return await asyncio.to_thread(read)
