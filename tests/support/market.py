"""Delivery on a simulated clock: the production auction, allowances, accounts and pacing."""

from collections import Counter
from zoneinfo import ZoneInfo

import numpy as np

from core.billing.accounts import Account, Amounts
from core.billing.budget_guard import BudgetGuard
from core.billing.leases import grant
from core.campaigns.catalogue import Catalogue
from core.campaigns.limits import Limits
from core.campaigns.rules import Rules, RulesFile
from core.common.events import AdEvent, Kind
from core.common.forms import fill
from core.planning.pacing import TrafficCurve, draw_plans
from core.ranking import auction
from core.reporting.tallies import quarter_of


class Market:
    def __init__(self, *campaigns, hourly=None, seed=0):
        self.catalogue = Catalogue(
            Rules(campaigns=fill(RulesFile, {"campaigns": list(campaigns)}).campaigns), "UTC"
        )
        self.accounts = {c.id: Account(Limits.of(c, "UTC")) for c in self.catalogue.campaigns}
        self.guard = BudgetGuard(10)
        self.guard.adopt(self.catalogue, {})
        self.hourly, self.plans, self.quarter = Counter(hourly), {}, None
        self._past = None
        self.rng = np.random.default_rng(seed)

    def _steer(self, now):
        catalogue = self.catalogue
        running = list(zip(catalogue.campaigns, catalogue.schedules, strict=True))
        self.running = np.array([not schedule.rule_against(now) for _, schedule in running])
        if (past := {at: n for at, n in self.hourly.items() if at <= now - 3600}) != self._past:
            self._past, self._curve = past, TrafficCurve(past, ZoneInfo("UTC"))
        paced = {c.id: (schedule, self.accounts[c.id]) for c, schedule in running if c.paced}
        self.plans = draw_plans(paced, self.plans, self._curve, now)
        self.guard.adopt(catalogue, self.plans)
        self._lease(now)

    def _lease(self, now):
        priced = zip(self.accounts.items(), self.catalogue.terms, strict=True)
        leases = {id: grant(account, terms, [], Amounts(), now) for (id, account), terms in priced}
        self.guard.renew(self._copies(self.accounts), leases, now + 3600)

    def _copies(self, ids):
        return {id: self.accounts[id].__copy__() for id in ids}

    def serve(self, now, click_rates=None, admitted=True):
        """The campaign that fills one slot. Its impression is billed, and its click if there is one."""
        catalogue, guard = self.catalogue, self.guard
        if self.quarter != quarter_of(now):
            self.quarter = quarter_of(now)
            self._steer(now)
        elif guard.running_low:
            self._lease(now)
        self.hourly[now // 3600 * 3600] += 1
        allowed = self.running & admitted
        for _, ruled_out in guard.exclusions(now):
            allowed &= ~ruled_out
        among = auction.contenders(catalogue, allowed[catalogue.campaign_of], self.rng)
        if among is None:
            return None
        rates = self.rng.random(len(among)) / 10 if click_rates is None else np.array(click_rates)
        bids = auction.PriceList(catalogue, 10_000).current(guard).bids(rates)
        ad = auction.winner(catalogue, guard, bids, among)
        terms = catalogue.creatives[ad].terms
        account = self.accounts[terms.campaign]
        for kind in [Kind.IMPRESSION] + [Kind.CLICK] * int(self.rng.random() < rates[ad]):
            if account.admits(event := AdEvent(kind=kind, at=now, ad=terms.ad, cost=terms.cost(kind))):
                account.post(event)
        guard.settle(self._copies([terms.campaign]))
        return terms.campaign
