"""Deciding ads for live page views. Nothing here waits for an actor or the broker. It waits for SQL only to
load a returning visitor or, where M has peers, to keep in step with them."""

import asyncio
import random
import time
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from agents.loading.snapshots import Loaded
from agents.monitor.peers.deployment import deploy
from agents.monitor.requests import Client, DecideRequest, MailRequest
from agents.monitor.serving.call import DecideCall
from agents.monitor.serving.open_pages import OpenPage, OpenPages
from agents.monitor.serving.placements import Kinds, Placements
from agents.monitor.serving.presenting import present
from agents.monitor.serving.unshown import Unshown
from agents.monitor.tracking.live_visitors import LiveVisitor
from agents.monitor.tracking.sketches import SKETCHES
from agents.runtime.agent import Agent
from core.billing.budget_guard import BudgetGuard
from core.billing.tokens import Serials, Signer, TrackingToken
from core.campaigns.dimensions import facts_of
from core.campaigns.terms import BillingTerms
from core.common.clock import apart
from core.common.ids import ad_id, visitor_key
from core.experiments.split import Split
from core.ranking.decision import AdRequest, Choice, Decision
from core.ranking.pacer import Pacer
from core.reporting.tallies import ReportKey, country_and_device, quarter_of
from core.targeting.caps import FrequencyCounts, Seen, longest_cap_s
from core.targeting.eligibility import Slot
from core.targeting.page_context import ContextReader, PageContext
from storage.billing import billing_terms
from storage.db import home_copies, keys

_MAX_HOST = 260
_BUSY_FOR_S = 0.05  # after a decision


