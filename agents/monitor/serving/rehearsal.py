"""Deciding one page view many times over, to see who gets each of its slots and why the others don't.

The chances come from the decision itself, so they hold whatever it does by lot.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from agents.monitor.serving.causes import NO_PLAN
from core.campaigns.catalogue import TIERS
from core.campaigns.rules import RankingPolicy
from core.common.arrays import Floats, Mask
from core.common.money import MILLION
from core.ranking.decision import AdRequest, Decision
from core.ranking.pacer import Pacer
from core.ranking.page_state import PageState
from core.ranking.snapshot import Snapshot
from core.targeting.caps import FrequencyCounts
from core.targeting.eligibility import Slot

VIEWS = 100
_LEAST_VIEWS, _ENOUGH_S = 20, 0.5  # of CPU: a very large catalogue gets fewer views
_STRIDE = 61  # shares no factor with VIEWS, so that any run of views is spread over the sponsors' shares
_NOT_RUNNING = frozenset({"paused", "start", "end", "goal"})


def per_thousand(millionths: float) -> float:
    return float(millionths) * 1000 / MILLION


def _money(millionths: float) -> str:
    amount = per_thousand(millionths)
    return f"{amount:.2g}" if 0.0001 <= abs(amount) < 0.1 else f"{amount:,.2f}"


class Contest:
    """All the ads in one slot, once the slots before it have gone the likeliest way."""

    def __init__(self, decision: Decision, pacer: Pacer, at: float, slot: Slot, chances: Floats) -> None:
        self.slot, self.chances, self.appraisal = slot, chances, decision.appraise(slot)
        self._catalogue = catalogue = decision.catalogue
        self.winner: int | None = None
        self.is_blocked = False  # by a roadblock that began in an earlier slot
        self.excluded_by: list[list[str]] = [[] for _ in catalogue.creatives]
        for rule, mask in decision.exclusions(slot):
            for ad in np.flatnonzero(mask & (chances == 0)):  # some rules hold only after certain winners
                if rule not in self.excluded_by[ad]:
                    self.excluded_by[ad].append(rule)
        steering, bids = pacer.steering(at, decision.arm), self.appraisal.bids
        if steering:
            self._sort_out_pacing(steering.ceilings[catalogue.campaign_of] == -np.inf)
        shares = steering.shares if steering else None
        self._by_share = np.zeros(len(bids), bool) if shares is None else shares[catalogue.campaign_of] > 0
        self._is_steered = steering.drawn if steering else np.zeros(len(bids), bool)
        self.bids = np.where(np.isfinite(bids), bids, self.appraisal.values)  # a share has no price

    def _sort_out_pacing(self, has_no_plan: Mask) -> None:
        """The pacer also holds back campaigns that are not running, and those that it has no plan for."""
        for ad, rules in enumerate(self.excluded_by):
            if "pacing" in rules and _NOT_RUNNING.intersection(rules):
                rules.remove("pacing")
            elif "pacing" in rules and has_no_plan[ad]:
                rules[rules.index("pacing")] = NO_PLAN

    def settle(self, winner: int | None, is_blocked: bool) -> None:
        self.winner, self.is_blocked = winner, is_blocked
        for ad, creative in enumerate(self._catalogue.creatives):
            is_out = self.chances[ad] == 0 and not self.excluded_by[ad] and not self._is_under_floor(ad)
            if creative.campaign.roadblock and is_out and not is_blocked and self._should_have_won(ad):
                self.excluded_by[ad].append("roadblock")

    def _should_have_won(self, ad: int) -> bool:
        if self._is_steered[ad] and not self.appraisal.is_behind[ad] and self.bids[ad] <= self.slot.reserve:
            return False
        if self.winner is None:
            return True
        of = self._catalogue.campaign_of
        return bool(of[ad] != of[self.winner]) and self._precedence(ad) < self._precedence(self.winner)

    def _is_under_floor(self, ad: int) -> bool:
        campaign = self._catalogue.creatives[ad].campaign
        must_earn = campaign.tier != "sponsorship" and not campaign.is_booking
        return must_earn and self.slot.floor > 0 and bool(self.appraisal.revenues[ad] <= self.slot.floor)

    def _precedence(self, ad: int) -> tuple[float, ...]:
        """The lowest goes first."""
        campaign = self._catalogue.creatives[ad].campaign
        return (
            TIERS.index(campaign.tier),
            -(campaign.share or 1.0),
            -campaign.priority if self.appraisal.is_behind[ad] else 1.0,
            not self._by_share[ad],
            -self.bids.item(ad),
        )

    def standing(self, ad: int) -> tuple[float, ...]:
        """The lowest is the best of an ad's slots."""
        rules = self.excluded_by[ad]
        return -self.chances.item(ad), "size" in rules, len(rules), self._is_under_floor(ad)

    def order(self, ad: int) -> tuple[float, ...]:
        """The ads that are shown come first, slot by slot, and the excluded ones last."""
        if self.chances[ad] > 0:
            return 0, self.slot.position, *self._precedence(ad)
        return 3 if self.excluded_by[ad] else 1 + self._is_under_floor(ad), 0, *self._precedence(ad)

    def cause(self, ad: int) -> str:
        """For an ad that no rule excludes."""
        campaign, chance = self._catalogue.creatives[ad].campaign, self.chances.item(ad)
        if chance == 0:
            return self._why_not(ad)
        takes = "It takes the slot" + ("" if chance == 1 else f" on about {chance:.0%} of such page views")
        if campaign.tier == "sponsorship":
            return f"{takes}, as a sponsor with a share of {100 * (campaign.share or 1):g}%."
        if self.is_blocked and ad == self.winner:
            return f"{takes}, as part of its roadblock."
        if self.appraisal.is_behind[ad]:
            return f"{takes}. It is behind plan, so it goes first."
        if self._by_share[ad]:
            return f"{takes}. It is booked, and takes its share of slots as they come."
        return f"{takes}, as nothing else does." if campaign.tier == "house" else f"{takes}."

    def _why_not(self, ad: int) -> str:
        creatives, winner, floor = self._catalogue.creatives, self.winner, self.slot.floor
        own, bid = creatives[ad].campaign, self.bids.item(ad)
        if self._is_under_floor(ad):
            earned = _money(self.appraisal.revenues.item(ad))
            return f"It would earn {earned} a thousand, which doesn't beat the floor of {_money(floor)}."
        if winner is not None and TIERS.index(creatives[winner].campaign.tier) <= TIERS.index(own.tier):
            return self._lost_to(winner, ad)
        if winner is not None and self.is_blocked:
            return self._lost_to(winner, ad)
        if own.tier == "sponsorship" or self._by_share[ad]:
            return "Its share is so small that it seldom has a page view."
        if self.slot.cost > floor and own.is_booking:
            return f"It can keep to plan on cheaper space. This costs {_money(self.slot.cost)} a thousand."
        if floor > 0 and own.is_booking:
            return f"It can keep to plan on cheaper slots, and leaves this to the floor of {_money(floor)}."
        if self._is_steered[ad] and bid <= floor:
            return "It is keeping to plan, and waits for page views that suit it better."
        return "It loses the draw for this slot nearly every time."

    def _lost_to(self, winner: int, ad: int) -> str:
        rival, own = self._catalogue.creatives[winner], self._catalogue.creatives[ad].campaign
        name = f"{rival.campaign.id}/{rival.ad.id}"
        if rival.campaign.id == own.id:
            return f"Its campaign shows {rival.ad.id} here instead."
        if self.is_blocked:
            return f"The slot goes to {name}, whose roadblock has the page."
        if rival.campaign.tier == "sponsorship":
            return f"The slot goes to {name}, a sponsor."
        if rival.campaign.tier != own.tier:
            return f"House ads only fill empty slots, and {name} takes this one."
        if self.appraisal.is_behind[winner] and self._precedence(winner)[:3] < self._precedence(ad)[:3]:
            return f"The slot goes to {name}, which is behind plan."
        if self._by_share[winner] or self._by_share[ad]:
            return f"The slot goes to {name}, as bookings that go by share are drawn by lot."
        if self.bids[winner] <= self.bids[ad]:
            return f"It bids as much as {name}, which wins the tie."
        theirs, ours = _money(self.bids.item(winner)), _money(self.bids.item(ad))
        return f"It is outbid by {name}" + (
            "." if theirs == ours else f": {theirs} against {ours} a thousand."
        )


