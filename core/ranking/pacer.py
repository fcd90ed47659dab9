"""Keeping to the plan between plans. Each shadow price moves with how far its campaign is from its line,
which corrects for all that the planner's sample lacks: caps, key-values, a surge.

It is all in memory, on one thread.
"""

from typing import NamedTuple

import numpy as np

from core.billing.budget_guard import PRIOR_CLICK_RATE, BudgetGuard
from core.common.arrays import Floats, Mask
from core.common.clock import apart
from core.ranking.plan import CONTROL, NO_PLAN, DeliveryPlan, Prices
from core.ranking.values import Values, values_of
from core.targeting.eligibility import Slot

AHEAD, BEHIND = 1.0, -1.5  # in tolerances. One that is ahead waits, and one that is behind goes before all

_STEER_EVERY_S, _STEER_EVERY_SLOTS = 1.0, 16
# A new campaign takes unsold slots as they come, until it has one tolerance, so that it can be seen to run.
_SURELY = 20  # temperatures
_MAX_VALUES = 256


class Steering(NamedTuple):
    """All but `ceilings` and `shares` are by ad. What no campaign needs is None."""

    ceilings: Floats
    prices: Floats  # a booking's; a negative one is what guarantees it
    tolls: Floats | None  # a paced budget's price times the typical merit, so poor views cost it most
    drawn: Mask  # the ads that have either
    urgency: Floats | None  # the priority of a booking that is behind, and -1 for the others
    lagging: Floats | None  # the same for one that is below its line at all, while any is behind
    shares: Floats | None
    temperature: float


