"""Which campaigns an ad server can afford to serve right now. It is all in memory, on one thread."""

import math
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from core.delivery.accounts import UNLIMITED, Account, Amounts
from core.delivery.catalogue import Catalogue
from core.delivery.eligibility import Exclusion
from core.delivery.leases import Lease
from core.delivery.offers import Offer, PriceModel
from core.delivery.pacing import HEAD_START_S, Line
from core.delivery.rules import Rules
from core.events import Kind

_NOTHING = Amounts()
_PRIOR_CLICK_RATE, _PRIOR_IMPRESSIONS = 0.01, 1000
_ROUNDING = 1e-6  # reservations are sums of fractions


def _plus(a: Amounts, b: Amounts, sign: int = 1) -> Amounts:
    return Amounts(a[0] + sign * b[0], a[1] + sign * b[1], a[2] + sign * b[2])


def revenue_per_click(offer: Offer, account: Account) -> float:
    per_order = offer.cost(Kind.VERIFIED, round(account.mean_order_value()))
    return offer.cost(Kind.CLICK) + per_order * account.orders_per_click()


@dataclass
class _Standing:
    account: Account = field(default_factory=Account)
    lease: Amounts = _NOTHING  # less what has been billed since it was granted
    more: bool = True
    reserved: Amounts = _NOTHING


class Allowances:
    def __init__(self, reservation_s: float) -> None:
        self._reservation_s = reservation_s
        self._standings: dict[str, _Standing] = {}
        self._reservations: OrderedDict[int, tuple[float, str, Amounts]] = OrderedDict()
        self._leased_until = 0.0
        self.can_record = True  # false while the database is down
        self.running_low = False
        self.click_rate = _PRIOR_CLICK_RATE  # of the whole site
        self.adopt(Catalogue(Rules(), "UTC"), {})

    def adopt(self, catalogue: Catalogue, lines: Mapping[str, Line]) -> None:
        """Move to new rules or new pacing. Leases and reservations carry over."""
        self.catalogue, self.lines = catalogue, lines
        count = len(catalogue.campaigns)
        self.per_click = np.zeros(count)  # expected revenue
        self._due_at = np.zeros(count)  # when each pacing line reaches what has been billed and reserved
        self.progress = np.full(count, math.inf)  # through the day's plan, for paced bookings
        self._spent = {rule: np.zeros(count, bool) for rule in ("budget", "goal")}
        self._any_limited = bool(catalogue.limited.any())
        for campaign in catalogue.campaigns:
            self._review(campaign.id)

    def renew(self, accounts: Mapping[str, Account], leases: Mapping[str, Lease], until: float) -> None:
        self._leased_until, self.running_low = until, False
        for id, account in accounts.items():
            standing = self._standing(id)
            before = standing.account, standing.lease, standing.more
            standing.account = account
            standing.lease, standing.more = leases.get(id, (UNLIMITED, False))
            if before != (standing.account, standing.lease, standing.more):
                self._review(id)
        clicks, impressions = (
            sum(getattr(a, name) for a in accounts.values()) for name in ("clicks", "impressions")
        )
        self.click_rate = (clicks + _PRIOR_CLICK_RATE * _PRIOR_IMPRESSIONS) / (
            impressions + _PRIOR_IMPRESSIONS
        )

    def settle(self, accounts: Mapping[str, Account]) -> None:
        """Take what a commit has billed out of the leases."""
        for id, account in accounts.items():
            standing = self._standing(id)
            standing.lease = _plus(standing.lease, _plus(account.billed, standing.account.billed, -1), -1)
            repriced = (account.clicks, account.orders) != (standing.account.clicks, standing.account.orders)
            standing.account = account
            self._review(id, repriced=repriced)

    def reserve(self, serial: int, ad: int, click_rate: float, now: float) -> None:
        """Hold an ad's expected cost until it is shown, or for a short time."""
        catalogue = self.catalogue
        place = catalogue.campaign_of[ad]
        if catalogue.limited[place]:
            id = catalogue.campaigns[place].id
            cost = Amounts(
                float(catalogue.per_impression[ad] + click_rate * self.per_click[place]), 1, click_rate
            )
            self._reservations[serial] = now + self._reservation_s, id, cost
            self._change_reserved(id, cost, 1)

    def release(self, serial: int) -> None:
        if reservation := self._reservations.pop(serial, None):
            self._change_reserved(reservation[1], reservation[2], -1)

    def reserved(self) -> dict[str, Amounts]:
        return {id: s.reserved for id, s in self._standings.items() if s.reserved.impressions}

    def release_overdue(self, now: float) -> None:
        while self._reservations:
            serial, (until, _, _) = next(iter(self._reservations.items()))
            if until > now:
                break
            self.release(serial)

    def exclusions(self, now: float) -> Iterator[Exclusion]:
        self.release_overdue(now)
        if not self.can_record:
            yield "database_down", self.catalogue.priced | self.catalogue.limited
        elif self._any_limited and now > self._leased_until:
            yield "database_down", self.catalogue.limited
        yield from self._spent.items()
        if self.lines:
            yield "pacing", self._due_at > now + HEAD_START_S

    def _standing(self, id: str) -> _Standing:
        return self._standings.get(id) or self._standings.setdefault(id, _Standing())

    def _change_reserved(self, id: str, cost: Amounts, sign: int) -> None:
        standing = self._standings[id]
        reserved = _plus(standing.reserved, cost, sign)
        standing.reserved = reserved if reserved.impressions else _NOTHING
        self._review(id, repriced=False)

    def _review(self, id: str, *, repriced: bool = True) -> None:
        catalogue, standing = self.catalogue, self._standing(id)
        if (place := catalogue.places.get(id)) is None:
            return
        offer, account = catalogue.terms[place], standing.account
        if repriced:
            self.per_click[place] = revenue_per_click(offer, account)
        if not catalogue.limited[place]:
            return
        free, (unit, per_impression) = (
            _plus(standing.lease, standing.reserved, -1),
            catalogue.unit_costs[place],
        )
        if offer.model is PriceModel.CPT:
            broke = account.in_arrears
        else:
            least = max(per_impression, _ROUNDING)
            broke = offer.price > 0 and (standing.lease.money < unit or free.money < least)
        self._spent["budget"][place] = broke
        self._spent["goal"][place] = free.impressions < 1 or free.clicks < _ROUNDING
        if standing.more and (broke or min(free.money / unit, *free[1:]) < 16):
            self.running_low = True
        if line := self.lines.get(id):
            used = _plus(account.billed, standing.reserved)
            self._due_at[place] = line.reaches(used)
            if catalogue.booked[place]:
                self.progress[place] = line.progress(used)
