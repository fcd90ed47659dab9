"""The campaigns as they stand at one moment, against the traffic to come. The plan that is served, each
booking's outlook and the forecast are all read from here, so they can't disagree."""

from collections.abc import Mapping
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
from msgspec.structs import replace

from core.billing.accounts import Account
from core.campaigns.rules import Caps
from core.common.arrays import Floats, Ints, Mask
from core.planning.allocation import Allocation
from core.planning.demand import Demand
from core.planning.lines import TOLERANCE, draw_lines, left_until
from core.planning.market import Market, Worth
from core.planning.prices import shadow_prices
from core.planning.timeline import DAY_S, PARTS_OF_DAY, Timeline, flight_of
from core.ranking.pacer import AHEAD, BEHIND
from core.ranking.plan import NO_PLAN, DeliveryPlan, Lines, Prices
from core.ranking.values import LEAST_MERIT, click_value

MAX_DAYS_AHEAD = 400
PRICES_LAST_S = 3600  # at most; they are for the campaigns that run now

TEMPERATURE = 0.03  # this and the next as shares of what a booking's typical impression is worth
FEEDBACK = 0.6
CORRECTING, _MOST_CORRECTION = 2.0, 2.0  # steps: for each day spent one tolerance off the line, and in all
_FULLEST = 0.99  # of what bookings can have between them. At the whole, their prices would have no limit
_SHUNNING, _LEAST_LIKING = 0.3, 0.02
_ASSUMED_SOLD = 0.7  # of a site whose traffic is not known at all


