"""Deciding ads for live page views. Nothing here waits for an actor or the broker. It waits for SQL only to
load a returning visitor or, where M has peers, to keep in step with them."""

import asyncio
import random
import time
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from agents.monitor.serving.call import DecideCall
from agents.monitor.serving.freshness import Freshness
from agents.monitor.serving.open_pages import OpenPage, OpenPages
from agents.monitor.serving.placements import Placements
from agents.monitor.serving.presenting import present
from agents.monitor.serving.snapshots import Loaded
from agents.monitor.serving.unshown import Unshown
from agents.monitor.tracking.live_visitors import LiveVisitor, LiveVisitors
from agents.monitor.tracking.recorder import Recorder
from agents.monitor.tracking.requests import Client, DecideRequest
from agents.monitor.tracking.roaming_visitors import RoamingVisitors
from agents.monitor.tracking.sketches import SKETCHES
from agents.runtime.agent import Agent
from core.billing.budget_guard import BudgetGuard
from core.billing.leases import VALID_FOR_S
from core.billing.tokens import Serials, Signer, TrackingToken
from core.campaigns.dimensions import facts_of
from core.campaigns.terms import BillingTerms
from core.common.clock import apart
from core.common.ids import ad_id, visitor_key
from core.experiments.split import Split
from core.ranking.decision import AdRequest, Decision
from core.reporting.tallies import ReportKey, quarter_of
from core.targeting.caps import Seen
from core.targeting.eligibility import Slot
from core.targeting.page_context import ContextReader, PageContext
from storage.admin import worker_ids
from storage.billing import billing_terms
from storage.db import home_copies, keys
from storage.visitors import forgetting

_MAX_HOST = 260
_BUSY_FOR_S = 0.05  # after a decision