class AdServer:
    def __init__(self, agent: Agent, loaded: Loaded) -> None:
        self.agent, self.settings, self.loaded = agent, agent.settings, loaded
        with agent.database.read() as connection:
            self.hashing_key = keys.hashing_key(connection)
            self.signer = Signer(keys.signing_keys(connection))
            self.billing_terms = billing_terms.by_id(connection)  # past ones too, for their tokens
        self.contexts = ContextReader(self.settings)
        self.guard = BudgetGuard(self.settings.billing.reservation_s)
        self.pacer = Pacer(self.guard, self.settings.billing.nominal_click_price)
        self.deployment = deploy(agent, self.guard, self.billing_terms.get)
        self.visitors, self.recorder = self.deployment.visitors, self.deployment.recorder
        self.rng = np.random.default_rng()
        self._random = random.Random()
        self._serials = Serials(self._random, self.deployment.worker_id)
        self.split = Split(loaded.snapshot, self.hashing_key)
        SKETCHES.renew_keys()
        self.unshown = Unshown(self.guard, SKETCHES, self.settings)
        self.placements = Placements(SKETCHES.clicks)
        kinds = Kinds(SKETCHES.clicks)
        self._pages = OpenPages(self.recorder, self._random, self.signer, self.placements, kinds)
        self._own_hosts = {site.host for site in self.settings.scope().all}
        self._untrusted_proxy, self._through_it = "", 0
        self._decisions, self._decided_at = 0, 0.0

    async def decide(self, request: DecideRequest, client: Client) -> dict[str, Any]:
        key = self.key_of(request.visitor or "") if self._may_personalise(request, client) else None
        live = await self.deployment.admit(key, lambda: not (client.bot or self._context(request).sensitive))
        if live and live.prediction.minor:  # as if they had not consented
            key = live = None
            request = replace(request, consent=False)
        # From here on nothing awaits, so the snapshot, the budget guard and the visitor stay as they are.
        call = self._call(request, client, live)
        page = self._pages.open(request, call)
        nearby = set(page.placed)
        if request.ads_nearby is not None:  # the others are far away, and may show again
            nearby &= {ad_id(*names) for names in request.ads_nearby}
        page.assignment = self.split.assign(key, page.assignment, call.at, self._random)
        snapshot, arm = self.split.treatment(page.assignment)
        decision = Decision(snapshot, self.pacer, self._ad_request(call, page, nearby), self.rng, arm)
        waiting = [each.slot(request.values, n) for n, each in enumerate(request.slots, len(page.placed))]
        slots = []
        for asked in request.slots:
            slot = waiting.pop(0)
            is_ours = not call.partner_host or snapshot.spaces.is_on(slot.placement, call.partner_host)
            choice = (
                decision.choose(slot, waiting) if is_ours and not self.deployment.must_hold_back() else None
            )
            slots.append({"id": asked.id, "ad": self._fill(slot, choice, decision, call, page, nearby)})
        self._decisions, self._decided_at = self._decisions + 1, call.at
        mode = "personalised" if call.followed else "contextual"
        return {"mode": mode, "page_view": self._pages.keep(page), "slots": slots}

    def _consents(self, request: DecideRequest) -> bool:
        return self.settings.privacy.consent == "opt_out" if request.consent is None else request.consent

    def _may_personalise(self, request: DecideRequest, client: Client) -> bool:
        return bool(request.visitor) and self._consents(request) and not client.gpc

    def _context(self, request: DecideRequest) -> PageContext:
        texts = request.title or "", request.search or "", request.referrer or ""
        return self.contexts.read(self.loaded.snapshot.models.pages, request.url, *texts)

    def is_foreign(self, client: Client) -> bool:
        """Whether the browser says that its page is on none of the sites."""
        return bool(self._own_hosts and client.origin) and client.origin not in self._own_hosts

    def _foreign_host(self, context: PageContext, client: Client) -> str:
        """A copy of a page may give the original's address, but the browser says where the copy is."""
        if not self._own_hosts:
            return ""
        if self.is_foreign(client):
            return client.origin
        return "" if context.address.site else context.address.host

    def _is_partner(self, host: str, request: DecideRequest, context: PageContext) -> bool:
        """Whether the page really is on that host, and asks for space that was bought there."""
        spaces = self.loaded.snapshot.spaces
        return host == context.address.host and any(spaces.is_on(slot.named, host) for slot in request.slots)

    def _call(self, request: DecideRequest, client: Client, live: LiveVisitor | None) -> DecideCall:
        context = self._context(request)
        if isinstance(request, MailRequest):
            return DecideCall(time.time(), context, client, live, mail=request)
        if request.language or request.device:
            said = {"language": request.language, "device": request.device}
            facts = facts_of(**dict(client.facts) | {name: text[:100] for name, text in said.items() if text})
            client = replace(client, facts=facts)
        host, consents = self._foreign_host(context, client), self._consents(request)
        call = DecideCall(time.time(), context, client, live, host, "", request.reader, consents)
        if host and self._is_partner(host, request, context):
            call = replace(call, foreign_host="", partner_host=host)
        if call.foreign_host and request.slots and not client.bot:
            self.recorder.note_foreign(call.foreign_host[:_MAX_HOST], len(request.slots))
        if client.untrusted_proxy:
            self._untrusted_proxy, self._through_it = client.untrusted_proxy, self._through_it + 1
        self.unshown.note_call(call)
        return call

    def _ad_request(self, call: DecideCall, page: OpenPage, nearby: set[int]) -> AdRequest:
        context, live, followed = call.context, call.live, call.followed
        if followed and not context.crawled:
            followed.unread.add(context.address.page)
        if followed and followed.unread:
            followed.drop_sensitive(self.loaded.snapshot.models.pages)
        request = AdRequest(
            at=call.at,
            page=context.page,
            targeting_context=call.targeting_context(),
            searched=context.searched,
            visitor=followed.model if followed else None,
            came_from=context.came_from,
            frequency=live.frequency if live else page.frequency,
            seen=self._seen(call, page),
            session_began=live.model.session_began(call.at) if live else 0.0,
            placed=nearby,
            state=page.state,
        )
        if call.mail:  # each issue is a session of its own
            return replace(
                request, frequency=FrequencyCounts(dict(call.mail.given)), seen={}, session_began=call.at
            )
        return request

    def _seen(self, call: DecideCall, page: OpenPage) -> dict[str, Seen]:
        """What counts toward caps beside the visitor's, or the page view's, own impressions."""
        catalogue, has_id = self.loaded.snapshot.catalogue, call.live is not None
        seen = self.unshown.caps.seen(catalogue, call.client.reader, call.at, has_id=has_id)
        if has_id or not page.shown:
            return seen
        return {id: each.less(len(page.shown.get(id, ()))) for id, each in seen.items()}

    def _fill(
        self,
        slot: Slot,
        choice: Choice | None,
        decision: Decision,
        call: DecideCall,
        page: OpenPage,
        nearby: set[int],
    ) -> dict[str, Any] | None:
        now, followed, arm = call.at, call.followed, page.assignment
        creative = decision.catalogue.creatives[choice.ad] if choice else None
        site = call.site
        country, device = country_and_device(call.client.facts)
        if call.is_audience:
            placement = self.placements.asked(slot.placement, call.client, now)
            terms_id = creative.terms_id if creative else None
            key = ReportKey(
                quarter_of(now),
                terms_id,
                site,
                placement,
                decision.page_topic,
                decision.pattern,
                country,
                device,
            )
            counts = self.recorder.tallies[key]
            counts["requests"] += 1
            counts["served"] += creative is not None
            self.recorder.note_floor(placement, slot.floor)
        if choice is None or creative is None:
            return None

        serial = self._serials.next(now)
        page.placed.add(creative.ad_id)
        nearby.add(creative.ad_id)
        if followed:
            until = now + self.settings.billing.reservation_s
            followed.frequency.promise(serial, creative.campaign.id, until)
        else:  # its impression will not say whose it is
            (call.live or page).frequency.show(serial, creative.campaign.id, now)
        self.unshown.hold(serial, choice, call)
        if call.is_audience:
            self.pacer.note(decision.arm, choice.ad)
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
            country=country,
            device=device,
        )
        return present(creative, choice, token, self.signer, self.settings.server.public_url, call)

    async def start(self) -> None:
        self.recorder.start()
        await self.adopt(self.loaded)

    async def adopt(self, loaded: Loaded) -> None:
        """Swap in a snapshot, and return once its campaigns have their leases."""
        self.loaded, catalogue = loaded, loaded.snapshot.catalogue
        self.split = Split(loaded.snapshot, self.hashing_key)
        self.placements.named = loaded.snapshot.eligibility.placements.union(loaded.snapshot.spaces.listed)
        if is_new := catalogue is not self.guard.catalogue:
            self.billing_terms.update((creative.terms_id, creative.terms) for creative in catalogue.creatives)
            self.visitors.remembered_s = longest_cap_s(catalogue.campaigns)
            self.guard.adopt(catalogue)
        self.pacer.adopt(loaded.plan)
        if is_new:
            await self.recorder.flush(renew=True)

    def tidy(self) -> None:
        self.deployment.tick()
        now = time.time()
        self._pages.drop_unused(now, self.settings.usage.session_gap_s)
        self.placements.drop_unused(now)
        self.unshown.release_overdue(now)
        self.unshown.caps.forget()
        SKETCHES.renew_keys()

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
        return visitor_key(self.hashing_key, visitor)

    async def erase(self, key: int) -> bool:
        was_known, at = await self.recorder.erase(key)
        if home := self.agent.context.home:
            with suppress(OSError):  # the admin server copies it once it can
                await asyncio.to_thread(home_copies.add_erasures, home, self.hashing_key, {key: at})
        return was_known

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
