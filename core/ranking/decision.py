"""From a page view to the ads for its slots. Agent M, `explain` and the simulator all decide here."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from core.campaigns.rules import Arm, RankingPolicy
from core.common.arrays import Floats, Mask
from core.content.pages import Page
from core.ranking.draw import Drawn, bids, draw
from core.ranking.pacer import Pacer, Steering
from core.ranking.page_state import PageState
from core.ranking.plan import CONTROL
from core.ranking.policies import Scores
from core.ranking.ranker import EVERY_AD, Ranker
from core.ranking.reasons import BY_CHANCE, deciding
from core.ranking.snapshot import Snapshot
from core.targeting.caps import FrequencyCounts, Seen, room_under_caps
from core.targeting.eligibility import Exclusion, Slot, TargetingContext
from core.usage.visitor import Visitor

_MUST_FILL = -math.inf  # as a floor


class AdRequest(msgspec.Struct, frozen=True, kw_only=True):
    """A page view. With no `visitor` it is ranked by its page, its search and where it `came_from`."""

    at: float
    page: Page
    targeting_context: TargetingContext
    searched: Sequence[str] = ()
    visitor: Visitor | None = None
    came_from: Page | None = None
    frequency: FrequencyCounts
    seen: Mapping[str, Seen] = {}  # by campaign, beside `frequency`
    session_began: float = 0.0
    placed: set[int]  # the ids of the ads that are already on the page
    state: PageState = msgspec.field(default_factory=PageState)


class Choice(msgspec.Struct, frozen=True):
    ad: int  # a place in the catalogue
    click_rate: float
    signals: Mapping[str, float]  # those that decided, with what each added
    evidence: bytes


class Appraisal(NamedTuple):
    """All the ads, for one slot. Money is in millionths."""

    scores: Scores
    click_rates: Floats
    revenues: Floats
    values: Floats
    bids: Floats  # the value less the shadow price
    is_behind: Mask  # a booking that goes before all else
    base: Floats | None  # under `learned`, the log-odds that the signals add to


class Decision:
    def __init__(
        self,
        snapshot: Snapshot,
        pacer: Pacer,
        request: AdRequest,
        rng: np.random.Generator,
        targeting: RankingPolicy | None = None,
    ) -> None:
        """`targeting` takes the place of the rules' own."""
        self._snapshot, self._pacer, self._request, self._rng = snapshot, pacer, request, rng
        self.catalogue = snapshot.catalogue
        self.targeting = targeting or snapshot.catalogue.rules.targeting
        self.arm = targeting.id if isinstance(targeting, Arm) else CONTROL
        self.page_topic = snapshot.topic_of(request.page)
        self.ranker = Ranker(
            snapshot,
            self.targeting,
            request.page,
            pacer.guard.click_rate,
            rng,
            request.visitor,
            request.searched,
            request.came_from,
        )
        self._page_exclusions = snapshot.eligibility.of_page_view(
            request.targeting_context, self.page_topic, request.page.terms, request.at
        )

    @property
    def topic(self) -> int | None:
        """The id of the topic that the visitor is matched with."""
        place = self.ranker.context.match(self.targeting.horizon).topic
        return None if place is None else self._snapshot.models.pages.space.topics[place].id

    @property
    def pattern(self) -> int | None:
        place = self.ranker.context.pattern(self.targeting.horizon)
        return None if place is None else self._snapshot.models.patterns.ids[place]

    def choose(self, slot: Slot, later: Sequence[Slot] = ()) -> Choice | None:
        """`later` are the call's other slots, all of which a roadblock must be able to take."""
        catalogue, state = self.catalogue, self._request.state
        if (spaces := self._snapshot.spaces).listed:
            slot = spaces.as_listed(slot)
        steering = self._pacer.steering(self._request.at, self.arm)
        drawn = self._go_on_blocking(slot) if state.roadblock else None
        while drawn is None:
            eligible = self._eligible(slot, steering)
            if (drawn := self._by_tier(slot, eligible, steering)) is None:
                break
            campaign = catalogue.creatives[drawn.ad].campaign
            if campaign.roadblock and not self._can_block(catalogue.places[campaign.id], later, steering):
                state.passed_over.add(campaign.id)
                drawn = None
            elif catalogue.weights is not None:
                drawn = self._by_weight(drawn, eligible)
        if drawn:
            campaign = catalogue.creatives[drawn.ad].campaign
            state.campaigns.add(campaign.id)
            state.roadblock = campaign.id if campaign.roadblock else state.roadblock
        if catalogue.roadblocks and not state.roadblock:
            fitting = catalogue.marked(catalogue.campaign_of[self._fitting(slot)])
            state.passed_over.update(id for id in catalogue.roadblocks if fitting[catalogue.places[id]])
        if drawn is None:
            return None
        click_rate, signals, log = self.ranker.outcome(slot, drawn.ad, drawn.propensity)
        return Choice(drawn.ad, click_rate, deciding(signals, drawn.slack), log)

    def _by_tier(self, slot: Slot, eligible: Mask, steering: Steering | None) -> Drawn | None:
        catalogue = self.catalogue
        for tier, members in catalogue.tiers.items():
            if not np.count_nonzero(among := eligible & members):
                continue
            if tier == "sponsorship":
                sponsor = self._request.state.sponsor(catalogue, among, self._rng)
                drawn = None if sponsor is None else self._best_of(sponsor, slot, among)
            elif tier == "standard" and steering and slot.channel == "email":
                drawn = self._in_mail(slot, among)
            elif tier == "standard" and steering:
                drawn = self._by_plan(slot, among, steering)
            else:
                drawn = self._draw(slot, among, None, slot.floor)
            if drawn:
                return drawn
        return None

    def _in_mail(self, slot: Slot, among: Mask) -> Drawn | None:
        """The plan's prices are for steady traffic, and say nothing of a burst."""
        if (due := self._pacer.first_in_mail(among)).any():
            return self._draw(slot, due, None, _MUST_FILL)
        return self._draw(slot, among, None, slot.floor)

    def _by_plan(self, slot: Slot, among: Mask, steering: Steering) -> Drawn | None:
        catalogue = self.catalogue
        if steering.urgency is not None and (urgent := steering.urgency.max(where=among, initial=-1)) >= 0:
            if steering.lagging is not None:
                urgent = steering.lagging.max(where=among, initial=urgent)
            among = among & catalogue.booked_ads & (catalogue.priority >= urgent)
            return self._draw(slot, among, steering, _MUST_FILL)
        if steering.shares is not None:
            edges = (steering.shares * catalogue.marked(catalogue.campaign_of[among])).cumsum()
            if (place := int(edges.searchsorted(self._rng.random() * max(1, edges[-1]), "right"))) < len(
                edges
            ):
                return self._best_of(place, slot, among)
        return self._draw(slot, among, steering, slot.floor)

    def _best_of(self, campaign: int, slot: Slot, among: Mask) -> Drawn | None:
        return self._draw(slot, among & (self.catalogue.campaign_of == campaign), None, _MUST_FILL)

    def _draw(self, slot: Slot, among: Mask, steering: Steering | None, floor: float) -> Drawn | None:
        values, booked = self._pacer.values(self.arm, slot, self.page_topic), self.catalogue.booked_ads
        trials = self.targeting.exploration
        drawn = draw(self.ranker, slot, among, values, steering, booked, floor, trials, self._rng)
        if drawn and self.targeting.policy == "rotation":  # its scores were drawn too
            is_even = not steering and not any(np.ptp(part[among]) for part in values.worth)
            return drawn._replace(propensity=1 / int(among.sum()) if is_even else math.nan)
        return drawn

    def _by_weight(self, drawn: Drawn, eligible: Mask) -> Drawn:
        """Where a campaign weights its ads, the weights say which of them runs."""
        catalogue = self.catalogue
        if catalogue.weights is None or not catalogue.weights[drawn.ad]:
            return drawn
        ads = np.flatnonzero(eligible & (catalogue.campaign_of == catalogue.campaign_of[drawn.ad]))
        chances = catalogue.weights[ads] / catalogue.weights[ads].sum()
        place = self._rng.choice(len(ads), p=chances)
        return Drawn(
            ads.item(place),
            drawn.propensity * chances.item(place),
            drawn.slack if ads.item(place) == drawn.ad else BY_CHANCE,
        )

    def _can_block(self, place: int, later: Sequence[Slot], steering: Steering | None) -> bool:
        """Whether its limits and caps allow for all the slots that it fits, and no sponsor has any."""
        catalogue, request = self.catalogue, self._request
        own, sponsors = catalogue.campaign_of == place, catalogue.tiers.get("sponsorship")
        taken = [
            slot for slot in map(self._snapshot.spaces.as_listed, later) if (self._fitting(slot) & own).any()
        ]
        if sponsors is not None and catalogue.campaigns[place].tier != "sponsorship":
            able = (self._eligible(slot, steering) & sponsors for slot in taken)
            sponsored = (request.state.sponsor(catalogue, ads, self._rng) for ads in able)
            if any(sponsor is not None for sponsor in sponsored):
                return False
        return min([self._pacer.guard.impressions_left(place), *self._room(place).values()]) > len(taken)

    def _go_on_blocking(self, slot: Slot) -> Drawn | None:
        """The page's roadblock has every slot that it fits, even ahead of its plan or with a repeated ad."""
        catalogue, request = self.catalogue, self._request
        if (place := catalogue.places.get(request.state.roadblock or "")) is None:
            return None
        unable = self._spared([*self._pacer.guard.exclusions(request.at), *self._caps_reached()], ())
        if not (ads := unable & self._fitting(slot) & (catalogue.campaign_of == place)).any():
            return None
        unseen = ads & self._spared((), self._ad_exclusions(slot))
        drawn = self._best_of(place, slot, ads := unseen if unseen.any() else ads)
        return drawn and self._by_weight(drawn, ads)

    def appraise(self, slot: Slot) -> Appraisal:
        values = self._pacer.values(self.arm, slot, self.page_topic)
        steering, rates = self._pacer.steering(self._request.at, self.arm), self.ranker.rates(slot, EVERY_AD)
        scores, base = self.ranker.explained(slot)
        is_behind = steering.urgency >= 0 if steering and steering.urgency is not None else None
        return Appraisal(
            scores,
            rates.expected,
            values.revenue.at(rates.expected, EVERY_AD),
            bids(values, None, rates.hoped[0], EVERY_AD),
            bids(values, steering, rates.hoped[0], EVERY_AD),
            np.zeros(len(rates.expected), bool) if is_behind is None else is_behind,
            base,
        )

    def exclusions(self, slot: Slot) -> Iterator[tuple[str, Mask]]:
        """Each rule that applies, with the ads that it rules out."""
        for rule, campaigns in self._campaign_exclusions(
            slot, self._pacer.steering(self._request.at, self.arm)
        ):
            yield rule, campaigns[self.catalogue.campaign_of]
        yield from self._ad_exclusions(slot)

    def _spared(self, of_campaigns: Sequence[Exclusion], of_ads: Sequence[Exclusion]) -> Mask:
        ruled_out = np.zeros(len(self.catalogue.campaigns), bool)
        for _, campaigns in of_campaigns:
            ruled_out |= campaigns
        ruled_out = ruled_out.take(self.catalogue.campaign_of)
        for _, ads in of_ads:
            ruled_out |= ads
        return ~ruled_out

    def _eligible(self, slot: Slot, steering: Steering | None) -> Mask:
        return self._spared(self._campaign_exclusions(slot, steering), self._ad_exclusions(slot))

    def _fitting(self, slot: Slot) -> Mask:
        """The ads whose targeting, dates, size and price suit a slot."""
        of_campaigns = [*self._page_exclusions, *self._snapshot.eligibility.of_slot(slot)]
        return self._spared(of_campaigns, self._unsuited(slot))

    def _unsuited(self, slot: Slot) -> list[Exclusion]:
        """By ad. Bought space is left empty outside its dates, and where it would lose money."""
        spaces, of = self._snapshot.spaces, self.catalogue.campaign_of
        found = self._snapshot.eligibility.of_ads(slot, self._request.at)
        if spaces.schedules and spaces.is_closed(slot.placement, self._request.at):
            found.append(("space.dates", np.ones(len(of), bool)))
        elif slot.cost:
            revenue = self._pacer.values(self.arm, slot, self.page_topic).revenue
            earned = revenue.at(self.ranker.rates(slot, EVERY_AD).expected, EVERY_AD)
            found.append(("space.cost", earned <= spaces.least_revenues(slot)[of]))
        return found

    def _campaign_exclusions(self, slot: Slot, steering: Steering | None) -> list[Exclusion]:
        found = [
            *self._page_exclusions,
            *self._snapshot.eligibility.of_slot(slot),
            *self._pacer.guard.exclusions(self._request.at),
            *self._caps_reached(),
            *self._request.state.exclusions(self.catalogue),
        ]
        return [*found, ("pacing", self._pacer.ahead(steering, slot))] if steering else found

    def _ad_exclusions(self, slot: Slot) -> list[Exclusion]:
        found = self._unsuited(slot)
        if placed := self._request.placed:
            columns = self._snapshot.models.ads.columns
            shown = np.zeros(len(columns), bool)
            shown.put([columns[id] for id in placed if id in columns], True)
            found.append(("already_on_page", shown))
        return found

    def _room(self, place: int) -> dict[str, float]:
        """How many more impressions each of a campaign's caps allows."""
        request, catalogue = self._request, self.catalogue
        campaign = catalogue.campaigns[place]
        times, seen = request.frequency.times(request.at).get(campaign.id, []), request.seen.get(campaign.id)
        zone = catalogue.schedules[place].zone
        return room_under_caps(campaign.caps, times, seen, request.session_began, request.at, zone)

    def _caps_reached(self) -> list[Exclusion]:
        request, catalogue = self._request, self.catalogue
        if not catalogue.capped_ids:
            return []
        reached: dict[str, list[int]] = {}
        timed, seen = request.frequency.times(request.at), request.seen
        for id in catalogue.capped_ids.intersection([*timed, *seen]):
            # Finding where each cap's period begins is dear, and few readers are near any cap.
            if len(timed.get(id, ())) + max(seen.get(id, (0,))) < self._snapshot.least_caps[id]:
                continue
            for rule, room in self._room(place := catalogue.places[id]).items():
                if room <= 0:
                    reached.setdefault(rule, []).append(place)
        return [(rule, catalogue.marked(places)) for rule, places in reached.items()]
