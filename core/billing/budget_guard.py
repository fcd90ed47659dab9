"""Which campaigns an ad server can afford to serve right now. It is all in memory, on one thread."""

import math
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from msgspec.structs import replace

from core.billing.accounts import UNLIMITED, Account, Amounts
from core.billing.leases import ROUNDING, Lease
from core.billing.time_pricing import can_pay
from core.campaigns.catalogue import Catalogue
from core.campaigns.limits import Limits
from core.campaigns.rules import Rules
from core.campaigns.terms import BillingTerms
from core.common.clock import apart
from core.common.events import Kind
from core.targeting.eligibility import Exclusion

_NOTHING = Amounts()
PRIOR_CLICK_RATE, _PRIOR_IMPRESSIONS = 0.01, 1000
_LOW, _WATCHED = 16, 500  # events left in a lease


def _plus(a: Amounts, b: Amounts, sign: int = 1) -> Amounts:
    return Amounts(a[0] + sign * b[0], a[1] + sign * b[1], a[2] + sign * b[2])


def revenue_per_click(terms: BillingTerms, account: Account) -> float:
    per_order = terms.cost(Kind.VERIFIED, round(account.mean_order_value()))
    return terms.cost(Kind.CLICK) + per_order * account.orders_per_click()


def site_click_rate(accounts: Collection[Account]) -> float:
    clicks, shown = sum(each.clicks for each in accounts), sum(each.impressions for each in accounts)
    return (clicks + PRIOR_CLICK_RATE * _PRIOR_IMPRESSIONS) / (shown + _PRIOR_IMPRESSIONS)


@dataclass(slots=True)
class _Standing:
    account: Account = field(default_factory=Account)
    lease: Amounts = _NOTHING  # less what has been billed since it was granted
    more: bool = True
    reserved: Amounts = _NOTHING