class Rehearsal:
    def __init__(
        self,
        snapshot: Snapshot,
        pacer: Pacer,
        request: AdRequest,
        policy: RankingPolicy,
        slots: Sequence[Slot],
    ) -> None:
        """Trials of little-known ads are left out, since they have no cause but chance."""
        self._snapshot, self._pacer, self._request = snapshot, pacer, request
        self._slots = [snapshot.spaces.as_listed(slot) for slot in slots]
        self._policy = replace(policy, exploration=0.0)

    def begin(self, view: int = 0) -> tuple[Decision, AdRequest]:
        """The same number gives the same luck."""
        request = replace(
            self._request,
            placed=set(),
            frequency=FrequencyCounts(dict(self._request.frequency.times(self._request.at))),
            state=PageState(luck=(view * _STRIDE % VIEWS + 0.5) / VIEWS),
        )
        return Decision(
            self._snapshot, self._pacer, request, np.random.default_rng(view), self._policy
        ), request

    def _winners(self, decision: Decision, request: AdRequest) -> Iterator[int | None]:
        for place, slot in enumerate(self._slots):
            if choice := decision.choose(slot, self._slots[place + 1 :]):
                creative = decision.catalogue.creatives[choice.ad]
                request.placed.add(creative.ad_id)
                request.frequency.show(place, creative.campaign.id, request.at)
            yield choice.ad if choice else None

    async def contests(self) -> list[Contest]:
        views: list[tuple[int | None, ...]] = []
        catalogue, spent = self._snapshot.catalogue, 0.0
        has_lots = (
            "sponsorship" in catalogue.tiers or catalogue.planned.any() or catalogue.weights is not None
        )
        has_lots = has_lots or self._policy.policy == "rotation"
        while len(views) < (1 if not has_lots else VIEWS if spent < _ENOUGH_S else _LEAST_VIEWS):
            began = time.thread_time()
            views.append(tuple(self._winners(*self.begin(len(views)))))
            spent += time.thread_time() - began
            await asyncio.sleep(0)  # readers' requests go first
        [(likeliest, _)] = Counter(views).most_common(1)
        decision, request = self.begin(views.index(likeliest))
        contests, winners = [], self._winners(decision, request)
        for place, slot in enumerate(self._slots):
            won = np.array([view[place] for view in views if view[place] is not None], np.intp)
            chances = np.bincount(won, minlength=len(catalogue.creatives)) / len(views)
            contest = Contest(decision, self._pacer, request.at, slot, chances)
            blocking, winner = request.state.roadblock, next(winners)
            taker = None if winner is None else catalogue.creatives[winner].campaign.id
            contest.settle(winner, blocking is not None and blocking == taker)
            contests.append(contest)
        return contests
