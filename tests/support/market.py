"""Delivery on a simulated clock: the production auction, allowances, accounts and pacing."""

from collections import Counter
from zoneinfo import ZoneInfo

import numpy as np

from core.delivery import auction
from core.delivery.accounts import Account, Amounts, Limits
from core.delivery.allowances import Allowances
from core.delivery.catalogue import Catalogue
from core.delivery.leases import grant
from core.delivery.pacing import TrafficCurve, draw_lines
from core.delivery.rules import Rules, RulesFile
from core.delivery.tallies import quarter_of
from core.events import AdEvent, Kind
from core.forms import fill


class Market:
    def __init__(self, *campaigns, hourly=None, seed=0):
        self.catalogue = Catalogue(
            Rules(campaigns=fill(RulesFile, {"campaigns": list(campaigns)}).campaigns), "UTC"
        )
        self.accounts = {c.id: Account(Limits.of(c, "UTC")) for c in self.catalogue.campaigns}
        self.allowances = Allowances(10)
        self.allowances.adopt(self.catalogue, {})
        self.hourly, self.lines, self.quarter = Counter(hourly), {}, None
        self._past = None
        self.rng = np.random.default_rng(seed)

    def _steer(self, now):
        catalogue = self.catalogue
        running = list(zip(catalogue.campaigns, catalogue.schedules, strict=True))
        self.running = np.array([not schedule.rule_against(now) for _, schedule in running])
        if (past := {at: n for at, n in self.hourly.items() if at <= now - 3600}) != self._past:
            self._past, self._curve = past, TrafficCurve(past, ZoneInfo("UTC"))
        paced = {c.id: (schedule, self.accounts[c.id]) for c, schedule in running if c.paced}
        self.lines = draw_lines(paced, self.lines, self._curve, now)
        self.allowances.adopt(catalogue, self.lines)
        self._lease(now)

    def _lease(self, now):
        terms = zip(self.accounts.items(), self.catalogue.terms, strict=True)
        leases = {id: grant(account, offer, [], Amounts(), now) for (id, account), offer in terms}
        self.allowances.renew(self._copies(self.accounts), leases, now + 3600)

    def _copies(self, ids):
        return {id: self.accounts[id].__copy__() for id in ids}

    def serve(self, now, click_rates=None, admitted=True):
        """The campaign that fills one slot. Its impression is billed, and its click if there is one."""
        catalogue, allowances = self.catalogue, self.allowances
        if self.quarter != quarter_of(now):
            self.quarter = quarter_of(now)
            self._steer(now)
        elif allowances.running_low:
            self._lease(now)
        self.hourly[now // 3600 * 3600] += 1
        allowed = self.running & admitted
        for _, ruled_out in allowances.exclusions(now):
            allowed &= ~ruled_out
        among = auction.contenders(catalogue, allowed[catalogue.campaign_of], self.rng)
        if among is None:
            return None
        rates = self.rng.random(len(among)) / 10 if click_rates is None else np.array(click_rates)
        bids = auction.PriceList(catalogue, 10_000).current(allowances).bids(rates)
        ad = auction.winner(catalogue, allowances, bids, among)
        offer = catalogue.listings[ad].offer
        account = self.accounts[offer.campaign]
        for kind in [Kind.IMPRESSION] + [Kind.CLICK] * int(self.rng.random() < rates[ad]):
            if account.admits(event := AdEvent(kind=kind, at=now, ad=offer.ad, cost=offer.cost(kind))):
                account.post(event)
        allowances.settle(self._copies([offer.campaign]))
        return offer.campaign