class Book:
    def __init__(
        self, market: Market, accounts: Mapping[str, Account], now: float, until: float = 0.0
    ) -> None:
        """It looks as far ahead as the last planned campaign runs, or `until`."""
        self.market, self.sample, self.now = market, market.sample, now
        snapshot, self.traffic = self.sample.snapshot, self.sample.traffic
        self.catalogue = catalogue = snapshot.catalogue
        self.accounts, self.zone = accounts, ZoneInfo(snapshot.settings.billing.timezone)
        self.demand = Demand.of(catalogue, accounts, market.means(market.rates[market.control].expected), now)
        ends = [flight_of(catalogue.flights[place])[1] for place in np.flatnonzero(catalogue.planned)]
        horizon = max(until, now + 2 * DAY_S, *(end for end in ends if end < np.inf))
        horizon = min(horizon, now + (MAX_DAYS_AHEAD + 2) * DAY_S)
        self.timeline = Timeline.of(
            catalogue.flights, market.week, self.zone, now, horizon, snapshot.spaces.schedules.values()
        )
        self.active = np.array(
            [campaign.id not in catalogue.rules.paused for campaign in catalogue.campaigns]
        )

    @cached_property
    def wanted(self) -> Floats:
        """The impressions that each campaign's goals and budgets allow before the horizon."""
        demand, catalogue, timeline = self.demand, self.catalogue, self.timeline
        left = demand.left.copy()
        for place in np.flatnonzero(catalogue.paced):
            left[place] = left_until(left[place], catalogue.flights[place], self.now, timeline.edges[-1])
        runs = timeline.by_day @ timeline.running > 0
        by_day = np.where(runs, demand.daily, 0.0)
        by_day[0] = np.minimum(by_day[0], demand.today)
        wanted: Floats = np.minimum(left, by_day.sum(axis=0)) / demand.per_impression
        return wanted

    @cached_property
    def worth(self) -> Worth:
        return self.market.worth(self.market.control, self.demand.revenue_per_click)

    @cached_property
    def _weights(self) -> Floats:
        """The sample's, by period and slot. Bought space has none outside its dates."""
        names, places = self.sample.placements
        bought = dict(zip(self.sample.snapshot.spaces.schedules, self.timeline.bought.T, strict=True))
        always = np.ones(len(self.timeline.running))
        weights: Floats = np.column_stack([bought.get(name, always) for name in names])[:, places]
        return weights * self.sample.weights

    @cached_property
    def _supply(self) -> Floats:
        supply: Floats = self.timeline.by_part_of_day[self.sample.parts].T * self._weights
        return supply

    @cached_property
    def matching(self) -> Floats:
        """By period and campaign: what each could have with the site to itself."""
        return self.timeline.running * (self._supply @ self.sample.takeable)

    @cached_property
    def committed(self) -> Mask:
        """The running campaigns that were promised something: a share, a goal or a budget."""
        sponsors = np.array([campaign.tier == "sponsorship" for campaign in self.catalogue.campaigns])
        found: Mask = self.active & ((self.wanted < np.inf) | sponsors)
        return found

    @cached_property
    def house(self) -> Mask:
        return np.array([campaign.tier == "house" for campaign in self.catalogue.campaigns])

    def allocate(self, present: Mask) -> Allocation:
        """With only these campaigns' guarantees served so far."""
        return Allocation(self.sample, self._supply, self.timeline.running, self.wanted).guarantee(present)

    def allocate_all(self, present: Mask) -> Allocation:
        """Bookings keep off the slots that earn or cost much, as their prices will make them."""
        revenues, _, bids = self.worth
        otherwise = self._otherwise(np.where(self.sample.admits, bids, 0), present & self._is_open)
        scale = _SHUNNING * click_value(self.catalogue) * self.market.typical_rate(self.market.control)
        liking = np.exp((otherwise.min() - otherwise) / scale).clip(_LEAST_LIKING)
        choosy = self.catalogue.booked & self.catalogue.paced & ~self._is_even
        allocation = self.allocate(present & ~choosy).guarantee(present & choosy, liking)
        return allocation.sell_the_rest(present, bids, revenues)

    @cached_property
    def _is_even(self) -> Mask:
        indifferent = [place for place, aim in self.catalogue.aims.items() if aim == "none"]
        found: Mask = self.catalogue.booked & self.catalogue.marked(indifferent)
        return found

    @cached_property
    def _is_open(self) -> Mask:
        planned = zip(self.catalogue.campaigns, self.catalogue.planned.tolist(), strict=True)
        return np.array([campaign.tier == "standard" and not is_planned for campaign, is_planned in planned])

    def _otherwise(self, bids: Floats, among: Mask) -> Floats:
        """What each slot is worth to these campaigns, or if it is left to other demand or unbought."""
        worth: Floats = np.maximum(bids[:, among].max(axis=1, initial=0), self.sample.reserves)
        return worth

    @cached_property
    def is_unsure(self) -> Mask:
        """The campaigns that may take far less than the sample says. Nothing is put off for them."""
        return np.array(
            [
                bool(c.target.values or c.target.exclude.values or c.target.audience)
                or (c.tier == "sponsorship" and c.caps != Caps())
                for c in self.catalogue.campaigns
            ]
        )

    @cached_property
    def guaranteed(self) -> Allocation:
        return self.allocate(self.active)

    def plan(self, previous: DeliveryPlan, level: float | None) -> DeliveryPlan:
        """`level` is the traffic just now, as a multiple of the usual. It is None before any."""
        catalogue, timeline = self.catalogue, self.timeline
        if not len(places := np.flatnonzero(catalogue.planned)):
            return NO_PLAN
        shapes, has_curve = timeline.running, self.traffic.has_daily_curve
        if has_curve:  # with less to go by, nothing is put off because of other bookings
            sure = self.allocate(self.active & ~self.is_unsure) if self.is_unsure.any() else self.guaranteed
            allotted = timeline.per_view(sure.impressions)
            shapes = np.where(catalogue.booked & allotted.any(axis=0), allotted, shapes)
        lines = draw_lines(
            catalogue, places, self.demand, timeline, shapes, self._spare(), previous, has_curve=has_curve
        )
        shares, prices = self._price(places, lines, level)
        ids = [catalogue.campaigns[place].id for place in places.tolist()]
        prices = {arm: self._corrected(each, places, previous, arm) for arm, each in prices.items()}
        on_sites = [catalogue.campaigns[place].id for place in places[self._has_other_slots[places]].tolist()]
        traffic = self.traffic
        return DeliveryPlan(
            self.now, ids, lines, shares, prices, traffic.viewability, traffic.order_rates, on_sites
        )

    @cached_property
    def _is_mail(self) -> Mask:
        return np.array([slot.channel == "email" for slot in self.sample.slots])

    @cached_property
    def _has_other_slots(self) -> Mask:
        """The campaigns for which those that are not newsletters' are known to be enough."""
        supply = self._supply * ~self._is_mail * bool(self.traffic.kinds)
        matching = (self.timeline.running * (supply @ self.sample.takeable)).sum(axis=0)
        found: Mask = (matching > 0) & (matching >= self.wanted)
        return found

    @cached_property
    def by_mail(self) -> Mask:
        """The campaigns that depend on newsletters, and so keep to no line."""
        found: Mask = self.sample.admits[self._is_mail].any(axis=0) & ~self._has_other_slots
        return found

    def _spare(self) -> Floats:
        """The slots that each booking matches beyond its need, as a share of that need, up to 1."""
        matching = self.matching.sum(axis=0)
        is_known = self.catalogue.booked & any(self.traffic.hourly.values())
        return np.where(is_known, (matching / self.wanted.clip(1) - 1).clip(0, 1), 1.0)

    def _corrected(self, prices: Prices, places: Ints, previous: DeliveryPlan, arm: str) -> Prices:
        """A booking that stays off its line has the wrong price, since the sample lacks something."""
        if arm not in previous.prices or previous.made_at > self.now:
            return prices
        lines, columns = previous.lines, {id: column for column, id in enumerate(previous.campaigns)}
        was = np.array([columns.get(self.catalogue.campaigns[place].id, -1) for place in places.tolist()])
        due, tolerances = lines.at(self.now)[was], lines.tolerance_at(self.now)[was]
        errors = ((self.demand.used[places] - due) / tolerances).clip(BEHIND, AHEAD)
        days = (due - lines.at(previous.made_at)[was]) / lines.tolerances[was] * TOLERANCE
        corrections = previous.prices[arm].corrections[was] + CORRECTING * errors * days.clip(0, 0.1)
        goes_on = (was >= 0) & (self.catalogue.booked & self.active)[places]
        corrections = corrections.clip(-_MOST_CORRECTION, _MOST_CORRECTION) * goes_on
        return replace(prices, shadow=prices.shadow + prices.steps * corrections, corrections=corrections)

    @cached_property
    def prices_end(self) -> float:
        """When other campaigns run, or a day ends, or the prices are old."""
        timeline = self.timeline
        changes = (timeline.periods != timeline.periods[0]) | (timeline.days > 0)
        return float(min(timeline.edges[changes.argmax()], self.now + PRICES_LAST_S))

    def _price(self, places: Ints, lines: Lines, level: float | None) -> tuple[Floats, dict[str, Prices]]:
        timeline, demand, sample = self.timeline, self.demand, self.sample
        views = float(np.interp(self.prices_end, timeline.edges, np.append(0, timeline.views.cumsum())))
        running = (
            (timeline.running[timeline.periods[0]] > 0)
            & self.active
            & (np.minimum(demand.left, demand.today) > 0)
        )
        targets = np.zeros(len(running))
        targets[places] = (lines.at(self.prices_end) - lines.at(self.now)) / views * running[places]
        if level is None:
            slots = sample.weights.sum() / PARTS_OF_DAY
            level = max(float((targets / demand.per_impression).sum()) / slots / _ASSUMED_SOLD, 1e-9)
        shares, prices = self.priced(targets / level, running, timeline.periods.item(0))
        return shares[places], {
            arm: replace(
                each, shadow=each.shadow[places], steps=each.steps[places], corrections=np.zeros(len(places))
            )
            for arm, (each, _) in prices.items()
        }

    def priced(
        self, targets: Floats, running: Mask, period: int
    ) -> tuple[Floats, dict[str, tuple[Prices, Floats]]]:
        """For these amounts a page view: the shares that are taken as they come and, by arm, each campaign's
        prices and the click rate that it gets at them."""
        catalogue, demand, sample = self.catalogue, self.demand, self.sample
        wanted = np.where(catalogue.planned, targets / demand.per_impression, np.inf)
        now = Allocation(sample, self._weights[[period]] / PARTS_OF_DAY, running[None] * 1.0, wanted)
        weights = now.guarantee(running & ~catalogue.booked & ~self.is_unsure).free[0]
        feasible = now.guarantee(running & catalogue.booked).impressions[0]
        is_short = feasible < _FULLEST * wanted
        targets = np.where(
            catalogue.booked, feasible * np.where(is_short, _FULLEST, 1) * demand.per_impression, targets
        )

        shares = (feasible / now.matching()[0].clip(1e-12)).clip(1e-6, 1) * self._is_even
        weights = weights * (1 - sample.takeable @ shares).clip(0.01)
        shares[catalogue.booked & ~catalogue.paced] = 1.0
        steered = running & (catalogue.booked | catalogue.budgeted) & (shares == 0) & (targets > 0)
        is_open = running & self._is_open
        return shares, {
            arm: self._prices(arm, steered, is_open, weights, targets) for arm in self.market.rates
        }

    def _prices(
        self, arm: str, steered: Mask, is_open: Mask, weights: Floats, targets: Floats
    ) -> tuple[Prices, Floats]:
        market, sample, demand, booked = self.market, self.sample, self.demand, self.catalogue.booked
        is_control = arm == market.control
        revenues, merits, bids = self.worth if is_control else market.worth(arm, demand.revenue_per_click)
        floors, typical, rates = sample.floors, market.typical_rate(arm), market.rates[arm].expected
        bids = np.where(
            sample.admits & (booked | (revenues > floors[:, None]) | (floors[:, None] == 0)), bids, -np.inf
        )
        otherwise = self._otherwise(bids, is_open)
        usual_bids = market.means(bids.clip(0))
        low, high, top = np.quantile(otherwise, [0.16, 0.84, 0.95]).tolist()  # any page can send any floor
        scale = max(click_value(self.catalogue) * typical, (high - low) / 4)
        otherwise = otherwise.clip(max=10 * max(top, scale, *usual_bids.tolist()))
        if not (steered & booked).any() and usual_bids[steered].any():
            scale = float(usual_bids[steered].max())
        shadow, click_rates = np.zeros(len(steered)), market.means(rates)
        if steered.any():
            shadow[steered], chances = shadow_prices(
                np.where(sample.one_each_page, bids, -np.inf)[:, steered],
                otherwise,
                weights,
                (demand.fixed + demand.per_click * rates)[:, steered],
                targets[steered],
                np.where(booked, 1, typical / merits.clip(LEAST_MERIT))[:, steered],
                booked[steered],
                TEMPERATURE * scale,
            )
            click_rates[steered] = weights @ (chances * rates[:, steered]) / (weights @ chances).clip(1e-30)
        steps = FEEDBACK * np.where(booked, scale, usual_bids)
        return Prices(shadow, steps, np.zeros(len(steps)), typical, TEMPERATURE * scale), click_rates