class Pacer:
    def __init__(self, guard: BudgetGuard, nominal_click_price: float) -> None:
        self.guard, self._nominal = guard, nominal_click_price
        self._catalogue = guard.catalogue
        self._served: dict[str, Floats] = {}  # by arm and campaign, since the rules last changed
        self.adopt(NO_PLAN)

    def adopt(self, plan: DeliveryPlan) -> None:
        """After the guard has adopted its catalogue."""
        catalogue = self.guard.catalogue
        if catalogue is not self._catalogue:
            self._catalogue, self._served = catalogue, {}
        self.plan = plan
        places = np.array([catalogue.places.get(id, -1) for id in plan.campaigns], np.intp)
        self._columns = np.flatnonzero([place >= 0 and catalogue.planned[place] for place in places.tolist()])
        self._places = places[self._columns]
        self._cells = 3 * np.arange(len(catalogue.campaigns))  # of `guard.used`, in each one's own measure
        self._cells[self._places] += plan.lines.measures[self._columns]
        experiment = catalogue.rules.experiment
        self._arm_shares = dict(zip((arm.id for arm in experiment.arms), experiment.shares, strict=True))
        self._by_mail = catalogue.planned & ~catalogue.marked(
            [catalogue.places[id] for id in plan.on_sites if id in catalogue.places]
        )
        self._is_active = bool(catalogue.planned.any())
        self._steered: dict[str, Steering] = {}
        self._steered_at, self._slots = 0.0, 0
        self._values: dict[tuple[str, float, int | None, float], Values] = {}
        self._revenues = b""

    def _prices(self, arm: str) -> Prices | None:
        return self.plan.prices.get(arm) or next(iter(self.plan.prices.values()), None)

    def values(self, arm: str, slot: Slot, topic: int | None) -> Values:
        """They are worked out again only when some campaign's revenue per click moves."""
        plan, per_click = self.plan, self.guard.per_click
        if (revenues := per_click.tobytes()) != self._revenues or len(self._values) > _MAX_VALUES:
            self._values, self._revenues = {}, revenues
        key = (
            arm,
            plan.viewability.get(slot.placement, 1.0),
            topic if plan.order_rates else None,
            slot.owners_share,
        )
        if (known := self._values.get(key)) is None:
            prices = self._prices(arm)
            typical = prices.typical_rate if prices else PRIOR_CLICK_RATE
            known = values_of(
                self._catalogue, per_click, self._nominal, typical, key[1], plan.order_rates, topic, key[3]
            )
            self._values[key] = known
        return known

    def steering(self, now: float, arm: str = CONTROL) -> Steering | None:
        """None where nothing is paced."""
        if not self._is_active:
            return None
        if self._slots >= _STEER_EVERY_SLOTS or apart(self._steered_at, now) >= _STEER_EVERY_S:
            self._steered, self._steered_at, self._slots = {}, now, 0
        if arm not in self._steered:
            self._steered[arm] = self._steer(now, arm)
        return self._steered[arm]

    def ahead(self, steering: Steering, slot: Slot) -> Mask:
        """A newsletter's readers come all at once, and nobody knows when more will. So a campaign that
        depends on them is not held to its line there."""
        is_ahead: Mask = self.guard.used.take(self._cells) >= steering.ceilings
        return is_ahead & ~self._by_mail if slot.channel == "email" else is_ahead

    def first_in_mail(self, among: Mask) -> Mask:
        """Of the ads of bookings that depend on newsletters: the highest priority, then the nearest end."""
        catalogue = self._catalogue
        ads: Mask = among & catalogue.booked_ads & self._by_mail[catalogue.campaign_of]
        if ads.any():
            ads &= catalogue.priority == catalogue.priority[ads].max()
            places = np.flatnonzero(ads)
            ends = np.array([catalogue.flights[each].ends_at() for each in catalogue.campaign_of[places]])
            ads[places] = ends == ends.min()
        return ads

    def note(self, arm: str, ad: int) -> None:
        """An ad was served to a real reader."""
        self._slots += 1
        if arm in self._arm_shares:
            if arm not in self._served:
                self._served[arm] = np.zeros(len(self._catalogue.campaigns))
            self._served[arm][self._catalogue.campaign_of.item(ad)] += 1

    def _arm_lead(self, arm: str) -> Floats | float:
        """Each arm delivers its share of every booking, or their click rates could not be compared."""
        if not self._served or arm not in self._arm_shares:
            return 0.0
        lead = self._served.get(arm, 0.0) / self._arm_shares[arm] - sum(self._served.values())
        return np.where(self._catalogue.booked, lead, 0.0)[self._places]

    def _steer(self, now: float, arm: str) -> Steering:
        catalogue, plan, places, columns = self._catalogue, self.plan, self._places, self._columns
        count, of = len(catalogue.campaigns), catalogue.campaign_of
        ceilings = np.where(catalogue.planned, -np.inf, np.inf)  # one that has no line yet waits for it
        price, error, shares = np.zeros((3, count))
        if (prices := self._prices(arm)) is None:
            return Steering(ceilings, price[of], None, np.zeros(len(of), bool), None, None, None, 1.0)
        due = plan.lines.at(now)[columns] - self._arm_lead(arm)
        tolerances = plan.lines.tolerance_at(now)[columns]
        ceilings[places] = due + AHEAD * tolerances
        ceilings[~catalogue.paced] = np.inf
        used = self.guard.used.take(self._cells[places])
        error[places] = (used - due) / tolerances
        price[places] = prices.shadow[columns] + prices.steps[columns] * error[places]
        shares[places] = plan.shares[columns]
        booked, behind = catalogue.booked, catalogue.booked & (error < BEHIND)
        is_new = catalogue.marked(places[used < plan.lines.tolerances[columns]])
        price[is_new] = price[is_new].clip(max=-_SURELY * prices.temperature)
        tolls = np.where(catalogue.budgeted & (price > 0), price * prices.typical_rate, 0.0)
        if spread := bool(shares.any()):
            shares *= np.where(catalogue.paced, np.exp(-error.clip(-5, 5)), 1.0)
            price[(shares > 0) & ~behind & ~is_new] = np.inf
        return Steering(
            ceilings,
            np.where(booked, price, 0.0)[of],
            tolls[of] if tolls.any() else None,
            (booked | (tolls > 0))[of],
            np.where(behind[of], catalogue.priority, -1.0) if behind.any() else None,
            np.where((booked & (error < 0))[of], catalogue.priority, -1.0) if behind.any() else None,
            shares if spread else None,
            prices.temperature,
        )
