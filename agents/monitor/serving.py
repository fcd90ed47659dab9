"""Deciding ads for live page views. Nothing here waits for SQL, an actor or the broker, except to load a
returning visitor."""

import random
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from agents.monitor.counting import cell_of_ticket
from agents.monitor.live_visitors import LiveVisitor, LiveVisitors
from agents.monitor.recorder import Recorder
from agents.monitor.requests import DecideRequest, Sender
from agents.monitor.snapshots import Loaded
from agents.runtime.agent import Agent
from core.audience.prediction import NO_PREDICTION
from core.delivery.allowances import Allowances
from core.delivery.caps import Exposures
from core.delivery.catalogue import Listing
from core.delivery.decision import Choice, Decision, Viewing
from core.delivery.eligibility import Occasion, Slot
from core.delivery.rules import UPLOADED_IMAGE
from core.delivery.tallies import Cell, quarter_of
from core.delivery.tokens import Serials, Signer, Ticket
from core.delivery.traffic import MAX_SLOTS, ViewKind
from core.delivery.why import why
from core.evaluation.split import Assignment, Split
from core.events import PageView
from core.ids import visitor_key
from core.targeting.context import ContextReader, PageContext
from storage import forgetting

MAX_OPEN_PAGE_VIEWS = 50_000
MAX_PLACEMENTS = 500  # that reports tell apart; anyone can invent more


@dataclass(slots=True)
class _OpenPage:
    """What later calls for the same page view need. It names no visitor."""

    page: int
    placed: set[int] = field(default_factory=set)
    exposures: Exposures = field(default_factory=Exposures)
    assignment: Assignment | None = None
    kind: ViewKind | None = None


def occasion_of(context: PageContext, sender: Sender, live: LiveVisitor | None) -> Occasion:
    address = context.address
    return Occasion(
        url=address.url,
        sites=(address.site, address.host),
        device=sender.device,
        language=sender.language,
        country=sender.country,
        prediction=live.prediction if live and not context.sensitive else NO_PREDICTION,
    )