class BudgetGuard:
    def __init__(self, reservation_s: float) -> None:
        self._reservation_s = reservation_s
        self._standings: dict[str, _Standing] = {}
        self._reservations: OrderedDict[int, tuple[float, str, Amounts]] = OrderedDict()
        self.leased_until = 0.0
        self.can_record = True  # false while the database is down
        self.running_low = False  # or a day is waiting to be charged: either needs a renewal soon
        self.click_rate = PRIOR_CLICK_RATE  # of the whole site
        self.adopt(Catalogue(Rules(), "UTC"))

    def adopt(self, catalogue: Catalogue) -> None:
        """Move to new rules. Leases and reservations carry over."""
        self.catalogue = catalogue
        count = len(catalogue.campaigns)
        self.per_click = np.zeros(count)  # expected revenue
        self.used = np.zeros(
            (count, len(_NOTHING))
        )  # billed and reserved, for the campaigns that are planned
        self._broke, self._complete = np.zeros(count, bool), np.zeros(count, bool)
        # The time-priced campaigns that have limits, and the minute for which they were last judged.
        self._timed = {
            place: Limits.of(catalogue.campaigns[place], catalogue.schedules[place].zone.key)
            for place, terms in enumerate(catalogue.terms)
            if terms.by_time and catalogue.limited[place]
        }
        self._minute = 0.0
        self.watched: set[str] = set()  # the campaigns that every renewal must look at
        self.dry: set[str] = set()  # those that lack nothing but a renewal
        self.any_limited = bool(catalogue.limited.any())
        for campaign in catalogue.campaigns:
            self._review(campaign.id)

    def renew(self, accounts: Mapping[str, Account], leases: Mapping[str, Lease], until: float) -> None:
        self.leased_until, self.running_low = until, False
        for id, account in accounts.items():
            standing = self._standing(id)
            standing.account = account
            standing.lease, standing.more = leases.get(id, (UNLIMITED, False))
            self.watched.discard(id)
            self._review(id, is_fresh=True)
        self.click_rate = site_click_rate([standing.account for standing in self._standings.values()])

    def settle(self, accounts: Mapping[str, Account]) -> None:
        """Take what a commit has billed out of the leases."""
        for id, account in accounts.items():
            standing = self._standing(id)
            was, (money, impressions, clicks) = standing.account, standing.lease
            standing.lease = Amounts(
                money + was.spend - account.spend,
                impressions + was.impressions - account.impressions,
                clicks + was.clicks - account.clicks,
            )
            repriced = account.clicks != was.clicks or account.orders != was.orders
            standing.account = account
            self._review(id, repriced=repriced)

    def reserve(self, serial: int, ad: int, click_rate: float, now: float) -> None:
        """Hold an ad's expected cost until it is shown, or for a short time."""
        catalogue = self.catalogue
        place = catalogue.campaign_of.item(ad)
        if catalogue.limited[place]:
            id = catalogue.campaigns[place].id
            money = catalogue.per_impression.item(ad) + click_rate * self.per_click.item(place)
            cost = Amounts(money, 1, click_rate)
            self._reservations[serial] = now, id, cost
            self._change_reserved(id, cost, 1)

    def release(self, serial: int) -> None:
        if reservation := self._reservations.pop(serial, None):
            self._change_reserved(reservation[1], reservation[2], -1)

    def reserved(self) -> dict[str, Amounts]:
        return {id: s.reserved for id, s in self._standings.items() if s.reserved.impressions}

    def impressions_left(self, place: int) -> float:
        """That this server may still promise."""
        if not self.catalogue.limited[place]:
            return math.inf
        standing, (_, each) = (
            self._standing(self.catalogue.campaigns[place].id),
            self.catalogue.unit_costs[place],
        )
        money, impressions, _ = _plus(standing.lease, standing.reserved, -1)
        return min(impressions, money / each) if each else impressions

    def unshown(self) -> dict[int, str]:
        """The campaign of each reservation, by serial."""
        return {serial: campaign for serial, (_, campaign, _) in self._reservations.items()}

    def leased(self) -> dict[str, Amounts]:
        """What is left of each lease."""
        limited = compress(self.catalogue.places, self.catalogue.limited.tolist())
        return {id: Amounts(*(max(0, left) for left in self._standings[id].lease)) for id in limited}

    def release_overdue(self, now: float) -> None:
        while self._reservations:
            serial, (made_at, _, _) = next(iter(self._reservations.items()))
            if apart(made_at, now) < self._reservation_s:
                break
            self.release(serial)

    def exclusions(self, now: float) -> Iterator[Exclusion]:
        self.release_overdue(now)
        if self._timed and now // 60 != self._minute:  # a new day must not wait for the next renewal
            self._minute = now // 60
            for place in self._timed:
                self._review(self.catalogue.campaigns[place].id, repriced=False)
        if not self.can_record:
            yield "database_down", self.catalogue.priced | self.catalogue.limited
        elif self.any_limited and now > self.leased_until:
            yield "database_down", self.catalogue.limited
        yield "budget", self._broke
        yield "goal", self._complete

    def _standing(self, id: str) -> _Standing:
        return self._standings.get(id) or self._standings.setdefault(id, _Standing())

    def _change_reserved(self, id: str, cost: Amounts, sign: int) -> None:
        standing = self._standings[id]
        reserved = _plus(standing.reserved, cost, sign)
        standing.reserved = reserved if reserved.impressions else _NOTHING
        self._review(id, repriced=False)

    def _review(self, id: str, *, repriced: bool = True, is_fresh: bool = False) -> None:
        catalogue, standing = self.catalogue, self._standing(id)
        if (place := catalogue.places.get(id)) is None:
            return
        terms, account = catalogue.terms[place], standing.account
        if repriced:
            self.per_click[place] = revenue_per_click(terms, account)
        if terms.by_time:
            self.watched.add(id)
            self.running_low |= any(each in catalogue.by_terms for _, each in account.uncharged().values())
        if not catalogue.limited[place]:
            return
        lease, reserved, (unit, per_impression) = (
            standing.lease,
            standing.reserved,
            catalogue.unit_costs[place],
        )
        money, impressions, clicks = lease[0] - reserved[0], lease[1] - reserved[1], lease[2] - reserved[2]
        if terms.by_time:
            booking = catalogue.campaigns[place], catalogue.schedules[place]
            broke = not can_pay(*booking, replace(account, limits=self._timed[place]), self._minute * 60)
        else:
            broke = terms.price > 0 and (lease[0] < unit or money < max(per_impression, ROUNDING))
        complete = impressions < 1 or clicks < ROUNDING
        self._broke[place], self._complete[place] = broke, complete
        is_dry = standing.more and (complete or (broke and not terms.by_time))
        (self.dry.add if is_dry else self.dry.discard)(id)
        left = 0 if broke else min(money / unit, impressions, clicks)
        self.running_low |= is_dry or (standing.more and left < _LOW and not is_fresh)
        if left < _WATCHED or catalogue.planned[place]:
            self.watched.add(id)
        if catalogue.planned[place]:
            self.used[place] = _plus(account.billed, standing.reserved)
