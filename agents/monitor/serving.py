"""Deciding ads for live page views. Nothing here waits for an actor or the broker. It waits for SQL only to
load a returning visitor or, where M has peers, to keep in step with them."""

import asyncio
import random
import time
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from agents.monitor.call import AdCall
from agents.monitor.freshness import Freshness
from agents.monitor.live_visitors import LiveVisitor, LiveVisitors
from agents.monitor.open_pages import OpenPage, OpenPages
from agents.monitor.placements import Placements
from agents.monitor.presenting import present
from agents.monitor.recorder import Recorder
from agents.monitor.requests import DecideRequest, Sender
from agents.monitor.roaming_visitors import RoamingVisitors
from agents.monitor.sketches import SKETCHES
from agents.monitor.snapshots import Loaded
from agents.monitor.unshown import Unshown
from agents.runtime.agent import Agent
from core.clock import apart
from core.delivery.allowances import Allowances
from core.delivery.caps import Seen
from core.delivery.decision import Decision, Viewing
from core.delivery.eligibility import Slot
from core.delivery.leases import VALID_FOR_S
from core.delivery.offers import Offer
from core.delivery.tallies import Cell, quarter_of
from core.delivery.tokens import Serials, Signer, Ticket
from core.evaluation.split import Split
from core.ids import ad_id, visitor_key
from core.targeting.context import ContextReader, PageContext
from storage import forgetting, home_copies, keys, offers, seats

_MAX_HOST = 260
_BUSY_FOR_S = 0.05  # after a decision