class AdServer:
    def __init__(self, agent: Agent, loaded: Loaded) -> None:
        self.agent, self.settings, self.loaded = agent, agent.settings, loaded
        with agent.database.read() as connection:
            self._hashing_key = keys.hashing_key(connection)
            self.signer = Signer(keys.signing_keys(connection))
            self.billing_terms = billing_terms.by_id(
                connection
            )  # past ones too: their tokens are still about
        self.contexts = ContextReader(self.settings)
        self.guard = BudgetGuard(self.settings.billing.reservation_s)
        self._has_peers, worker_id = agent.context.has_peers, None
        if self._has_peers:
            with agent.database.write() as connection:
                worker_id = worker_ids.take(connection, time.time())
        kind = RoamingVisitors if self._has_peers else LiveVisitors
        self.visitors = kind(agent.database, self.settings, self.billing_terms.get)
        self.recorder = Recorder(agent, self.guard, self.visitors, worker_id)
        self.freshness = Freshness(agent.wake)
        self.rng = np.random.default_rng()
        self._random = random.Random()
        self._serials = Serials(self._random, worker_id)
        self.split = Split(loaded.snapshot, self._hashing_key)
        self._pages = OpenPages(self.recorder, self._random, self.signer)
        SKETCHES.renew_keys()
        self.unshown = Unshown(self.guard, SKETCHES, self.settings)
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
        if catalogue is not self.guard.catalogue or loaded.plans != self.guard.plans:
            self.billing_terms.update((creative.terms_id, creative.terms) for creative in catalogue.creatives)
            self.guard.adopt(catalogue, loaded.plans)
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
            self.freshness.tick(in_touch=self.guard.can_record)

    def _must_hold_back(self) -> bool:
        """With no database to catch up with, free ads go on."""
        return self.agent.paused or (
            self.freshness.is_behind and (self.guard.can_record or self.agent.database.is_deposed())
        )

    def is_cut_off(self) -> bool:
        """From a shared database, which other nodes may still reach. An idle instance commits too."""
        overdue_s = time.time() - self.guard.leased_until
        return self.agent.database.is_shared and (not self.guard.can_record or overdue_s > VALID_FOR_S)

    def is_busy(self) -> bool:
        return apart(self._decided_at, time.time()) < _BUSY_FOR_S

    async def terms(self, id: int) -> BillingTerms | None:
        """Another instance may have served it under rules that this one never loaded."""
        if id not in self.billing_terms:
            self.billing_terms.update(await asyncio.to_thread(self._stored_terms, id))
        return self.billing_terms.get(id)

    def _stored_terms(self, id: int) -> dict[int, BillingTerms]:
        with self.agent.database.read() as connection:
            return billing_terms.by_id(connection, [id])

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
            "ads": len(snapshot.catalogue.creatives),
            "pages": len(snapshot.models.pages),
            "versions": dict(self.loaded.versions),
            "live_visitors": len(self.visitors),
            "decisions_since_start": self._decisions,
            "waiting": self.recorder.waiting,
            "untrusted_proxy": self._untrusted_proxy
            if self._through_it > max(10, self._decisions / 2)
            else None,
        }

    def _may_personalise(self, request: DecideRequest, client: Client) -> bool:
        consent = self.settings.privacy.consent == "opt_out" if request.consent is None else request.consent
        return bool(request.visitor) and consent and not client.gpc

    def _context(self, request: DecideRequest) -> PageContext:
        texts = request.title or "", request.search or "", request.referrer or ""
        return self.contexts.read(self.loaded.snapshot.models.pages, request.url, *texts)

    def _foreign_host(self, context: PageContext, client: Client) -> str:
        """A copy of a page may give the original's address, but the browser says where the copy is."""
        if not self._own_hosts:
            return ""
        if client.origin and client.origin not in self._own_hosts:
            return client.origin
        return "" if context.address.site else context.address.host

    def _seen(self, call: DecideCall, page: OpenPage) -> dict[str, Seen]:
        """What counts toward caps beside the visitor's, or the page view's, own exposures."""
        catalogue, has_id = self.loaded.snapshot.catalogue, call.live is not None
        seen = self.unshown.caps.seen(catalogue, call.client.reader, call.at, has_id=has_id)
        if has_id or not seen:
            return seen
        on_page = page.frequency.times(call.at)
        return {id: each.less(len(on_page.get(id, ()))) for id, each in seen.items()}

    async def _among_peers(
        self, key: int | None, request: DecideRequest, client: Client
    ) -> LiveVisitor | None:
        """The visitor, once this instance has its leases and the latest rules, and the peers know of them."""
        self._tick()
        recorder, guard = self.recorder, self.guard
        recorder.leaseholder.asked_at = time.time()
        if recorder.leaseholder.has_yielded and guard.any_limited and guard.can_record:
            await recorder.next_commit()
        if self.freshness.is_behind and guard.can_record and not self.agent.paused:
            await self.freshness.catch_up()
        live = await self.visitors.get(key) if key is not None and guard.can_record else None
        if live is None or live.enrolled or client.bot or self._context(request).sensitive:
            return live
        await recorder.enrol_first(live)
        if not live.enrolled and guard.can_record:
            live = await self.visitors.get(live.key)
        return live if live and live.enrolled else None

    async def decide(self, request: DecideRequest, client: Client) -> dict[str, Any]:
        key = self.key_of(request.visitor or "") if self._may_personalise(request, client) else None
        if self._has_peers:
            live = await self._among_peers(key, request, client)
        else:
            live = None if key is None else await self.visitors.get(key)
        if live and live.prediction.minor:  # as if they had not consented
            key = live = None
        # From here on nothing awaits, so the snapshot, the allowances and the visitor stay as they are.
        now, snapshot, context = time.time(), self.loaded.snapshot, self._context(request)
        if request.language:
            client = replace(
                client, facts=facts_of(**dict(client.facts) | {"language": request.language[:100]})
            )
        call = DecideCall(now, context, client, live, self._foreign_host(context, client))
        if call.foreign_host and request.slots and not client.bot:
            self.recorder.note_foreign(call.foreign_host[:_MAX_HOST], len(request.slots))
        if client.untrusted_proxy:
            self._untrusted_proxy, self._through_it = client.untrusted_proxy, self._through_it + 1
        self.unshown.note_call(call)
        page, followed = self._pages.open(request, call), call.followed
        if followed and not context.crawled:
            followed.unread.add(context.address.page)
        if followed and followed.unread:
            followed.drop_sensitive(snapshot.models.pages)
        nearby = set(page.placed)
        if request.ads_nearby is not None:  # the others are far away, and may show again
            nearby &= {ad_id(*names) for names in request.ads_nearby}
        ad_request = AdRequest(
            at=now,
            page=context.page,
            targeting_context=call.targeting_context(),
            searched=context.searched,
            visitor=followed.model if followed else None,
            frequency=live.frequency if live else page.frequency,
            seen=self._seen(call, page),
            session_began=live.model.session_began(now) if live else 0.0,
            placed=nearby,
        )
        page.assignment = self.split.assign(key, page.assignment, now, self._random)
        snapshot, arm = self.split.treatment(page.assignment)
        decision = Decision(snapshot, self.guard, ad_request, self.rng, arm)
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
        self, slot: Slot, decision: Decision, call: DecideCall, page: OpenPage, nearby: set[int]
    ) -> dict[str, Any] | None:
        now, followed, arm = call.at, call.followed, page.assignment
        choice = None if self._must_hold_back() else decision.choose(slot)
        creative = decision.catalogue.creatives[choice.ad] if choice else None
        site = "" if call.foreign_host else call.context.address.site
        if call.is_audience:
            placement, terms = (
                self.placements.asked(slot.placement, call.client, now),
                creative and creative.terms_id,
            )
            counts = self.recorder.tallies[
                ReportKey(quarter_of(now), terms, site, placement, decision.page_topic, decision.pattern)
            ]
            counts["requests"] += 1
            counts["served"] += creative is not None
        if choice is None or creative is None:
            return None

        serial = self._serials.next(now)
        page.placed.add(creative.ad_id)
        nearby.add(creative.ad_id)
        if followed:
            followed.frequency.promise(
                serial, creative.campaign.id, now + self.settings.billing.reservation_s
            )
        else:  # its impression will not say whose it is
            (call.live or page).frequency.show(serial, creative.campaign.id, now)
        self.unshown.hold(serial, choice, call)
        if self.guard.running_low:
            self.recorder.hurry()
        token = TrackingToken(
            serial,
            now,
            creative.terms_id,
            page.page,
            followed.surrogate if followed else None,
            site,
            slot.placement,
            decision.page_topic,
            decision.pattern,
            bot=call.client.bot,
            evidence=choice.evidence,
            arm=arm.arm if arm else None,
            page_view=arm.page_view if arm else None,
        )
        return present(creative, choice, token, self.signer, self.settings.server.public_url)
