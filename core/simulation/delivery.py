"""Priced campaigns on a simulated clock: the production planner, budget guard, pacer and decision."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from core.billing.accounts import Account, Amounts
from core.billing.budget_guard import BudgetGuard
from core.billing.leases import grant
from core.campaigns.limits import Limits
from core.campaigns.rules import RankingPolicy
from core.common.events import AdEvent, Kind
from core.content.pages import Page
from core.planning.planner import Planner
from core.planning.traffic import RECENT_VIEWS, ReadPage, Recent, SlotKind, Traffic, ViewKind, rounded_floor
from core.ranking.decision import AdRequest, Choice, Decision
from core.ranking.pacer import Pacer
from core.ranking.snapshot import Snapshot
from core.targeting.eligibility import Slot, TargetingContext

_LOOK_EVERY_VIEWS, _LOOK_EVERY_S = 25, 300  # whether a plan is due


class _Seen(NamedTuple):
    hourly: Counter[float]
    pages: dict[int, ReadPage]
    kinds: Counter[ViewKind]
    floors: dict[str, Counter[int]]


class Delivery:
    """What Agents R and M and the database do around each decision."""

    def __init__(self, snapshot: Snapshot) -> None:
        catalogue, billing = snapshot.catalogue, snapshot.settings.billing
        self.accounts = {c.id: Account(Limits.of(c, billing.timezone)) for c in catalogue.campaigns}
        self.guard = BudgetGuard(billing.reservation_s)
        self.guard.adopt(catalogue)
        self.pacer, self.planner = Pacer(self.guard, billing.nominal_click_price), Planner()
        self.is_planning = bool(catalogue.planned.any())  # false is Agent R being down
        self._seen = _Seen(Counter(), {}, Counter(), {})
        self._pages = snapshot.models.pages
        self._times: list[float] = []
        self._looked_at = self._leased_at = -np.inf

    def decide(
        self,
        snapshot: Snapshot,
        request: AdRequest,
        slots: Sequence[Slot],
        rng: np.random.Generator,
        policy: RankingPolicy | None = None,
    ) -> tuple[Decision, list[Choice | None]]:
        """Each ad that is chosen is shown and billed."""
        self._prepare(snapshot, request)
        if snapshot.catalogue.planned.any():
            self.note_view(request.at, request.page, request.targeting_context, slots)
        decision, choices = (
            Decision(snapshot.under(policy) if policy else snapshot, self.pacer, request, rng, policy),
            [],
        )
        for position, slot in enumerate(slots):
            choices.append(choice := decision.choose(slot, slots[position + 1 :]))
            if choice:
                creative = snapshot.catalogue.creatives[choice.ad]
                request.placed.add(creative.ad_id)
                request.frequency.show(0, creative.campaign.id, request.at)
                self.pacer.note(decision.arm, choice.ad)
                self.bill(Kind.IMPRESSION, choice.ad, request.at)
        return decision, choices

    def note_view(self, at: float, page: Page, context: TargetingContext, slots: Sequence[Slot]) -> None:
        hourly, pages, kinds, floors = self._seen
        self._times.append(at)
        hourly[at // 3600 * 3600] += 1
        known = pages.get(page.id)
        pages[page.id] = ReadPage(1 + (known.views if known else 0), page, context)
        layout = tuple(
            SlotKind.of(slot.placement, tuple(slot.sizes), slot.width, slot.height, slot.channel or "web")
            for slot in slots
        )
        kinds[ViewKind(int(at // 3600 % 24), context.facts, layout)] += 1
        for slot in slots:
            floors.setdefault(slot.placement, Counter())[rounded_floor(slot.floor)] += 1

    def traffic(self, now: float) -> Traffic:
        hourly, pages, kinds, floors = self._seen
        first = self._times[0] if self._times else now
        unread = () if pages else self._pages.some() or [self._pages.blank()]
        read = list(pages.values()) or [ReadPage(1, page, TargetingContext()) for page in unread]
        return Traffic(Traffic.whole_hours(hourly, first, now, kinds), read, dict(kinds), floors=floors)

    def _prepare(self, snapshot: Snapshot, request: AdRequest) -> None:
        """Bring the plan and the leases up to date for a page view."""
        now, latest = request.at, self._times[-RECENT_VIEWS:]
        if self.is_planning and (
            len(self._times) % _LOOK_EVERY_VIEWS == 0 or now > self._looked_at + _LOOK_EVERY_S
        ):
            self._looked_at, recent = now, Recent(len(latest), latest[0] if latest else now, len(self._times))
            if self.planner.is_due(snapshot, recent, now):
                self.pacer.adopt(
                    self.planner.replan(snapshot, lambda: self.traffic(now), self.accounts, recent, now)
                )
        if self.guard.any_limited and (self.guard.running_low or now // 900 != self._leased_at // 900):
            self._leased_at = now
            priced = zip(self.accounts.items(), snapshot.catalogue.terms, strict=True)
            leases = {id: grant(account, terms, [], Amounts(), now) for (id, account), terms in priced}
            self.guard.renew(self._copies(self.accounts), leases, np.inf)

    def bill(self, kind: Kind, ad: int, at: float) -> None:
        terms = self.guard.catalogue.creatives[ad].terms
        account = self.accounts[terms.campaign]
        if account.admits(event := AdEvent(kind=kind, at=at, ad=0, cost=terms.cost(kind))):
            account.post(event)
            self.guard.settle(self._copies({terms.campaign: account}))

    @staticmethod
    def _copies(accounts: Mapping[str, Account]) -> dict[str, Account]:
        return {id: copy(account) for id, account in accounts.items()}