class AdServer:
    def __init__(
        self, agent: Agent, loaded: Loaded, hashing_key: bytes, signing_keys: dict[int, bytes]
    ) -> None:
        self.agent, self.settings, self.loaded = agent, agent.settings, loaded
        self.signer = Signer(signing_keys)
        self.contexts = ContextReader(self.settings)
        self.allowances = Allowances(self.settings.billing.reservation_s)
        self.visitors = LiveVisitors(agent.database, self.settings, lambda id: self.loaded.offers.get(id))
        self.recorder = Recorder(agent, self.allowances, self.visitors)
        self.rng = np.random.default_rng()
        self._random = random.Random()
        self._serials = Serials(self._random)
        self._hashing_key = hashing_key
        self.split = Split(loaded.snapshot, hashing_key)
        self._open: OrderedDict[str, _OpenPage] = OrderedDict()
        self._placements: set[str] = set()
        self._decisions = 0

    async def start(self) -> None:
        self.recorder.start()
        await self.adopt(self.loaded)

    async def adopt(self, loaded: Loaded) -> None:
        """Swap in a snapshot, and return once its campaigns have their leases."""
        self.loaded, catalogue = loaded, loaded.snapshot.catalogue
        self.split = Split(loaded.snapshot, self._hashing_key)
        if catalogue is not self.allowances.catalogue or loaded.lines != self.allowances.lines:
            self.allowances.adopt(catalogue, loaded.lines)
            await self.recorder.flush(renew=True)

    def key_of(self, visitor: str) -> int:
        return visitor_key(self._hashing_key, visitor)

    async def forget(self, visitor: str) -> bool:
        key = self.key_of(visitor)

        def evict() -> bool:
            if live := self.visitors.drop(key):
                self.recorder.disown(live)
            return live is not None

        was_live = evict()
        was_stored = await self.recorder.transact(lambda c: forgetting.forget(c, key, time.time()))
        evict()  # in case a request loaded them again meanwhile
        self.recorder.has_erased |= was_stored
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
        }

    def _may_personalise(self, request: DecideRequest, sender: Sender) -> bool:
        consent = self.settings.privacy.consent == "opt_out" if request.consent is None else request.consent
        return bool(request.visitor) and consent and not sender.gpc

    async def decide(self, request: DecideRequest, sender: Sender) -> dict[str, Any]:
        key = self.key_of(request.visitor or "") if self._may_personalise(request, sender) else None
        live = None if key is None else await self.visitors.get(key)
        if live and live.prediction.minor:  # as if they had not consented
            key = live = None
        # From here on nothing awaits, so the snapshot, the allowances and the visitor stay as they are.
        now, snapshot = time.time(), self.loaded.snapshot
        texts = request.title or "", request.search or "", request.referrer or ""
        context = self.contexts.read(snapshot.knowledge.pages, request.url, *texts)
        page_view, open_page = self._open_page(request, context, sender, live, now)
        followed = None if context.sensitive else live
        if followed and not context.crawled:
            followed.unread.add(context.address.page)
        if followed and followed.unread:
            followed.drop_sensitive(snapshot.knowledge.pages)
        if request.language:
            sender = sender._replace(language=request.language.lower())
        if request.slots and not sender.bot:
            self._note_kind(open_page, request, sender, now)
        viewing = Viewing(
            at=now,
            page=context.page,
            occasion=occasion_of(context, sender, live),
            searched=context.searched,
            visitor=followed.model if followed else None,
            exposures=live.exposures if live else open_page.exposures,
            session_began=live.model.session_began(now) if live else 0.0,
            placed=open_page.placed,
        )
        assignment = open_page.assignment = self.split.assign(key, open_page.assignment, now, self._random)
        snapshot, arm = self.split.treatment(assignment)
        decision = Decision(snapshot, self.allowances, viewing, self.rng, arm)
        slots = [
            {
                "id": slot.id,
                "ad": self._fill(
                    slot.slot(request.values, position),
                    decision,
                    viewing,
                    context,
                    sender,
                    followed,
                    assignment,
                ),
            }
            for position, slot in enumerate(request.slots, len(open_page.placed))
        ]
        self._decisions += 1
        return {"mode": "personalised" if followed else "contextual", "page_view": page_view, "slots": slots}

    def _open_page(
        self,
        request: DecideRequest,
        context: PageContext,
        sender: Sender,
        live: LiveVisitor | None,
        now: float,
    ) -> tuple[str, _OpenPage]:
        page = context.address.page
        earlier = self._open.get(request.page_view or "")
        if earlier and request.page_view and earlier.page == page:
            if live and not context.sensitive and page not in live.model.session.pages:
                live.model.view(page, now, context.searched)  # consent came while the page was open
                if not sender.bot:
                    self.recorder.enrol(live)
            return request.page_view, earlier
        self._note_view(context, sender, live, request.previous_dwell_s, now)
        id = f"{self._random.getrandbits(96):x}"
        self._open[id] = _OpenPage(page)
        if len(self._open) > MAX_OPEN_PAGE_VIEWS:
            self._open.popitem(last=False)
        return id, self._open[id]

    def _note_kind(self, page: _OpenPage, request: DecideRequest, sender: Sender, now: float) -> None:
        earlier, slots = page.kind, tuple([(s.placement or "", s.sizes) for s in request.slots[:MAX_SLOTS]])
        if earlier:
            page.kind = earlier._replace(slots=(earlier.slots + slots)[:MAX_SLOTS])
        else:
            hour, language, country = int(now // 3600 % 24), sender.language[:20], sender.country[:3]
            page.kind = ViewKind(hour, sender.device, language, country, slots)
        self.recorder.note_kind(page.kind, earlier)

    def _note_view(
        self,
        context: PageContext,
        sender: Sender,
        live: LiveVisitor | None,
        dwell_s: float | None,
        now: float,
    ) -> None:
        view = PageView(at=now, page=context.address.page)
        if live and context.sensitive:
            if live.left_after_s is None:
                live.left_after_s = now - live.model.session.opened_at if dwell_s is None else dwell_s
            live = None
        elif live:
            dwell_s, live.left_after_s = dwell_s if live.left_after_s is None else live.left_after_s, None
            live.model.view(view.page, now, context.searched, dwell_s)
            search = " ".join(context.searched)
            view = PageView(
                at=now,
                page=view.page,
                visitor=live.surrogate,
                consented=True,
                search=search,
                previous_dwell_s=dwell_s,
            )
        if not sender.bot:
            self.recorder.view(view, live)
        if context.address.site and not context.crawled:
            self.recorder.want(context.address.url)

    def _fill(
        self,
        slot: Slot,
        decision: Decision,
        viewing: Viewing,
        context: PageContext,
        sender: Sender,
        followed: LiveVisitor | None,
        assignment: Assignment | None,
    ) -> dict[str, Any] | None:
        now, site, placement = viewing.at, context.address.site, self._reported(slot.placement)
        choice = None if self.agent.paused else decision.choose(slot)
        if choice is None:
            if not sender.bot:
                cell = Cell(quarter_of(now), None, site, placement, decision.page_topic, decision.pattern)
                self.recorder.tallies[cell]["requests"] += 1
            return None
        listing = decision.catalogue.listings[choice.ad]
        ticket = Ticket(
            serial=self._serials.next(now),
            at=now,
            offer=listing.offer_id,
            page=context.address.page,
            visitor=followed.surrogate if followed else None,
            site=site,
            placement=placement,
            topic=decision.page_topic,
            pattern=decision.pattern,
            bot=sender.bot,
            evidence=choice.evidence,
            arm=assignment.arm if assignment else None,
            page_view=assignment.page_view if assignment else None,
        )
        viewing.placed.add(listing.ad_id)
        if followed:
            viewing.exposures.promise(
                ticket.serial, listing.campaign.id, now + self.settings.billing.reservation_s
            )
        else:  # its impression will not say whose it is
            viewing.exposures.show(ticket.serial, listing.campaign.id, now)
        if not sender.bot:
            self.allowances.reserve(ticket.serial, choice.ad, choice.click_rate, now)
            counts = self.recorder.tallies[cell_of_ticket(ticket, now)]
            counts["requests"] += 1
            counts["served"] += 1
            if self.allowances.running_low:
                self.recorder.hurry()
        return self._present(listing, ticket, choice)

    def _reported(self, placement: str) -> str:
        if len(self._placements) < MAX_PLACEMENTS:
            self._placements.add(placement)
        return placement if placement in self._placements else "(other)"

    def _present(self, listing: Listing, ticket: Ticket, choice: Choice) -> dict[str, Any]:
        base, ad = f"{self.settings.server.public_url}/v1", listing.ad
        impression, click = self.signer.sign(ticket, "impression", "click")
        return {
            "id": ad.id,
            "campaign": listing.campaign.id,
            "advertiser": listing.campaign.advertiser,
            "title": ad.title,
            "text": ad.text,
            "image": f"{base}/images/{ad.image}"
            if ad.image and UPLOADED_IMAGE.fullmatch(ad.image)
            else ad.image,
            "frame_url": f"{base}/frame/{click}" if ad.html else None,
            "size": ad.size,
            "impression_url": f"{base}/impression/{impression}",
            "click_url": f"{base}/click/{click}",
            "why": why(listing.campaign.tier, choice.signal, listing.campaign.target.audience),
        }