class AdServer:
    def __init__(self, agent: Agent, loaded: Loaded) -> None:
        self.agent, self.settings, self.loaded = agent, agent.settings, loaded
        with agent.database.read() as connection:
            self._hashing_key = keys.hashing_key(connection)
            self.signer = Signer(keys.signing_keys(connection))
            self.offers = offers.by_id(connection)  # past ones too: their tokens are still about
        self.contexts = ContextReader(self.settings)
        self.allowances = Allowances(self.settings.billing.reservation_s)
        self._has_peers, seat = agent.context.has_peers, None
        if self._has_peers:
            with agent.database.write() as connection:
                seat = seats.take(connection, time.time())
        kind = RoamingVisitors if self._has_peers else LiveVisitors
        self.visitors = kind(agent.database, self.settings, self.offers.get)
        self.recorder = Recorder(agent, self.allowances, self.visitors, seat)
        self.freshness = Freshness(agent.wake)
        self.rng = np.random.default_rng()
        self._random = random.Random()
        self._serials = Serials(self._random, seat)
        self.split = Split(loaded.snapshot, self._hashing_key)
        self._pages = OpenPages(self.recorder, self._random, self.signer)
        SKETCHES.renew_keys()
        self.unshown = Unshown(self.allowances, SKETCHES, self.settings)
        self.placements = Placements(SKETCHES.clicks)
        self._own_hosts = {site.host for site in self.settings.scope().all}
        self._untrusted_proxy, self._through_it = "", 0
        self._decisions, self._decided_at = 0, 0.0

    async def start(self) -> None:
        self.recorder.start()
        await self.adopt(self.loaded)

    async def adopt(self, loaded: Loaded) -> None:
        """Swap in a snapshot, and return once its campaigns have their leases."""
        self.loaded, catalogue = loaded, loaded.snapshot.catalogue
        self.split = Split(loaded.snapshot, self._hashing_key)
        self.placements.named = loaded.snapshot.eligibility.placements
        if catalogue is not self.allowances.catalogue or loaded.lines != self.allowances.lines:
            self.offers.update((listing.offer_id, listing.offer) for listing in catalogue.listings)
            self.allowances.adopt(catalogue, loaded.lines)
            await self.recorder.flush(renew=True)

    def tidy(self) -> None:
        self._tick()
        now = time.time()
        self._pages.drop_unused(now, self.settings.usage.session_gap_s)
        self.placements.drop_unused(now)
        self.unshown.release_overdue(now)
        SKETCHES.renew_keys()

    def _tick(self) -> None:
        if self.agent.database.is_shared:
            self.freshness.tick(in_touch=self.allowances.can_record)

    def _must_hold_back(self) -> bool:
        """With no database to catch up with, free ads go on."""
        return self.agent.paused or (
            self.freshness.is_behind and (self.allowances.can_record or self.agent.database.is_deposed())
        )

    def is_cut_off(self) -> bool:
        """From a shared database, which other nodes may still reach. An idle instance commits too."""
        overdue_s = time.time() - self.allowances.leased_until
        return self.agent.database.is_shared and (not self.allowances.can_record or overdue_s > VALID_FOR_S)

    def is_busy(self) -> bool:
        return apart(self._decided_at, time.time()) < _BUSY_FOR_S

    async def offer(self, id: int) -> Offer | None:
        """Another instance may have served it under rules that this one never loaded."""
        if id not in self.offers:
            self.offers.update(await asyncio.to_thread(self._stored_offer, id))
        return self.offers.get(id)

    def _stored_offer(self, id: int) -> dict[int, Offer]:
        with self.agent.database.read() as connection:
            return offers.by_id(connection, [id])

    def key_of(self, visitor: str) -> int:
        return visitor_key(self._hashing_key, visitor)

    async def forget(self, visitor: str) -> bool:
        return await self.erase(self.key_of(visitor))

    async def erase(self, key: int) -> bool:
        def evict() -> bool:
            if live := self.visitors.drop(key):
                self.recorder.disown(live)
            return live is not None

        was_live = evict()
        was_stored, at = await self.recorder.transact(
            lambda c: (forgetting.forget(c, key, time.time()), forgetting.latest(c))
        )
        evict()  # in case a request loaded them again meanwhile
        self.recorder.has_erased |= was_stored
        if home := self.agent.context.home:
            with suppress(OSError):  # the admin server copies it once it can
                await asyncio.to_thread(home_copies.add_erasures, home, self._hashing_key, {key: at})
        return was_live or was_stored

    def gauges(self) -> dict[str, Any]:
        snapshot = self.loaded.snapshot
        return {
            "policy": snapshot.catalogue.rules.targeting.policy,
            "ads": len(snapshot.catalogue.listings),
            "pages": len(snapshot.knowledge.pages),
            "versions": dict(self.loaded.versions),
            "live_visitors": len(self.visitors),
            "decisions_since_start": self._decisions,
            "waiting": self.recorder.waiting,
            "untrusted_proxy": self._untrusted_proxy
            if self._through_it > max(10, self._decisions / 2)
            else None,
        }

    def _may_personalise(self, request: DecideRequest, sender: Sender) -> bool:
        consent = self.settings.privacy.consent == "opt_out" if request.consent is None else request.consent
        return bool(request.visitor) and consent and not sender.gpc

    def _context(self, request: DecideRequest) -> PageContext:
        texts = request.title or "", request.search or "", request.referrer or ""
        return self.contexts.read(self.loaded.snapshot.knowledge.pages, request.url, *texts)

    def _foreign_host(self, context: PageContext, sender: Sender) -> str:
        """A copy of a page may give the original's address, but the browser says where the copy is."""
        if not self._own_hosts:
            return ""
        if sender.origin and sender.origin not in self._own_hosts:
            return sender.origin
        return "" if context.address.site else context.address.host

    def _seen(self, call: AdCall, page: OpenPage) -> dict[str, Seen]:
        """What counts toward caps beside the visitor's, or the page view's, own exposures."""
        catalogue, has_id = self.loaded.snapshot.catalogue, call.live is not None
        seen = self.unshown.caps.seen(catalogue, call.sender.reader, call.at, has_id=has_id)
        if has_id or not seen:
            return seen
        on_page = page.exposures.times(call.at)
        return {id: each.less(len(on_page.get(id, ()))) for id, each in seen.items()}

    async def _among_peers(
        self, key: int | None, request: DecideRequest, sender: Sender
    ) -> LiveVisitor | None:
        """The visitor, once this instance has its leases and the latest rules, and the peers know of them."""
        self._tick()
        recorder, allowances = self.recorder, self.allowances
        recorder.leaseholder.asked_at = time.time()
        if recorder.leaseholder.has_yielded and allowances.any_limited and allowances.can_record:
            await recorder.next_commit()
        if self.freshness.is_behind and allowances.can_record and not self.agent.paused:
            await self.freshness.catch_up()
        live = await self.visitors.get(key) if key is not None and allowances.can_record else None
        if live is None or live.enrolled or sender.bot or self._context(request).sensitive:
            return live
        await recorder.enrol_first(live)
        if not live.enrolled and allowances.can_record:
            live = await self.visitors.get(live.key)
        return live if live and live.enrolled else None

    async def decide(self, request: DecideRequest, sender: Sender) -> dict[str, Any]:
        key = self.key_of(request.visitor or "") if self._may_personalise(request, sender) else None
        if self._has_peers:
            live = await self._among_peers(key, request, sender)
        else:
            live = None if key is None else await self.visitors.get(key)
        if live and live.prediction.minor:  # as if they had not consented
            key = live = None
        # From here on nothing awaits, so the snapshot, the allowances and the visitor stay as they are.
        now, snapshot, context = time.time(), self.loaded.snapshot, self._context(request)
        if request.language:
            sender = replace(sender, language=request.language.lower())
        call = AdCall(now, context, sender, live, self._foreign_host(context, sender))
        if call.foreign_host and request.slots and not sender.bot:
            self.recorder.note_foreign(call.foreign_host[:_MAX_HOST], len(request.slots))
        if sender.untrusted_proxy:
            self._untrusted_proxy, self._through_it = sender.untrusted_proxy, self._through_it + 1
        self.unshown.note_call(call)
        page, followed = self._pages.open(request, call), call.followed
        if followed and not context.crawled:
            followed.unread.add(context.address.page)
        if followed and followed.unread:
            followed.drop_sensitive(snapshot.knowledge.pages)
        nearby = set(page.placed)
        if request.ads_nearby is not None:  # the others are far away, and may show again
            nearby &= {ad_id(*names) for names in request.ads_nearby}
        viewing = Viewing(
            at=now,
            page=context.page,
            occasion=call.occasion(),
            searched=context.searched,
            visitor=followed.model if followed else None,
            exposures=live.exposures if live else page.exposures,
            seen=self._seen(call, page),
            session_began=live.model.session_began(now) if live else 0.0,
            placed=nearby,
        )
        page.assignment = self.split.assign(key, page.assignment, now, self._random)
        snapshot, arm = self.split.treatment(page.assignment)
        decision = Decision(snapshot, self.allowances, viewing, self.rng, arm)
        slots = [
            {
                "id": slot.id,
                "ad": self._fill(slot.slot(request.values, position), decision, call, page, nearby),
            }
            for position, slot in enumerate(request.slots, len(page.placed))
        ]
        self._decisions, self._decided_at = self._decisions + 1, now
        mode = "personalised" if followed else "contextual"
        return {"mode": mode, "page_view": self._pages.token(page), "slots": slots}

    def _fill(
        self, slot: Slot, decision: Decision, call: AdCall, page: OpenPage, nearby: set[int]
    ) -> dict[str, Any] | None:
        now, followed, arm = call.at, call.followed, page.assignment
        choice = None if self._must_hold_back() else decision.choose(slot)
        listing = decision.catalogue.listings[choice.ad] if choice else None
        site = "" if call.foreign_host else call.context.address.site
        if call.is_audience:
            placement, offer = (
                self.placements.asked(slot.placement, call.sender, now),
                listing and listing.offer_id,
            )
            counts = self.recorder.tallies[
                Cell(quarter_of(now), offer, site, placement, decision.page_topic, decision.pattern)
            ]
            counts["requests"] += 1
            counts["served"] += listing is not None
        if choice is None or listing is None:
            return None

        serial = self._serials.next(now)
        page.placed.add(listing.ad_id)
        nearby.add(listing.ad_id)
        if followed:
            followed.exposures.promise(serial, listing.campaign.id, now + self.settings.billing.reservation_s)
        else:  # its impression will not say whose it is
            (call.live or page).exposures.show(serial, listing.campaign.id, now)
        self.unshown.hold(serial, choice, call)
        if self.allowances.running_low:
            self.recorder.hurry()
        ticket = Ticket(
            serial,
            now,
            listing.offer_id,
            page.page,
            followed.surrogate if followed else None,
            site,
            slot.placement,
            decision.page_topic,
            decision.pattern,
            bot=call.sender.bot,
            evidence=choice.evidence,
            arm=arm.arm if arm else None,
            page_view=arm.page_view if arm else None,
        )
        return present(listing, choice, ticket, self.signer, self.settings.server.public_url)
